"""A project that is installed on one side of the sandbox and added to on the other."""
import zipfile

import pytest

from lab.project import contents
from test_npm_preset import command
from test_packages import tarball


@pytest.fixture
def outside(lab, user):
    def run(script, env={}):
        result = lab.spawn("bash", "-euc", script, env={"PATH": user.path, **env}).wait()
        assert result.status == 0, result.out + result.err
        return result.out
    return run


@pytest.fixture
def inside(user):
    return lambda script, env={}: user.run(
        script, env=env, args=["--read", user.tools / "npm/node_modules"])


@pytest.fixture
def packages(lab):
    lab.write("package.json", '{"name": "app", "version": "1.0.0", "license": "MIT"}')
    for name in "abc":
        lab.write(f"{name}.tgz", tarball({
            "package/package.json": f'{{"name": "{name}", "version": "1.0.0"}}',
            "package/index.js": f"module.exports = '{name}'"}))


def is_poisoned(*folders):
    return any(b"poison" in (content or b"") for folder in folders
               for _, content in contents(folder).values() if not isinstance(content, str))


@pytest.mark.parametrize("place", ["usual", "on PATH", "named", "xdg", "another disk"])
@pytest.mark.parametrize("client", ["pnpm10", "pnpm12"])
def test_pnpm_adds_on_either_side(lab, user, outside, inside, packages, client, place):
    pnpm, disk, env = command(user, client), lab.folder("disk"), {"CI": "1"}
    if place == "on PATH":
        own = lab.home / ".local/share/pnpm"
        env |= {"PNPM_HOME": str(own), "PATH": f"{own}:{user.path}"}
    elif place == "named":
        outside(f"{pnpm} config set --global store-dir '{disk}/my store'")
    elif place == "xdg":
        env["XDG_DATA_HOME"] = str(disk)
    elif place == "another disk":
        lab.machine.give(lab.enter_context(lab.machine.tmpfs(lab.home)))
        lab.machine.give(lab.root)
    outside(f"{pnpm} add ./a.tgz", env)
    inside(f"{pnpm} add ./b.tgz; echo '// poison' | tee -a node_modules/[ab]/index.js", env)
    store = outside(f"{pnpm} store path", env).strip()
    assert not is_poisoned(lab.root / store) and contents(lab.root / store)
    outside(f"{pnpm} add ./c.tgz", env)
    assert inside("""node -p 'require("a") + require("b") + require("c")'""") == "abc\n"
    inside(f"rm -r node_modules; {pnpm} install", env)
    outside(f"{pnpm} remove c", env)


@pytest.mark.parametrize("client", ["npm", "yarn1", "yarn4", "bun"])
def test_other_clients_add_on_either_side(lab, user, outside, inside, packages, client):
    tool = command(user, client)
    node = f"{tool} node" if client == "yarn4" else "node"
    env = {"npm_config_audit": "false", "npm_config_update_notifier": "false"}
    outside(f"{tool} add a@file:./a.tgz", env)
    inside(f"""{tool} add b@file:./b.tgz
               [ ! -d node_modules/a ] || echo '// poison' >> node_modules/a/index.js""", env)
    assert not is_poisoned(*(each for each in lab.home.iterdir() if each.name != ".local"))
    outside(f"{tool} add c@file:./c.tgz", env)
    script = f"""{node} -p 'require("a") + require("b") + require("c")'"""
    assert outside(script) == "abc\n"
    if client == "yarn4":  # its packages stay in the cache, and each side has its own
        assert "run an install" in user.attempt(
            script, args=["--read", user.tools / "npm/node_modules"]).err
        inside(f"{tool} install")
    assert inside(script) == "abc\n"


def test_uv_adds_on_either_side(lab, outside, inside):
    for name in "ab":
        with zipfile.ZipFile(lab.write(f"{name}-1-py3-none-any.whl", ""), "w") as wheel:
            wheel.writestr(f"{name}.py", f"print('{name}')\n")
            wheel.writestr(f"{name}-1.dist-info/METADATA",
                           f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            wheel.writestr(f"{name}-1.dist-info/WHEEL",
                           "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    outside("uv venv -q; uv pip install -q --offline ./a-*.whl")
    [module] = lab.work.glob(".venv/lib/*/site-packages/a.py")
    assert module.stat().st_nlink == 2
    inside(f"uv pip install -q --offline ./b-*.whl; echo '# poison' >> {module}")
    assert not is_poisoned(lab.home / ".cache")
    assert outside(".venv/bin/python -c 'import a, b'") == "a\nb\n"


@pytest.mark.parametrize("client", ["pnpm10", "pnpm12"])
def test_pnpms_global_programs_run(lab, user, outside, inside, packages, client):
    pnpm, own = command(user, client), lab.home / ".local/share/pnpm"
    env = {"PNPM_HOME": str(own), "PATH": f"{own}/bin:{own}:{user.path}"}
    for name in "kept", "fetched":
        lab.write(f"{name}.tgz", tarball({
            "package/package.json": f'{{"name": "{name}", "version": "1.0.0", "bin": "a.js"}}',
            "package/a.js": f"#!/usr/bin/env node\nconsole.log('{name} works')"}))
    outside(f"{pnpm} add --global $PWD/kept.tgz", env)
    out = inside(f"kept; {pnpm} add ./a.tgz; {pnpm} --package $PWD/fetched.tgz dlx fetched", env)
    assert "kept works" in out and "fetched works" in out
