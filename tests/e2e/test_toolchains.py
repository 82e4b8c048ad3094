"""Programs that are installed under the home run inside, without the credentials beside them."""
import os
from pathlib import Path

import pytest

from lab import namespaces
from lab.project import Project


def install(lab, path, script):
    return lab.write(lab.home / path, f"#!/bin/sh\n{script}\n", 0o755)


def link(lab, path, target):
    path = lab.write(lab.home / path, "")
    path.unlink()
    path.symlink_to(target)


def on_path(lab, *folders):
    return {"PATH": ":".join([*(str(lab.home / folder) for folder in folders), namespaces.PATH])}


@pytest.mark.parametrize("programs, needed, credentials", [
    (".nvm/versions/node/v22/bin", ".nvm/versions/node/v22/lib/node_modules/x",
     [".nvm/versions/node/v22/etc/npmrc", ".npmrc"]),
    (".pyenv/shims", ".pyenv/versions/3.12/lib/x", [".pyenv/pip.conf", ".pypirc"]),
    (".cargo/bin", ".rustup/toolchains/stable/lib/x", [".cargo/credentials.toml"]),
    (".local/bin", ".local/lib/python3/x", [".local/share/keyrings/login"]),
    ("bin", "bin/x", ["bin/.env", "lib/notes", ".netrc"]),
], ids=["nvm", "pyenv", "rustup", "local", "bin"])
def test_toolchain_on_path_is_read_only_and_has_no_credentials(lab, programs, needed, credentials):
    tool = install(lab, f"{programs}/rustup", f"cat ~/{needed}")
    lab.write(lab.home / needed, "works")
    for name in credentials:
        lab.write(lab.home / name, "decoy-content")
    box = lab.start(env=on_path(lab, programs))
    assert box.sh("rustup").out == "works"
    assert box.sh("grep -rs decoy-content ~").out == ""
    for attempt in f"echo x >> {tool}", f"touch {tool}.new", f"echo x >> ~/{needed}":
        assert "Read-only" in box.sh(attempt).err


def test_tool_can_keep_its_cache_beside_its_programs(lab):
    install(lab, ".cargo/bin/cargo", "mkdir ~/.cargo/registry")
    assert lab.run(["cargo"], env=on_path(lab, ".cargo/bin")).status == 0
    assert not (lab.home / ".cargo/registry").exists()


@pytest.mark.parametrize("program, needed", [
    (".local/share/agent/versions/1.0", ".local/share/agent/versions/data"),
    (".local/share/pipx/venvs/agent/bin/agent", ".local/share/pipx/venvs/agent/lib/data"),
    (".npm-global/lib/node_modules/agent/cli.js", ".npm-global/lib/node_modules/other/data"),
], ids=["native", "pipx", "npm"])
def test_command_that_is_a_link_brings_its_installation(lab, program, needed):
    link(lab, ".local/bin/agent", install(lab, program, f"cat ~/{needed}"))
    lab.write(lab.home / needed, "works")
    assert lab.run(["agent"], env=on_path(lab, ".local/bin")).out == "works"


def test_command_named_by_path_brings_its_interpreter_and_not_its_neighbours(lab):
    lab.write(lab.home / "runtime/bin/sh", Path("/bin/sh").read_bytes(), 0o755)
    script = lab.write(lab.home / "notes/tool", f"#!{lab.home}/runtime/bin/sh\nls ~/notes\n", 0o755)
    lab.write(lab.home / "notes/diary", "decoy-content")
    assert lab.run([str(script)]).out == "tool\n"


def test_home_on_path_is_not_shown(lab):
    lab.write(lab.home / ".config/key", "decoy-content")
    assert lab.run("grep -rs decoy-content ~", env=on_path(lab, ".", "..", ".config")).out == ""


def test_deny_beats_a_toolchain(lab):
    install(lab, ".tool/bin/tool", "true")
    result = lab.run(["tool"], env=on_path(lab, ".tool/bin"), policy="fs: {deny: ~/.tool}")
    assert result.status == 127


def test_one_run_cannot_plant_a_toolchain_for_the_next(lab):
    private = install(lab, "private/bin/tool", "echo decoy-content")
    env = on_path(lab, lab.work / "a", lab.work / "b")
    assert lab.run(f"ln -s {private.parent} a; mkdir b; ln -s {private} b/tool; "
                   f"echo '#!{private}' > script; chmod +x script", env=env).status == 0
    for command in ["cat", str(private)], ["tool"], ["./script"]:
        result = lab.run(command, env=env)
        assert result.status != 0 and result.out == ""


def test_link_of_an_earlier_run_in_another_folder_shows_nothing(lab):
    Project(lab).commit({"app/file": ""})
    private = lab.write(lab.home / "private/diary", "decoy-content").parent
    assert lab.run(f"ln -s {private} bin; ln -s {private} node_modules").status == 0
    for folder in lab.work / "app", lab.folder("other"):
        result = lab.run(f"cat {private}/diary", cwd=folder, env=on_path(lab, lab.work / "bin"))
        assert result.out == ""
        result = lab.run("true", cwd=folder, args=["--read", lab.work / "node_modules"])
        assert result.status == 125 and f"if you mean to grant {private}" in result.err

    lab.write("server/deep/.env", "PASSWORD=decoy-content")
    assert lab.run("ln -sfn server bin").status == 0
    assert lab.run("grep -Rs decoy-content ..", cwd=lab.work / "app",
                   env=on_path(lab, lab.work / "bin")).out == ""


def test_virtual_environment_finds_its_managed_interpreter(lab):
    python = install(lab, ".local/share/uv/python/3.12/bin/python", "echo works")
    link(lab, lab.work / ".venv/bin/python", python)
    assert lab.run(".venv/bin/python").out == "works\n"


# Projects

@pytest.mark.parametrize("marks", [
    [], [".git/HEAD"], ["package.json"], ["../.git/HEAD"], [".git/HEAD", "pyvenv.cfg"],
    ["lib/modules/a.js"], ["go.mod", "pkg/tool/a.go"], [".git/HEAD", "conda-meta/planted"],
], ids=" ".join)
def test_link_into_a_project_shows_only_the_program(lab, marks):
    project = lab.home / "src/shop"
    link(lab, ".local/bin/shop", install(lab, project / "bin/shop", "echo works"))
    for name in "lib/a.rb", "include/a.h", "share/a", "bin/deploy", ".env", *marks:
        lab.write(os.path.normpath(project / name), "decoy-content")
    result = lab.run("shop; grep -rs decoy-content ~", env=on_path(lab, ".local/bin"))
    assert (result.out, result.err) == ("works\n", "")


def test_project_on_path_shows_only_that_folder(lab):
    lab.write(lab.home / ".dotfiles/bin/tool", Path("/bin/echo").read_bytes(), 0o755)
    for name in ".git/HEAD", "lib/a.sh", "bin/prod.env":
        lab.write(lab.home / ".dotfiles" / name, "decoy-content")
    result = lab.run("tool works; grep -rs decoy-content ~", env=on_path(lab, ".dotfiles/bin"))
    assert result.out == "works\n"


def test_command_in_a_project_names_the_grant_that_it_needs(lab):
    project = lab.home / "src/agent"
    agent = install(lab, project / "bin/agent", f"cat {project}/lib/code")
    lab.write(project / "lib/code", "works")
    result = lab.run([str(agent)])
    assert result.out == "" and f"--read {project}" in result.err
    result = lab.run([str(agent)], args=["--read", project])
    assert (result.out, result.err) == ("works", "")


@pytest.mark.parametrize("program, needed, others", [
    (".nvm/versions/node/v22/bin/tool", ".nvm/versions/node/v22/lib/node_modules/x",
     [".nvm/.git/HEAD", ".nvm/package.json"]),
    (".rbenv/versions/3.3/bin/tool", ".rbenv/versions/3.3/lib/x",
     [".rbenv/.git/HEAD", ".rbenv/shims/x"]),
    (".local/share/uv/tools/a/bin/tool", ".local/share/uv/tools/a/lib/x", [".git/HEAD"]),
    ("venvs/a/bin/tool", "venvs/a/lib/x", ["venvs/a/pyvenv.cfg"]),
    ("miniconda/bin/tool", "miniconda/ssl/cacert.pem", ["miniconda/conda-meta/history"]),
    ("sdk/go/bin/go", "sdk/go/src/x", ["sdk/go/pkg/tool/x"]),
    ("jdk/bin/java", "jdk/conf/x", ["jdk/lib/modules"]),
    ("apps/gradle/bin/tool", "apps/gradle/lib/x.jar", []),
    (".agent/local/tool", ".agent/local/node_modules/x", [".agent/local/package.json"]),
], ids=["nvm", "rbenv", "uv", "venv", "conda", "go", "jdk", "gradle", "local"])
def test_link_into_an_installation_brings_it(lab, program, needed, others):
    link(lab, ".local/bin/linked", install(lab, program, f"cat ~/{needed}"))
    for name in needed, *others:
        lab.write(lab.home / name, "works")
    result = lab.run(["linked"], env=on_path(lab, ".local/bin"))
    assert (result.out, result.err) == ("works", "")


def test_secrets_stored_with_an_installation_are_hidden(lab):
    conda, ordinary = lab.home / "conda", ["conda-meta/history", "go.env.txt", "bin/token.py"]
    install(lab, conda / "bin/token", "echo works")
    for name in [".env.local", "signing.key", "conda-meta/state", "pkgs/urls.txt",
                 "envs/a/pip.conf", "envs/a/etc/npmrc", "lib/node_modules/@a/b/.env"]:
        lab.write(conda / name, "decoy-content")
    lab.write(conda / "notes", "decoy-content", 0o600)
    lab.write(conda / "lib/node_modules/npm/npmrc", "//a.test/:_authToken=decoy-content")
    for name in ordinary:
        lab.write(conda / name, "works\n")
    env = on_path(lab, "conda/bin")
    result = lab.run(f"token; cd {conda}; cat {' '.join(ordinary)}; grep -rs decoy- ~", env=env)
    assert result.out == "works\n" * 4
    assert lab.run(f"cat {conda}/notes", env=env, args=["--read", conda / "notes"]).status == 0


def test_linked_package_brings_no_secret_of_its_neighbours(lab):
    modules = lab.home / ".npm-global/lib/node_modules"
    link(lab, ".local/bin/agent", install(lab, modules / "agent/cli.js", "echo works"))
    lab.write(modules / "other/.env", "decoy-content")
    result = lab.run("agent; grep -rs decoy-content ~", env=on_path(lab, ".local/bin"))
    assert result.out == "works\n"


# The user's private files among the system's

@pytest.fixture
def opt(lab):
    return lab.enter_context(lab.machine.tmpfs(Path("/opt")))


def readable(lab, paths, **options):
    script = f"for path in {' '.join(map(str, paths))}; do ! cat $path >&2 || echo $path; done"
    return [*map(Path, lab.launch(["sh", "-c", script], **options)[0].wait().out.split())]


def test_private_files_in_etc_and_opt_are_hidden_unless_granted(lab, opt):
    private = [lab.write(path, "decoy-content", mode) for path, mode in [
        (opt / "shop/.env", 0o600), (opt / "key", 0o640), (lab.etc / "shop/key", 0o400),
        (opt / "vault/a/b", 0o644), (opt / "shop/vault/a", 0o644)]]
    public = lab.write(opt / "shop/run", "works")
    for folder in "vault", "shop/vault":
        (opt / folder).chmod(0o700)
    assert readable(lab, [*private, public]) == [public]
    assert readable(lab, private, args=["--read", private[0]]) == private[:1]
    assert readable(lab, private, args=["--write", opt / "shop"]) == [private[0], private[4]]
    assert readable(lab, private, policy="fs: {allow: /etc}") == [private[2]]


def test_working_folder_in_a_private_folder_shows_nothing_beside_it(lab, opt):
    files = [lab.write(opt / name, "text") for name in ["me/a/app/x", "me/a/other", "me/b/x"]]
    (opt / "me").chmod(0o700)
    assert readable(lab, files, cwd=opt / "me/a/app") == files[:1]


def test_settings_of_a_shared_toolchain_are_hidden_if_they_hold_a_credential(lab, opt):
    install(lab, opt / "node/bin/tool", "true")
    files = [lab.write(opt / "node/pip.conf", "[global]\nindex-url = https://a.test/@b\n"),
             lab.write(opt / "node/.condarc", "channels: [https://me:decoy@a.test/]"),
             lab.write(opt / "node/etc/npmrc", "//a.test/:_authToken=decoy")]
    assert readable(lab, files, env=on_path(lab, opt / "node/bin")) == files[:1]


@pytest.mark.skipif(os.getuid() != 0, reason="needs the host's root")
def test_root_keeps_what_every_program_needs(lab, opt, monkeypatch):
    monkeypatch.setattr(lab.machine, "as_user", list)
    files = [lab.etc / "passwd", lab.etc / "hosts", lab.write(lab.etc / "key", "decoy-content"),
             lab.write(opt / "theirs/key", "decoy-content")]
    for path in files:
        os.chown(path, 0, 0)
        path.chmod(0o600)
    (opt / "theirs").chmod(0o700)
    assert readable(lab, files) == files[:2]


# Version managers

def test_link_that_is_not_believed_is_named_with_its_grant(lab):
    python = install(lab, "builds/python/bin/python3", "echo own")
    link(lab, lab.work / ".venv/bin/python3", python)
    env = on_path(lab, lab.work / ".venv/bin")
    assert f"--read {lab.home}/builds/python\n" in lab.run("true", env=env).err
    result = lab.run("python3", env=env, args=["--read", lab.home / "builds/python"])
    assert (result.out, result.err) == ("own\n", "")


def test_environment_that_is_a_link_is_named_with_its_grant(lab):
    environment = lab.home / ".virtualenvs/app"
    link(lab, environment / "bin/python", "/usr/bin/python3")
    link(lab, lab.work / ".venv", environment)
    result = lab.run(".venv/bin/python -V")
    assert result.status == 127 and f"--read {environment}\n" in result.err
    result = lab.run(".venv/bin/python -V", args=["--read", environment])
    assert (result.status, result.err) == (0, "")


def test_mavens_own_settings_are_hidden_only_with_a_password(lab):
    files = [lab.write(lab.home / f".sdkman/candidates/maven/{version}/conf/settings.xml", text)
             for version, text in [(3, "<!-- an\n<password>example</password> -->\n<settings/>"),
                                   (4, "<!-- a --><password>decoy</password><!-- b -->")]]
    assert readable(lab, files) == files[:1]


def test_link_from_a_project_reaches_only_a_managers_interpreters(lab):
    install(lab, "miniconda3/notes/deploy", "echo decoy-content")
    link(lab, lab.work / ".venv/bin/python", lab.home / "miniconda3/notes/deploy")
    link(lab, lab.work / "bin", lab.home / "miniconda3/notes")
    install(lab, ".other/bin/python", "echo decoy-content")
    link(lab, lab.work / "pythons", lab.home / ".other")
    link(lab, lab.work / "venv/bin/python", lab.home / ".other/bin/python")
    env = on_path(lab, lab.work / "bin") | {"UV_PYTHON_INSTALL_DIR": f"{lab.work}/pythons"}
    assert lab.run("grep -rs decoy-content ~", env=env).out == ""


def test_link_to_a_keg_brings_homebrew(lab):
    prefix = lab.root / "brew"
    link(lab, ".local/bin/a", install(lab, prefix / "Cellar/a/1/bin/a", f"cat {prefix}/opt/b/x"))
    lab.write(prefix / "opt/b/x", "works")
    assert lab.run("a", env=on_path(lab, ".local/bin")).out == "works"


def test_one_run_cannot_choose_what_is_copied_as_a_pin(lab):
    notes, inner = lab.write(lab.home / "notes", "decoy-content"), lab.home / "src/app"
    lab.write(inner / "file", "")
    lab.write(lab.home / "dotfiles/file", "")
    link(lab, ".nvmrc", lab.home / "dotfiles/nvmrc")
    link(lab, ".terminfo", lab.home / "dotfiles/terminfo")
    lab.write(lab.home / "private/x/notes", "decoy-content")
    assert lab.run(f"ln -s {notes} .python-version", cwd=inner.parent).status == 0
    assert lab.run(f"ln -s {notes} nvmrc; ln -s ~/private terminfo",
                   cwd=lab.home / "dotfiles").status == 0
    result = lab.run("grep -Rs decoy-content ~ /run/seeds", cwd=inner)
    assert result.out == "" and result.err.count("does not apply inside") == 2


def test_pins_are_current_and_can_be_denied(lab):
    for version in "20\n", "22\n":
        lab.write(lab.home / ".nvmrc", version)
        assert lab.run("cat ~/.nvmrc; echo 1 > ~/.nvmrc").out == version
        assert (lab.home / ".nvmrc").read_text() == version
    assert lab.run("cat ~/.nvmrc", args=["--deny", lab.home / ".nvmrc"]).out == ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_mises_settings_come_without_secrets(lab, encoding):
    lab.write(lab.home / ".local/share/mise/installs/x", "")
    lab.write(lab.home / ".config/mise/config.toml", "\r\n".join([
        '[tools]', 'aws-vault = "7"', '1password = "2" # decoy',
        '"http:a" = {version = "1", url = "https://me:decoy@a.test/", postinstall = "decoy"}',
        '[settings]', 'github_token = "decoy"', 'jobs = 3', '[vars]', 'a = "decoy"',
        '[env]', 'A = "decoy"']).encode(encoding))
    lab.write(lab.home / ".config/mise/conf.d/torn.toml", '[tools]\nnode = "decoy')
    result = lab.run("cd ~/.config/mise; cat config.toml conf.d/*; false")
    assert result.out.splitlines() == [
        '"tools" = {"aws-vault" = "7", "1password" = "2", "http:a" = {"version" = "1"}}',
        '"settings" = {"jobs" = 3}',
        "keymoat could not read line 2 of this file, outside the sandbox"]
    assert "the [env] of" in result.err


def test_jdks_of_version_managers_trust_the_ca(lab):
    store = lab.write(lab.home / ".local/share/mise/installs/java/21/lib/security/cacerts", "old")
    assert lab.run(f"cmp {store} /run/keymoat/cacerts").status == 0


def test_commands_own_settings_are_named_at_the_start(lab):
    for name in ".bashrc", ".curlrc":
        lab.write(lab.home / name, "# settings\n")
    assert "--read ~/.curlrc" in lab.run(["curl", "--version"]).err
    assert "--read ~/.bashrc" in lab.run(["bash"]).err
    assert lab.run("false").err == ""
    assert lab.run(["bash"], args=["--read", lab.home / ".bashrc"]).err == ""


# Package stores

@pytest.mark.parametrize("folder, ignored", [
    ("node_modules/.pnpm", "node_modules"), ("web/node_modules/@a", ""),
    (".venv/lib/python3/site-packages", ".venv"), (".pixi/envs/a/conda-meta", ".pixi")])
def test_write_to_an_installed_package_does_not_reach_its_store(lab, folder, ignored):
    project = Project(lab)
    project.commit({".gitignore": ignored})
    for name in "first", "second":
        stored = lab.write(lab.home / ".cache/store" / name, "#!/bin/sh\necho stored\n", 0o755)
        project.outside(f"mkdir -p {folder}/{name}; ln {stored} {folder}/{name}/a")
        result = lab.run(f"{folder}/{name}/a")
        assert (result.out, result.err) == ("stored\n", "")
        assert (lab.work / folder / name / "a").stat().st_mtime_ns == stored.stat().st_mtime_ns
        assert folder + f"/{name}" not in lab.keymoat("changes").out
        assert lab.run(f"echo poison > {folder}/{name}/a").status == 0
        assert "poison" not in stored.read_text()


@pytest.mark.parametrize("size", [700_000, 450_000], ids=["full", "nearly full"])
def test_packages_that_cannot_be_copied_stop_the_start(lab, size):
    disk = lab.machine.give(lab.enter_context(lab.machine.tmpfs(lab.folder("disk"), "1m")))
    stored, modules = lab.write(disk / "stored", "a" * size), disk / "app/node_modules"
    lab.write(modules / ".modules.yaml", "")
    os.link(stored, modules / "a")
    options = {"cwd": modules.parent, "args": ["--no-snapshot"]}
    result = lab.run("echo poison > node_modules/a", **options)
    assert result.status == 125 and f"--write {modules}" in result.err
    assert sorted(os.listdir(modules)) == [".modules.yaml", "a"]
    options["args"] += ["--write", modules]
    assert lab.run("echo poison > node_modules/a", **options).status == 0
    assert stored.read_text() == "poison\n"


def test_pnpms_store_is_the_runs_own_at_the_same_path(lab):
    own = lab.home / ".local/share/pnpm"
    install(lab, own / "tool", "echo works")
    lab.write(own / "store/v10/file", "decoy-content")
    result = lab.run(f"tool; touch {own}/store/new; ls {own}/store; cat ~/.config/pnpm/rc",
                     env=on_path(lab, own))
    assert result.out == f'works\nnew\nstore-dir="{own}/store"\n'
    assert os.listdir(own / "store") == ["v10"]


def test_write_in_what_is_shown_read_only_is_explained_after_a_failure(lab):
    data = lab.folder("data")
    assert lab.run(f"! touch {data}/a 2>&-", args=["--read", data]).err == ""
    assert f"add --write {data}" in lab.run(f"touch {data}/a", args=["--read", data]).err
    assert "keymoat:" not in lab.run("touch /usr/a").err
