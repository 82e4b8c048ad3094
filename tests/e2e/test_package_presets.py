"""Package presets follow the user's own settings, and nothing that the workload can write."""
import base64
import json
import shutil
import subprocess

import pytest

from lab import gateway
from lab.origin import Origin
from lab.process import eventually

MIRROR = "https://mirror.example.test"
NPMRC = f"registry={MIRROR}/repo/\n"
DECOY = "registry=https://denied.example.test/\n"


def allows(lab, preset, url, method="GET", **options):
    run = lab.keymoat("explain", "-p", preset, method, url, **options)
    assert run.status in (0, 1), run.err
    return run.status == 0


def no_tools(lab):
    """A PATH with no package manager, and only what the lab starts programs with."""
    (folder := lab.folder("bare")).joinpath("setpriv").symlink_to(shutil.which("setpriv"))
    return {"PATH": str(folder)}


def install_npm(lab, folder, registry):
    """A stand-in, which says where and how it was run."""
    lab.write(folder / "npm", f"""#!/bin/sh
        {{ pwd; env; }} >{lab.logs}/asked-{registry}
        echo https://{registry}.example.test/""", 0o755)
    return folder


@pytest.mark.parametrize("preset, place, text", [
    ("npm", "~/.npmrc", f'\ufeff; mine\r\nregistry = "{MIRROR}/repo/" # ours\r\n'),
    ("npm", "~/.npmrc", NPMRC.encode("utf-16")),
    ("npm", "~/.npmrc", b"; caf\xe9\n" + NPMRC.encode()),
    ("npm", "~/.npmrc", f"registry=https://cdn.example.test\n@acme:registry={MIRROR}/repo"),
    ("npm", "NPM_CONFIG_REGISTRY", f"{MIRROR}/repo"),
    ("pip", "/etc/pip.conf", f"[global]\nIndex_URL: {MIRROR}/repo/simple"),
    ("pip", "~/.config/pip/pip.conf",
     f"[install]\nextra-index-url =\n  https://cdn.example.test/\n  {MIRROR}/repo/+simple/\n"),
    ("pip", "PIP_INDEX_URL", f"{MIRROR}/repo/simple/"),
    ("npm", "~/.yarnrc", f'"@acme:registry" "{MIRROR}/repo"'),
    ("npm", "~/.yarnrc.yml", f"npmRegistryServer: {MIRROR}/repo"),
    ("npm", "~/.yarnrc.yml", f"""initFields:\n  about: |\n    two\n    lines
npmRegistryServer: "${{UNSET:-{MIRROR}/repo}}" """),
    ("npm", "~/.config/pnpm/config.yaml", f"registries: {{'{MIRROR}/repo/': {{scopes: ['@a']}}}}"),
    ("pip", "~/.pip/pip.conf", f"[global]\nno-index = yes\nfind-links = /a {MIRROR}/repo/a.html"),
    ("cargo", "~/.cargo/config.toml", f"""[source]\ncrates-io = {{replace-with = "ours"}}
        ours = {{registry = "sparse+{MIRROR}/repo/"}}"""),
    ("npm", "~/.bunfig.toml", f"install.scopes.acme = '{MIRROR}/repo'"),
    ("pip", "~/.config/uv/uv.toml", f"# ours\r[[index]]\rurl = '{MIRROR}/repo/simple'"),
    ("pip", "UV_INDEX", f"https://cdn.example.test ours={MIRROR}/repo/simple"),
    ("maven", "~/.m2/settings.xml", f"""<settings><mirrors><mirror><mirrorOf>*</mirrorOf>
        <!-- <url>{MIRROR}/other</url> --><url>{MIRROR}/repo</url></mirror></mirrors>
        <profiles><profile><repositories><repository><id>mirrored</id><url>{MIRROR}/other</url>
        </repository></repositories></profile></profiles></settings>"""),
    ("gradle", "~/.gradle/init.d/a.gradle.kts",
     f'/* "{MIRROR}/other" */ // a\rallprojects {{ repositories {{ maven("{MIRROR}/repo") }} }}'),
    ("conda", "~/.condarc", f"channels: [defaults]\ndefault_channels:\n  - {MIRROR}/repo"),
    ("conda", "CONDA_CHANNELS", f"nodefaults,{MIRROR}/repo"),
    ("cargo", "~/.cargo/config.toml", f"""[source.crates-io]\nreplace-with = 'ours'
        [registries."ours"]\nindex = "sparse+{MIRROR}/repo/index/" # sparse"""),
    ("go", "~/.config/go/env", f"GOPROXY=https://cdn.example.test|{MIRROR}/repo,direct"),
    ("go", "GOPROXY", "mirror.example.test/repo"),
    ("apt", "/etc/apt/sources.list",
     f"deb [arch=amd64] {MIRROR}/repo stable main\n# deb {MIRROR}/other stable main"),
    ("apt", "/etc/apt/sources.list.d/a.sources",
     f"URIs: {MIRROR}/other\nEnabled: no\n\nTypes: deb\nURIs: file:/x\n {MIRROR}/repo/\n"),
])
def test_setting_names_the_registry(lab, preset, place, text):
    env = no_tools(lab)
    if place.startswith("~/"):
        lab.write(lab.home / place[2:], text)
    elif place.startswith("/etc/"):
        lab.write(lab.etc / place[5:], text)
    else:
        env[place] = text
    assert allows(lab, preset, f"{MIRROR}/repo/widget", env=env)
    assert not allows(lab, preset, f"{MIRROR}/repo/widget", "PUT", env=env)
    assert not allows(lab, preset, f"{MIRROR}/other/widget", env=env)
    assert not allows(lab, f"{preset}=cdn.example.test", f"{MIRROR}/repo/widget", env=env)


@pytest.mark.parametrize("preset, url", [
    ("pip", "https://files.pythonhosted.org/packages/a.whl"),
    ("cargo", "https://static.crates.io/crates/a/1.0.0/download"),
    ("npm", "https://registry.yarnpkg.com/a"),
    ("maven", "https://repo.maven.apache.org/maven2/a.pom"),
    ("gradle", "https://plugins-artifacts.gradle.org/a.jar"),
    ("conda", "https://repo.anaconda.com/pkgs/main/noarch/repodata.json"),
    ("go", "https://storage.googleapis.com/proxy-golang-org-prod/a.zip")])
def test_public_download_host_goes_with_the_public_registry_alone(lab, preset, url):
    assert allows(lab, preset, url, env=no_tools(lab))
    assert not allows(lab, f"{preset}=mirror.example.test", url)


def test_apt_follows_a_list_of_mirrors(lab):
    lab.write(lab.etc / "apt/sources.list", "deb mirror+file:/etc/apt/mirrors stable main")
    lab.write(lab.etc / "apt/mirrors", "http://mirror.example.test/repo/\tpriority:1\n")
    assert allows(lab, "apt", "http://mirror.example.test/repo/dists/stable/InRelease")


def test_default_is_asked_of_a_tool_that_the_workload_cannot_have_written(lab):
    planted = install_npm(lab, lab.work / "bin", "denied")
    (linked := lab.folder("linked")).joinpath("npm").symlink_to(planted / "npm")
    (lab.work / "out").symlink_to(install_npm(lab, lab.folder("other"), "denied"))
    installed = install_npm(lab, lab.folder("installed"), "mirror")
    path = f"bin::{planted}:{linked}:{lab.work}/out:{installed}:/usr/bin"
    assert allows(lab, "npm", f"{MIRROR}/widget", env={"PATH": path, "TOKEN": lab.secret})
    assert not (lab.logs / "asked-denied").exists()
    asked = (lab.logs / "asked-mirror").read_text()
    assert asked.startswith("/\n") and lab.secret not in asked
    assert f"PATH={installed}:/usr/bin\n" in asked


@pytest.mark.parametrize("way", ["itself", "link", "variable", "grant", "option"])
def test_settings_that_the_workload_can_write_are_ignored(lab, way):
    env = {"PATH": f"{install_npm(lab, lab.folder('installed'), 'mirror')}:/usr/bin"}
    folder = lab.folder("granted") if way in ("grant", "option") else lab.work
    planted = lab.write(folder / ".npmrc", DECOY)
    policy = {"include": "npm"}
    if way == "link":
        (lab.home / ".npmrc").symlink_to(planted)
    elif way != "itself":
        env["npm_config_userconfig"] = str(planted)
    if way == "grant":
        policy["fs"] = {"allow": [{"path": str(planted.parent), "read": True, "write": True}]}
    file = lab.write(lab.root / "p.json", json.dumps(policy))
    box = lab.start(policy=None, env=env,
                    args=["-p", file, *(["--write", folder] if way == "option" else [])])
    assert box.get("https://denied.example.test/widget").denied == (403, "host_not_allowed")
    assert lab.origin.connections == 0
    assert box.get(f"{MIRROR}/widget").status == 200
    assert way == "itself" or "could have written" in box.stop().err


def test_rest_of_the_repository_is_not_trusted_from_a_subfolder(lab):
    lab.write(".git/HEAD", "")
    lab.write("sub/.git/HEAD", "")
    path = [install_npm(lab, lab.work / "bin", "denied"),
            install_npm(lab, lab.folder("installed"), "mirror"), "/usr/bin"]
    env = {"PATH": ":".join(map(str, path)), "npm_config_userconfig": str(lab.write("rc", DECOY))}
    assert allows(lab, "npm", f"{MIRROR}/widget", env=env, cwd=lab.work / "sub")
    assert not (lab.logs / "asked-denied").exists()


def test_workspaces_index_is_noticed_from_a_member(lab):
    lab.write("pyproject.toml", f"[[tool.uv.index]]\nurl = '{MIRROR}'")
    lab.write("member/pyproject.toml", "[tool.uv]\npackage = false")
    assert lab.keymoat("check", "-p", "pip").status == 0
    run = lab.keymoat("check", "-p", "pip", cwd=lab.work / "member")
    assert run.status == 2 and f"written {lab.work}/pyproject.toml" in run.err


def test_npms_global_file_names_a_scope_and_the_users_outranks_it(lab):
    lab.write(lab.home / "global/etc/npmrc", f"{DECOY}@acme:registry={MIRROR}/acme/\n")
    lab.write(lab.home / "ours", f"{NPMRC}prefix=~/global\n")
    run = lab.run("cat ~/.npmrc", policy="include: npm", env={"npm_config_userconfig": "~/ours"})
    assert run.out.split() == [f"@acme:registry={MIRROR}/acme/", NPMRC.strip()]


def test_pnpms_default_does_not_outrank_its_settings(lab):
    env = no_tools(lab)
    lab.write(f"{env['PATH']}/pnpm", """#!/bin/sh
        echo '  "registry": "https://cdn.example.test/",'""", 0o755)
    lab.write(lab.home / ".config/pnpm/rc", NPMRC)
    lab.write(lab.home / ".config/pnpm/auth.ini", f"//cdn.example.test/:_authToken={lab.secret}")
    run = lab.run(["/bin/sh", "-c", "cd; /bin/cat .npmrc .config/pnpm/rc"], policy="include: npm",
                  env=env)
    login, registry, _ = run.out.split()
    assert login.startswith("//cdn.example.test/:_authToken=placeholder-")
    assert registry == NPMRC.strip()


@pytest.mark.parametrize("listing, is_shared", [
    (f'registry = "{MIRROR}/"', True), ('registry = "https://cdn.example.test/"', False),
    (f'; registry = "https://cdn.example.test/" ; overridden\nregistry = "{MIRROR}/"', False)])
def test_yarns_host_gets_only_the_token_of_npms_own_registry(lab, listing, is_shared):
    tools = lab.folder("installed")
    for name in "npm", "yarn":
        lab.write(tools / name, f"#!/bin/sh\necho '{listing}'", 0o755)
    lab.write(lab.home / ".npmrc",
              f"registry={MIRROR}\n//mirror.example.test/:_authToken={lab.secret}")
    lab.run('curl -H "Authorization: Bearer $KEYMOAT_NPM_TOKEN" https://registry.yarnpkg.com/a',
            policy="include: npm", env={"PATH": f"{tools}:/usr/bin"})
    assert [each.headers["authorization"] for each in lab.origin.requests] == (
        [f"Bearer {lab.secret}"] if is_shared else [])


def test_passwords_in_variables_stay_outside(lab):
    lab.write(lab.home / ".yarnrc.yml", f"npmRegistryServer: {MIRROR}\nnpmAuthIdent: ${{OURS}}")
    lab.write(lab.home / ".condarc", "channels: ['https://ada:$THEIRS@cdn.example.test/a', ./mine]")
    lab.write(lab.home / ".pip/pip.conf", "[install]\nno-index = yes\nrequire-hashes = yes")
    run = lab.run("""env; cat ~/.yarnrc.yml ~/.condarc ~/.config/pip/pip.conf
                     curl -u "ada:$KEYMOAT_CONDA_TOKEN" https://cdn.example.test/a/b""",
                  policy="include: [npm, conda, pip]",
                  env={"OURS": f"ada:{lab.secret}-yarn", "THEIRS": f"{lab.secret}-conda",
                       "npm_config_registry": MIRROR})
    assert lab.secret not in run.out and '"npmAuthIdent": "ada:placeholder-' in run.out
    assert "no-index = yes\nrequire-hashes = yes" in run.out
    assert lab.origin.last.basic_auth == ("ada", f"{lab.secret}-conda")


def test_placeholder_of_a_user_and_password_has_their_form(lab):
    pair = base64.b64encode(f"ada:{lab.secret}".encode()).decode()
    lab.write(lab.home / ".npmrc", f"{NPMRC}//mirror.example.test/:_auth={pair}")
    run = lab.run(f"""echo $KEYMOAT_NPM_TOKEN | base64 -d
                      curl -so out -H "Authorization: Basic $KEYMOAT_NPM_TOKEN" {MIRROR}/repo/a""",
                  policy="include: npm")
    assert run.out.startswith("placeholder:") and lab.origin.last.basic_auth == ("ada", lab.secret)


def test_gateways_clients_get_a_variable_with_its_placeholder(lab):
    url = f"https://ada:{lab.secret}@mirror.example.test/simple"
    server = gateway.Gateway(lab, [], "127.0.0.1", args=["-p", "pip"], env={"UV_INDEX": url})
    exports = server.open().get("/env").body.decode()
    assert "https://ada:placeholder-" in exports and lab.secret not in exports


@pytest.mark.parametrize("preset, variable, value, file, text", [
    ("pip", "UV_CONFIG_FILE", "ours.toml", "ours.toml", f"index-url = '{MIRROR}'"),
    ("pip", "PIP_CONFIG_FILE", "pip.conf", "pip.conf", f"[global]\nindex-url = {MIRROR}"),
    ("pip", "UNUSED", "", "../uv.toml", f"[[index]]\nurl = '{MIRROR}'"),
    ("conda", "CONDARC", "condarc", "condarc", "channels: [ours]"),
    ("gradle", "GRADLE_USER_HOME", "", "init.gradle", f"repositories.maven('{MIRROR}')")])
def test_writable_settings_that_name_an_index_stop_the_start(lab, preset, variable, value, file,
                                                             text):
    planted = lab.write(file, text).resolve()
    env = {variable: str(lab.work / value), **no_tools(lab)}
    run = lab.keymoat("check", "-p", preset, env=env)
    assert run.status == 2 and f"written {planted}" in run.err and f"-p {preset}=" in run.err
    assert allows(lab, f"{preset}={MIRROR}", f"{MIRROR}/widget", env=env)


@pytest.mark.parametrize("preset, file, text, message", [
    ("pip", ".config/uv/uv.toml", "\nindex-url = hunter2 = 1", "line 2 of"),
    ("maven", ".m2/settings.xml", "<settings><mirrors>hunter2</settings>", "not closed"),
    ("maven", ".m2/settings.xml", f"""<settings><mirrors><mirror><id>a</id><url>{MIRROR}</url>
        </mirror></mirrors><servers><server><id>a</id><password>{{hunter2}}</password></server>
        </servers></settings>""", "encrypted"),
    ("gradle", ".gradle/init.gradle", "repositories.all { password = 'hunter2' }", "a password"),
    ("gradle", ".gradle/init.gradle", "repositories.maven { url = ours }", "computes"),
    ("conda", ".condarc", f"channels: [{MIRROR}/t/hunter2/ours]", "a token in the path"),
    ("conda", ".condarc", "channels: [a]\n- hunter2", "line 2 of")])
def test_settings_that_cannot_be_followed_are_explained(lab, preset, file, text, message):
    lab.write(lab.home / file, text)
    run = lab.keymoat("check", "-p", preset, env=no_tools(lab))
    assert run.status == 2 and message in run.err and f"-p {preset}=HOST" in run.err
    assert "hunter2" not in run.err


def test_downloads_of_tools_reach_nothing_else_on_their_hosts(lab):
    box = lab.start(policy=f"include: [npm={MIRROR}, pip, gradle]")
    assets = "release-assets.githubusercontent.com/github-production-release-asset"
    for method, url in [("GET", "github.com/stranger/loot/releases/download/v1/a"),
                        ("GET", f"{assets}/1/a"), ("GET", "nodejs.org/en"),
                        ("GET", "dl.google.com/chrome"), ("PUT", "plugins.gradle.org/m2/a"),
                        ("POST", "repo.yarnpkg.com/-/npm/v1/security/audits")]:
        assert box.request(method, f"https://{url}").denied == (403, "request_not_allowed")
    assert lab.origin.connections == 0
    for url in [f"{assets}/162334160/a", f"{assets}/696192900/a", "nodejs.org/dist/index.json"]:
        assert box.get(f"https://{url}").status == 200


def test_uvs_index_serves_pip_too_and_keeps_its_variable(lab):
    url = f"https://ada:{lab.secret}@mirror.example.test/simple/"
    run = lab.run("""env; cat ~/.config/pip/pip.conf
                     curl "${UV_DEFAULT_INDEX#ours=}widget/" https://pypi.org/simple/widget/""",
                  policy="include: pip", env={"UV_DEFAULT_INDEX": f"ours={url}"})
    assert lab.secret not in run.out and "index-url = https://ada:placeholder-" in run.out
    assert [(each.path, each.basic_auth) for each in lab.origin.requests] == [
        ("/simple/widget/", ("ada", lab.secret))]


def test_mavens_copy_has_no_other_secret(lab):
    lab.write(lab.home / ".m2/settings.xml", f"""<settings>
        <mirrors><mirror><id>a</id><mirrorOf>*</mirrorOf><url>{MIRROR}</url></mirror></mirrors>
        <profiles><profile><properties><gpg.passphrase>hunter2</gpg.passphrase></properties>
        </profile></profiles>
        <servers><server><id>deploy</id><password>hunter2</password></server>
        <server><id>a</id><password>{lab.secret}</password></server></servers></settings>""")
    copy = lab.run("cat ~/.m2/settings.xml", policy="include: maven").out
    assert "<password>placeholder-" in copy and "hunter2" not in copy and lab.secret not in copy


@pytest.mark.parametrize("preset, message", [
    ("npm=", "not a plain http or https URL"),
    ("npm=*.example.test", "not a plain"), ("pip=a.test/**", "not a plain"),
    ("go=ftp://ada:hunter2@a.test", "not a plain"), ("cargo=a.test/{x}", "not a plain"),
    ("go=http://ada:hunter2@a.test", "unencrypted")])
def test_unusable_registry_is_explained(lab, preset, message):
    run = lab.keymoat("check", "-p", preset)
    assert run.status == 2 and message in run.err and "hunter2" not in run.err


def test_unknown_registry_stops_a_run_and_not_a_server(lab):
    env = no_tools(lab)
    for preset, cause in [("apt", "no setting names a registry"),
                          ("conda=ours", "no conda, mamba or micromamba")]:
        for command, status in (["run", "/bin/true"], 125), (["check"], 0), (["env"], 0):
            run = lab.keymoat(command[0], "-p", preset, *command[1:], env=env)
            assert run.status == status and cause in run.err and "=HOST[/PATH]" in run.err
    lab.spawn(lab.machine.keymoat, "serve", "-p", "apt", "--admin", "./admin.sock", env=env)
    eventually(lambda: lab.keymoat("probe", "./admin.sock").status == 0)


def test_listed_registries_stand_in_for_tools_even_for_a_tenant(lab):
    listed = lab.write(lab.home / "registries", (
        f"\ufeff# ours\r\nnpm {MIRROR}/n/\r\n\r\napt {MIRROR}/a\r\napt {MIRROR}/b\r\n"
        f"conda {MIRROR}/c").encode())
    env = no_tools(lab) | {"KEYMOAT_REGISTRIES": str(listed)}
    for preset, path in ("npm", "n"), ("apt", "b"), ("conda=ours", "c/ours"):
        assert allows(lab, preset, f"{MIRROR}/{path}/x", env=env)
        assert not allows(lab, preset, f"{MIRROR}/c/theirs/x", env=env)

    lab.write(lab.home / ".npmrc", NPMRC)
    assert not allows(lab, "npm", f"{MIRROR}/n/x", env=env)
    lab.write("tenants/a.yaml", "include: [npm, pip, conda, maven, gradle, cargo, go, apt]")
    for path, status in ("n", 0), ("a", 0), ("repo", 1):
        run = lab.keymoat("explain", "--policy-dir", "tenants", f"{MIRROR}/{path}/x", env=env)
        assert run.status == status, run.err

    for text in "npm https://ada:hunter2@a.test", "npm", "pip https://a.test", "npm a.test":
        lab.write(listed, text)
        run = lab.keymoat("check", "-p", "npm", env=env)
        assert run.status == 2 and "each line of" in run.err and "hunter2" not in run.err
    env["KEYMOAT_REGISTRIES"] = str(lab.write("registries", f"apt {MIRROR}"))
    assert "no workload can write" in lab.keymoat("run", "-p", "apt", "/bin/true", env=env).err


def test_tool_that_fails_is_reported(lab):
    tool = lab.write(lab.folder("installed") / "npm", f"#!/bin/sh\necho {MIRROR}; exit 1", 0o755)
    run = lab.keymoat("check", "-p", "npm", env={"PATH": f"{tool.parent}:/usr/bin"})
    assert run.status == 2 and "with status 1" in run.err and "-p npm=HOST" in run.err


def test_tools_inside_get_the_mirror_and_only_a_placeholder(lab):
    lab.write(lab.home / ".npmrc", f"{NPMRC}//mirror.example.test/:_authToken=${{OURS}}\n")
    lab.write(lab.etc / "pip.conf",
              f"[global]\nindex-url=https://ada:{lab.secret}%2F@mirror.example.test/py/simple")
    run = lab.run("""
        env; cat /etc/pip.conf; cat ~/.npmrc ~/.config/pip/pip.conf
        curl -H "Authorization: Bearer $(sed -n 's/.*_authToken=//p' ~/.npmrc)" \
            "$(sed -n 's/^registry=//p' ~/.npmrc)widget"
        curl "$(sed -n 's/^index-url = //p' ~/.config/pip/pip.conf)/widget/"
        """, policy="include: [npm, pip]", env={"OURS": f"{lab.secret}-npm"})
    assert run.status == 0 and lab.secret not in run.out
    assert [(each.path, each.headers["authorization"]) for each in lab.origin.requests] == [
        ("/repo/widget", f"Bearer {lab.secret}-npm"),
        ("/py/simple/widget/", "Basic " + base64.b64encode(f"ada:{lab.secret}/".encode()).decode())]


def test_policy_that_spells_out_a_registrys_password_is_hidden(lab):
    policy = lab.write("p.yaml", f'include: "npm=https://me:{lab.secret}@mirror.example.test/repo"')
    run = lab.keymoat("run", "-p", policy, "--", "cat", "p.yaml", lab.home / ".npmrc")
    assert "me:placeholder-" in run.out and lab.secret not in run.out


def test_gateway_does_not_take_an_override_with_a_path_for_a_file(lab):
    server = gateway.Gateway(lab, [], "127.0.0.1", args=["-p", f"npm={MIRROR}/repo"])
    server.curl(f"{MIRROR}/repo/widget")
    assert [(each["service"], each["verdict"]) for each in server.records("request")] == [
        ("npm", "allow")]


def test_override_also_wins_inside(lab):
    lab.write(lab.home / ".config/go/env", "GOPRIVATE=corp.example.test\n")
    run = lab.run("go env GOPROXY GOPRIVATE", policy="include: [go, go=mirror.example.test]",
                  env={"GOPROXY": "https://denied.example.test"})
    assert run.out.replace(",", "").split() == [MIRROR, "corp.example.test"]


def test_only_a_chosen_mirror_may_be_on_a_private_network(lab):
    address = "10.9.8.7"
    subprocess.run(["ip", "route", "replace", "local", address, "dev", "lo"], check=True)
    lab.callback(subprocess.run, ["ip", "route", "delete", "local", address, "dev", "lo"])
    server = lab.enter_context(Origin(lab.ca, address))
    lab.dns.answers["mirror.example.test"] = lab.dns.answers["pypi.org"] = [address]
    box = lab.start(policy="include: [pip, npm=mirror.example.test]")
    assert box.get("https://pypi.org/simple/").denied == (403, "private_address")
    assert server.connections == 0
    assert box.get(f"{MIRROR}/widget").status == 200
