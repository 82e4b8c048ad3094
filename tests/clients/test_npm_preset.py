"""npm's other clients under `-p npm`, and Node's trust in keymoat."""
import base64
import hashlib
import json
import shutil
from urllib.parse import unquote, urlsplit

import pytest

from test_packages import basic, tarball

MIRROR, YARNS = "mirror.example.test", "registry.yarnpkg.com"
PRESET = {"policy": "include: npm"}
CLIENTS = ["npm", "pnpm10", "pnpm12", "yarn1", "yarn4", "bun"]


def command(user, client):
    modules = user.tools / "npm/node_modules"
    return {"pnpm10": f"node {modules}/pnpm/bin/pnpm.cjs",
            "pnpm12": min(modules.glob("@pnpm/exe.linux-*/pnpm")),
            "yarn1": f"node {modules}/yarn/bin/yarn.js",
            "yarn4": f"node {modules}/yarn4/bin/yarn.js",
            "bun": min(modules.glob("@oven/bun-linux-*/bin/bun"))}.get(client, client)


def serve(lab, name, package, version="1.0.0", authorization=None, listed_at=None):
    """A registry of one package, on every host. It lists the tarball at `listed_at`, if given."""
    path = f"/{name}/-/{name.split('/')[-1]}-{version}.tgz"
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()

    @lab.origin.on("/")
    def _(request):
        manifest = {"name": name, "version": version, "dist": {
            "tarball": f"https://{listed_at or request.headers['host']}{path}",
            "shasum": hashlib.sha1(package).hexdigest(), "integrity": integrity}}
        answer = {f"/{name}": {"name": name, "dist-tags": {"latest": version},
                               "time": {version: "2020-01-01T00:00:00.000Z"},
                               "versions": {version: manifest}},
                  f"/{name}/{version}": manifest,
                  "/-/npm/v1/security/advisories/bulk": {}}.get(unquote(request.path))
        if request.headers["authorization"] != authorization:
            request.reply(b"{}", 401)
        elif unquote(request.path) == path:
            request.reply(package)
        else:
            request.reply(json.dumps(answer or {}).encode(), 404 if answer is None else 200,
                          {"Content-Type": "application/json"})


def install(lab, user, client, then="", env={}, args=(), **registry):
    """Add a package and load it. Returns the hosts that were asked, none of them in vain."""
    serve(lab, "@acme/greeting", tarball({
        "package/package.json": '{"name": "@acme/greeting", "version": "1.0.0"}',
        "package/index.js": "module.exports = 'hello'"}), **registry)
    lab.write("package.json", '{"name": "app", "version": "1.0.0", "license": "MIT"}')
    tool = command(user, client)
    node = f"{tool} node" if client == "yarn4" else "node"
    run = user.attempt(f"""{tool} add @acme/greeting >&2; {then or ':'} >&2
                           {node} -p 'require("@acme/greeting")'""", env=env,
                       args=["--read", user.tools / "npm/node_modules", *args], **PRESET)
    assert (run.status, run.out) == (0, "hello\n"), run.err
    assert {each["verdict"] for each in run.records("request")} == {"allow"}
    assert "keymoat:" not in run.err
    return {each.headers["host"] for each in lab.origin.requests}


@pytest.fixture
def public(user):
    return urlsplit(user.outside("npm", "config", "get", "registry").strip()).netloc


@pytest.mark.parametrize("client", CLIENTS)
def test_with_no_settings_each_uses_its_own_default(lab, user, client, public):
    audit = {"npm": "audit", "pnpm12": "audit", "yarn4": "npm audit", "bun": "audit"}.get(client)
    hosts = install(lab, user, client, audit and f"{command(user, client)} {audit}",
                    listed_at=public)
    assert hosts == {YARNS if "yarn" in client else public}
    if client == "yarn1":
        assert YARNS in (lab.work / "yarn.lock").read_text()


def test_yarn_presents_the_public_registrys_token_to_its_own_host(lab, user, public):
    lab.write(lab.home / ".npmrc", f"//{public}/:_authToken={lab.secret}\n")
    assert install(lab, user, "yarn1", authorization=f"Bearer {lab.secret}",
                   listed_at=public) == {YARNS}


@pytest.mark.parametrize("client", CLIENTS)
def test_each_follows_npms_mirror_with_its_token(lab, user, client):
    lab.write(lab.home / ".npmrc",
              f"registry=https://{MIRROR}/\n//{MIRROR}/:_authToken={lab.secret}\n")
    assert install(lab, user, client, authorization=f"Bearer {lab.secret}") == {MIRROR}


@pytest.mark.parametrize("client", CLIENTS)
def test_each_follows_npms_mirror_with_its_password(lab, user, client):
    lab.write(lab.home / ".npmrc", f"""registry=https://{MIRROR}/\n//{MIRROR}/:username=ada
        //{MIRROR}/:_password={base64.b64encode(lab.secret.encode()).decode()}""")
    assert install(lab, user, client, authorization=basic(lab)) == {MIRROR}


@pytest.mark.parametrize("client, file, text", [
    ("pnpm10", ".config/pnpm/rc", f"registry=https://{MIRROR}/\n//{MIRROR}/:_auth=PAIR\n"),
    ("pnpm12", ".config/pnpm/auth.ini", f"registry=https://{MIRROR}/\n//{MIRROR}/:_auth=PAIR\n"),
    ("yarn4", ".yarnrc.yml", f"""enableScripts: false
npmScopes: {{acme: {{npmRegistryServer: "https://{MIRROR}", npmAuthIdent: "ada:SECRET"}}}}"""),
    ("bun", ".bunfig.toml", f"""[install]
registry = {{url = "https://{MIRROR}/", username = "ada", password = "SECRET"}}""")])
def test_clients_own_settings_name_its_registry(lab, user, client, file, text):
    lab.write(lab.home / file, text.replace("SECRET", lab.secret).replace("PAIR", basic(lab)[6:]))
    assert install(lab, user, client, authorization=basic(lab)) == {MIRROR}


@pytest.mark.parametrize("text", [
    f"registries: {{'https://{MIRROR}/': {{scopes: ['@acme']}}}}",
    f"_auth: {{'https://{MIRROR}/': {{'@': {{authToken: SECRET}}}}}}"])
def test_pnpms_yaml_names_its_registry(lab, user, text):
    lab.write(lab.home / ".config/pnpm/config.yaml", text.replace("SECRET", lab.secret))
    install(lab, user, "pnpm12", authorization=f"Bearer {lab.secret}" if "SECRET" in text else None)
    assert {each.headers["host"] for each in lab.origin.requests if "acme" in each.path} == {MIRROR}


def test_pnpm_is_asked_where_npm_is_not_installed(lab, user, public):
    (folder := lab.folder("only")).joinpath("pnpm").symlink_to(command(user, "pnpm12"))
    (folder / "setpriv").symlink_to(shutil.which("setpriv"))  # the lab starts programs with it
    run = lab.keymoat("explain", "-p", "npm", f"https://{public}/a", env={"PATH": str(folder)})
    assert run.status == 0, run.err


@pytest.mark.parametrize("has_token", [True, False])
def test_projects_npmrc_takes_its_token_from_a_variable(lab, user, has_token):
    lab.write(".npmrc", f"//{MIRROR}/:_authToken=${{NPM_TOKEN}}\n")
    lab.write(lab.home / ".npmrc", f"registry=https://{MIRROR}/\n")
    args = ["--secret", f"NPM_TOKEN@{MIRROR}"] if has_token else ["--env", "NPM_TOKEN="]
    install(lab, user, "npm", env={"NPM_TOKEN": lab.secret}, args=args,
            authorization=f"Bearer {lab.secret}" if has_token else None)


def test_yarnrc_names_yarns_registry(lab, user):
    lab.write(lab.home / ".yarnrc", f'# yarn lockfile v1\nregistry "https://{MIRROR}"\n')
    assert install(lab, user, "yarn1") == {MIRROR}


def corepack(user, tool):
    return user.run(f"corepack {tool}", args=["--read", user.tools / "npm/node_modules"], **PRESET)


@pytest.mark.parametrize("login", [None, "_authToken", "_auth"])
def test_corepack_fetches_pnpm(lab, user, login, public):
    package = tarball({"package/bin/pnpm.cjs": "console.log('hello')",
                       "package/package.json": '{"bin": {"pnpm": "bin/pnpm.cjs"}}'})
    header = {"_authToken": f"Bearer {lab.secret}", "_auth": basic(lab)}.get(login)
    serve(lab, "pnpm", package, "10.0.0", header)
    if login:
        lab.write(lab.home / ".npmrc",
                  f"registry=https://{MIRROR}/\n//{MIRROR}/:{login}={header.split()[1]}\n")
    lab.write("package.json", json.dumps(
        {"packageManager": f"pnpm@10.0.0+sha512.{hashlib.sha512(package).hexdigest()}"}))
    assert corepack(user, "pnpm") == "hello\n"
    assert lab.origin.last.headers["host"] == (MIRROR if login else public)


def test_corepack_fetches_yarn_4(lab, user):
    program = b"console.log('hello')"
    lab.origin.reply("/4.0.0/packages/yarnpkg-cli/bin/yarn.js", program)
    lab.write("package.json", json.dumps(
        {"packageManager": f"yarn@4.0.0+sha512.{hashlib.sha512(program).hexdigest()}"}))
    assert corepack(user, "yarn") == "hello\n"
    assert lab.origin.last.headers["host"] == "repo.yarnpkg.com"


@pytest.mark.parametrize("host", ["nodejs.org", MIRROR])
def test_node_gyp_fetches_headers(lab, user, host):
    name = "node-v20.1.0-headers.tar.gz"
    headers = tarball({"node-v20.1.0/include/node/node.h": "hello\n"})
    lab.origin.reply(f"/dist/v20.1.0/{name}", headers)
    lab.origin.reply("/dist/v20.1.0/SHASUMS256.txt",
                     f"{hashlib.sha256(headers).hexdigest()}  {name}\n".encode())
    if host == MIRROR:
        lab.write(lab.home / ".npmrc", f"disturl=https://{MIRROR}/dist\n")
    lab.write("package.json", '{"scripts": {"headers": "node-gyp install 20.1.0"}}')
    assert user.run("npm run headers >&2; cat ~/.cache/node-gyp/20.1.0/include/node/node.h",
                    env={"npm_config_update_notifier": "false"}, **PRESET) == "hello\n"
    assert {each.headers["host"] for each in lab.origin.requests} == {host}


GEMINI = {"policy": """
agent: {name: gemini-cli}
services: {s: {hosts: "*.example.test", allow: all}}
"""}
AS_GEMINI_DOES = "env -u NODE_EXTRA_CA_CERTS -u SSL_CERT_FILE"
WORKER = """
const {Worker} = require('worker_threads');
const env = {...process.env, NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --no-warnings`};
new Worker(`fetch('https://cdn.example.test/').then(reply => reply.text()).then(console.log)`,
           {eval: true, env, execArgv: []});
"""


@pytest.mark.parametrize("dropped", [False, True], ids=["all", "no-cert"])
def test_worker_thread_starts_and_trusts_keymoat(lab, user, dropped):
    lab.origin.reply("/", b"hello")
    lab.write("main.cjs", WORKER)
    assert user.run(f"{AS_GEMINI_DOES * dropped} node main.cjs", **GEMINI if dropped else {}) == (
        "hello\n")


def test_program_that_names_its_own_roots_gains_none(lab, user):
    lab.write("main.cjs", """require('https').get('https://cdn.example.test/',
                                 {ca: require('tls').rootCertificates[0]})""")
    assert "certificate" in user.refused(f"{AS_GEMINI_DOES} node main.cjs", **GEMINI)


@pytest.mark.parametrize("client", ["pnpm10", "pnpm12"])
def test_client_that_exits_early_is_not_said_to_refuse_the_certificate(lab, user, client):
    """It looks for its own updates meanwhile, and does not wait for the answer."""
    lab.write("package.json", '{"name": "app", "version": "1.0.0"}')
    run = user.attempt(f"""for _ in 1 2 3; do
                               rm -rf ~/.local ~/.cache; ! {command(user, client)} add ./absent.tgz
                               rm -rf ~/.local ~/.cache; {command(user, client)} install
                           done""", args=["--read", user.tools / "npm/node_modules"], **PRESET)
    # Once in a long while it may exit between reading the certificate and answering.
    assert run.status == 0 and len(run.records("connect")) <= 1, run.err


@pytest.mark.parametrize("client", ["pnpm10", "pnpm12", "yarn1"])
def test_denial_is_named_and_nothing_else_is_blamed(lab, user, client):
    lab.write("package.json", '{"name": "app", "version": "1.0.0"}')
    lab.write(".npmrc", "registry=https://denied.example.test/")
    run = user.attempt(f"! {command(user, client)} add greeting 2>&1",
                       args=["--read", user.tools / "npm/node_modules"])
    assert "host_not_allowed" in run.out and "[object Object]" not in run.out
    assert "--allow 'GET denied.example.test'" in run.err
    assert "could not be written" not in run.err and "client_tls" not in run.err
