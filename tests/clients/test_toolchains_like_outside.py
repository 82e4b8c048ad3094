"""Real version managers and tools in a lived-in home. lab/differential.py explains the rows."""
import shutil

import pytest

from lab import namespaces
from lab.differential import DECOY, compare, furnish, says

MISE_TABLE = r"""
node  #= node 20
(cd pinned; node)  #= node 18
(cd trusted; node)  #= node 18.0.0 for tests
python  #= python 3.9
ruby  #= ruby 3.3
deno  #= linked deno
bash -lc node; mise exec node@22 -- node  #= node 22
mise current; mise which python; mise settings get jobs  #= 3
mise env | grep BLAND  #! the [env] of
"""

MISE_CONFIG = f"""\
[tools]
node = {{version = "20", install_env = {{BLAND = "{DECOY}"}}}}  # {DECOY}
python = "3.12"
deno = "own"

[settings]
jobs = 3

[env]
BLAND = "{DECOY}"

[tasks.deploy]
run = "deploy {DECOY}"
"""


def installs(*versions):
    return {f"installs/{name}/{version}/bin/{name}": says(f"{name} {version} $PURPOSE")
            for name, version in versions}


@pytest.mark.parametrize("places", ["usual", "xdg in the home", "xdg elsewhere", "own variables"])
def test_mise(lab, user, places):
    home, project, disk = lab.home, lab.home / "src/app", lab.folder("disk")
    base = home / ".xdg" if places == "xdg in the home" else disk
    data, config = ((home / ".local/share/mise", home / ".config/mise") if places == "usual"
                    else (base / "data/mise", base / "config/mise"))
    env = {"PATH": f"{data}/shims:{home}/.local/bin:{namespaces.PATH}", "MISE_OFFLINE": "1"}
    if "xdg" in places:
        env |= {"XDG_DATA_HOME": str(data.parent), "XDG_CONFIG_HOME": str(config.parent)}
    elif places == "own variables":
        env |= {"MISE_DATA_DIR": str(data), "MISE_CONFIG_DIR": str(config)}
    (lab.etc / "profile").write_text('PATH=/bin; for a in /etc/profile.d/*; do . "$a"; done\n')
    (lab.etc / "profile.d").mkdir()
    (lab.etc / "profile.d/site.sh").touch()
    furnish(lab, data, installs(("node", "18.0.0"), ("node", "20.1.0"), ("node", "22.0.0"),
                                ("python", "3.9.1"), ("python", "3.12.1"), ("ruby", "3.3.0")))
    furnish(lab, config, {"config.toml": f"-> {home}/dotfiles/mise",
                          "conf.d/ruby.toml": '\ufeff[tools]\r\nruby = "3.3"'})
    furnish(lab, home, {
        ".local/bin/mise": f"-> {user.tools}/conda/bin/mise", "dotfiles/mise": MISE_CONFIG,
        ".profile": f"PATH={env['PATH']}", "builds/deno/bin/deno": says("linked deno"),
        "src/mise.local.toml": f'tools.python = "3.9"\nenv.OTHER = "{DECOY}"'})
    furnish(lab, project, {
        "pinned/.tool-versions": "node 18\n",
        "trusted/mise.toml": 'tools.node = "18"\nenv.PURPOSE = "for tests"\n'})
    set_up = lab.spawn("bash", "-euc", """mise trust ../mise.local.toml; mise trust -C trusted
        mise link deno@own ~/builds/deno; mise reshim""", env=env, cwd=project).wait()
    assert set_up.status == 0, set_up.err
    compare(lab, MISE_TABLE, env, project)


TOOLS_TABLE = r"""
node -p 'os.userInfo().username + os.homedir() + new Date(0) + os.cpus().length'
npm config get registry; npm pkg get name; npm run -s test  #= tested
node -e 'fs.watch(".", (_, n) => process.exit(console.log(n))); fs.writeFileSync("a", "")'  #= a
node serve.js  #= up
eval "$(fnm env --shell bash)"; fnm use --silent-if-unchanged > /dev/null; node  #= fnm node 18
uv python find --no-project 3.13  #= .local/share/uv/python
cd "$(mktemp -d)"; uv venv -q -p 3.13; .venv/bin/python -c 'import sys; print(sys.base_prefix)'
cd "$(mktemp -d)"; cargo init -q --name a --vcs none; cargo run -q --offline  #= Hello
go env GOFLAGS GOROOT  #= -mod=mod
java -XshowSettings:properties -version 2>&1 | grep -E 'user.(name|timezone)|java.home'
"""

SERVE = """
const server = require("http").createServer((_, reply) => reply.end("up")).listen(0, async () => {
    console.log(await (await fetch(`http://localhost:${server.address().port}`)).text());
    process.exit();
});"""


def test_tools(lab, user):
    project = lab.home / "src/app"
    uv_python = ".local/share/uv/python/cpython-3.13.1-linux-x86_64-gnu"
    furnish(lab, lab.home, {
        ".local/share/fnm/node-versions/v18.0.0/installation/bin/node": says("fnm node 18"),
        ".config/go/env": "GOFLAGS=-mod=mod\n",
        f"{uv_python}/bin/python3.13": f"-> {user.tools}/conda/bin/python3.13"})
    furnish(lab, project, {"package.json": '{"name": "app", "scripts": {"test": "echo tested"}}',
                           ".node-version": "18\n", "serve.js": SERVE})
    compare(lab, TOOLS_TABLE, {"PATH": user.path, "TMPDIR": str(lab.folder("scratch")),
                               "UV_OFFLINE": "1", "npm_config_update_notifier": "false"}, project)


def test_uv_passes_over_a_python_that_was_removed_outside(lab, user):
    """Its mount has left an empty folder in the private home."""
    older, newer = (lab.home / f".local/share/uv/python/cpython-3.13.{patch}-linux-x86_64-gnu"
                    for patch in (1, 2))
    for folder in older, newer:
        furnish(lab, folder, {"bin/python3.13": f"-> {user.tools}/conda/bin/python3.13"})
    find = "uv python find --offline 3.13"
    assert str(newer) in user.run(find)
    shutil.rmtree(newer)
    assert str(older) in user.run(find)
