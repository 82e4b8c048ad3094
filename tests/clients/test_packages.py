"""Package managers install from private registries, which only the real secret opens."""
import base64
import hashlib
import io
import json
import tarfile
import zipfile

import pytest

REGISTRY, DENIED = "api.example.test", "denied.example.test"
EXPLAINED = "the policy does not list"


def tarball(files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return out.getvalue()


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def basic(lab):
    return "Basic " + base64.b64encode(f"ada:{lab.secret}".encode()).decode()


def publish(lab, authorization, files):
    """Serve each of `files`, a mapping from paths to bytes, HTML text or JSON values."""
    @lab.origin.on("/")
    def _(request):
        content = files.get(request.path)
        if request.headers["authorization"] != authorization:
            request.reply(b"", 401, {"WWW-Authenticate": 'Basic realm="lab"'})
        elif content is None:
            request.reply(b"", 404)
        elif isinstance(content, bytes):
            request.reply(content)
        elif isinstance(content, str):
            request.reply(content.encode(), 200, {"Content-Type": "text/html"})
        else:
            request.reply(json.dumps(content).encode(), 200, {"Content-Type": "application/json"})


def npm_project(lab, host):
    lab.write("package.json", "{}")
    lab.write(".npmrc", f"registry=https://{host}/\n//{host}/:_authToken=${{EXAMPLE_TOKEN}}\n")


def test_npm_installs_a_scoped_package(lab, user):
    manifest = {"name": "@acme/greeting", "version": "1.0.0"}
    path = "/@acme/greeting/-/greeting-1.0.0.tgz"
    package = tarball({"package/package.json": json.dumps(manifest),
                       "package/index.js": "module.exports = 'hello'"})
    dist = {"tarball": f"https://{REGISTRY}{path}", "shasum": hashlib.sha1(package).hexdigest()}
    publish(lab, f"Bearer {lab.secret}", {
        path: package,
        "/@acme%2fgreeting": {"name": manifest["name"], "dist-tags": {"latest": "1.0.0"},
                              "versions": {"1.0.0": manifest | {"dist": dist}}}})
    npm_project(lab, REGISTRY)
    assert user.run("""npm install @acme/greeting >&2
                       node -p 'require("@acme/greeting")'""") == "hello\n"


def test_npm_shows_a_denial(lab, user):
    npm_project(lab, DENIED)
    for options in "", "--loglevel=error":
        shown = user.refused(f"npm install {options} @acme/greeting")
        assert EXPLAINED in shown and "[object Object]" not in shown


@pytest.fixture(params=["python -m pip install", "uv pip install"], ids=["pip", "uv"])
def pip(request):
    return lambda host: (f"{request.param} --target site greeting "
                         f'--index-url "https://ada:$EXAMPLE_TOKEN@{host}/simple"')


def publish_wheel(lab):
    name, info = "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info"
    wheel = zipped({
        "greeting.py": "print('hello')",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": ""})
    link = f'<a href="/{name}#sha256={hashlib.sha256(wheel).hexdigest()}">{name}</a>'
    publish(lab, basic(lab), {f"/{name}": wheel, "/simple/greeting/": link})


def test_python_installer_installs_a_wheel(lab, user, pip):
    publish_wheel(lab)
    assert user.run(f"{pip(REGISTRY)} >&2; cd site; python -m greeting") == "hello\n"


def test_denial_that_a_python_installer_hides_is_in_the_file(user, pip):
    shown = user.refused(f'{pip(DENIED)} &>/dev/null || {{ cat "$KEYMOAT_DENIALS"; false; }}')
    assert f"{DENIED}/simple/greeting/" in shown and "host_not_allowed" in shown


def go_project(lab, host):
    lab.write("go.mod", "module app\ngo 1.19\n")
    lab.write("main.go", 'package main\nimport "example.test/greeting"\n'
                         "func main() { println(greeting.Text) }\n")
    return f"""export GOPROXY="https://ada:$EXAMPLE_TOKEN@{host}" GONOSUMDB=example.test
               go get example.test/greeting@v1.0.0"""


def publish_module(lab):
    module, at = "module example.test/greeting\n", "/example.test/greeting/@v/v1.0.0"
    publish(lab, basic(lab), {
        f"{at}.info": {"Version": "v1.0.0"},
        f"{at}.mod": module.encode(),
        f"{at}.zip": zipped({
            "example.test/greeting@v1.0.0/go.mod": module,
            "example.test/greeting@v1.0.0/text.go": 'package greeting\nconst Text = "hello"\n'})})


def test_go_gets_a_module(lab, user):
    publish_module(lab)
    assert user.run(go_project(lab, REGISTRY) + "; go run . 2>&1") == "hello\n"


def test_go_shows_a_denial(lab, user):
    assert EXPLAINED in user.refused(go_project(lab, DENIED))


def cargo_project(lab, host):
    lab.write(".cargo/config.toml", f"""[registries.acme]
        index = "sparse+https://{host}/index/"
        credential-provider = "cargo:token"\n""")
    lab.write("Cargo.toml", """package = {name = "app", version = "1.0.0", edition = "2021"}
        dependencies.greeting = {version = "1", registry = "acme"}\n""")
    lab.write("src/main.rs", 'fn main() { println!("{}", greeting::TEXT) }')
    return 'CARGO_REGISTRIES_ACME_TOKEN="$EXAMPLE_TOKEN" cargo run'


def publish_crate(lab, token):
    crate = tarball({
        "greeting-1.0.0/Cargo.toml": 'package = {name = "greeting", version = "1.0.0"}',
        "greeting-1.0.0/src/lib.rs": 'pub const TEXT: &str = "hello";'})
    publish(lab, token, {
        "/index/config.json": {"dl": f"https://{REGISTRY}/crates", "auth-required": bool(token)},
        "/index/gr/ee/greeting": {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {},
                                  "cksum": hashlib.sha256(crate).hexdigest()},
        "/crates/greeting/1.0.0/download": crate})


def test_cargo_builds_with_a_crate(lab, user):
    publish_crate(lab, lab.secret)
    assert user.run(cargo_project(lab, REGISTRY)) == "hello\n"


def test_cargo_shows_a_denial(lab, user):
    assert EXPLAINED in user.refused(cargo_project(lab, DENIED))


# Under the presets, with the registry named only in the user's own settings

def test_npm_preset_installs_and_audits_but_cannot_publish(lab, user):
    manifest = {"name": "greeting", "version": "1.0.0"}
    package = tarball({"package/package.json": json.dumps(manifest)})
    dist = {"tarball": f"https://{REGISTRY}/npm/greeting.tgz",
            "shasum": hashlib.sha1(package).hexdigest()}
    audit = "/npm/-/npm/v1/security/advisories/bulk"
    publish(lab, basic(lab), {
        audit: {}, "/npm/greeting.tgz": package,
        "/npm/greeting": {"name": "greeting", "dist-tags": {"latest": "1.0.0"},
                          "versions": {"1.0.0": manifest | {"dist": dist}}}})
    lab.write("package.json", '{"name": "app", "version": "1.0.0"}')
    lab.write(lab.home / ".npmrc", f"""registry=https://{REGISTRY}/npm/
        //{REGISTRY}/npm/:username=ada
        //{REGISTRY}/npm/:_password={base64.b64encode(lab.secret.encode()).decode()}""")
    shown = user.run("npm install greeting; npm audit; ! npm publish 2>&1", policy="include: npm")
    assert "found 0 vulnerabilities" in shown and "403" in shown
    assert {each.path for each in lab.origin.requests if each.method != "GET"} == {audit}


def test_npm_preset_asks_the_installation(lab, user):
    installation = lab.folder("installation")
    lab.write(installation / "npmrc", f"registry=https://{REGISTRY}/")
    lab.write(installation / "npm", f"""#!/bin/sh
        exec {user.tools}/conda/bin/npm --globalconfig {installation}/npmrc "$@" """, 0o755)
    lab.write(".npmrc", f"registry=https://{DENIED}/")
    run = lab.keymoat("explain", "-p", "npm", f"https://{REGISTRY}/greeting",
                      env={"PATH": f"{installation}:{user.path}"})
    assert run.status == 0, run.out + run.err


@pytest.mark.parametrize("installer", ["python -m pip", "uv pip"])
def test_pip_preset_installs_a_wheel(lab, user, installer):
    publish_wheel(lab)
    lab.write(lab.home / ".pip/pip.conf",
              f"[global]\nindex-url = https://ada:{lab.secret}@{REGISTRY}/simple\n")
    assert user.run(f"{installer} install --target site greeting >&2; cd site; python -m greeting",
                    policy="include: pip") == "hello\n"


def test_go_preset_gets_a_module(lab, user):
    publish_module(lab)
    go_project(lab, REGISTRY)
    lab.write(lab.home / ".config/go/env",
              f"GOPROXY=https://ada:{lab.secret}@{REGISTRY}\nGONOSUMDB=example.test\n")
    assert user.run("go get example.test/greeting@v1.0.0; go run . 2>&1",
                    policy="include: go") == "hello\n"


def test_cargo_preset_builds_with_a_crate(lab, user):
    publish_crate(lab, None)
    lab.write("Cargo.toml", """package = {name = "app", version = "1.0.0", edition = "2021"}
        dependencies.greeting = "1"\n""")
    lab.write("src/main.rs", 'fn main() { println!("{}", greeting::TEXT) }')
    assert user.run("cargo run", policy=f"include: cargo={REGISTRY}/index") == "hello\n"


def test_apt_preset_downloads_a_package(lab, user):
    package = b"hello\n"
    index = (f"Package: greeting\nVersion: 1\nArchitecture: all\nFilename: greeting.deb\n"
             f"Size: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n")
    publish(lab, None, {"/apt/stable/Packages": index, "/apt/greeting.deb": package})
    lab.write(lab.etc / "apt/sources.list", f"deb [trusted=yes] https://{REGISTRY}/apt stable/")
    assert user.run("""mkdir -p /tmp/lists/partial
        apt-get -o Dir::State::Lists=/tmp/lists update >&2
        apt-get -o Dir::State::Lists=/tmp/lists download greeting >&2
        cat greeting_1_all.deb""", policy="include: apt") == "hello\n"


def test_gh_reads_under_one_preset_and_writes_under_the_other(lab, user):
    lab.origin.reply("/", b'{"number": 7}', 200, {"Content-Type": "application/json"})
    script = """gh api repos/acme/app/issues/7 --jq .number
                gh api repos/acme/app/issues -f title=x --jq .number"""
    options = {"env": {"GITHUB_TOKEN": lab.secret}}
    reading = user.attempt(script, policy="include: github-read", **options)
    assert reading.status == 1 and reading.out.startswith("7\n")
    assert user.run(script, policy="include: github-write=acme/app", **options) == "7\n7\n"
    assert [(each.method, each.headers["authorization"]) for each in lab.origin.requests] == [
        (method, f"token {lab.secret}") for method in ["GET", "GET", "POST"]]
