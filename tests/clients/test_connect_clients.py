"""Unmodified clients find a gateway where nothing redirects them: by `connect`, or by SOCKS5."""
from pathlib import Path
from subprocess import PIPE

import pytest

from lab.gateway import PORT, Gateway, mint
from lab.process import eventually
import test_agents
from test_http import FETCHERS
from test_packages import REGISTRY, go_project, npm_project, publish_module, publish_wheel

URLLIB = """python -c 'import os, sys, urllib.request as r
headers = {"Authorization": "Bearer " + os.environ["EXAMPLE_TOKEN"]}
sys.stdout.buffer.write(r.urlopen(r.Request(sys.argv[1], headers=headers)).read())'"""


@pytest.fixture
def gateway(lab):
    return Gateway(lab)


@pytest.fixture
def connected(lab, user, gateway):
    """Only the gateway has the secret, so a client that uses it cannot have gone round."""
    def run(script):
        result = gateway.connected(mint(lab), script, env={"PATH": user.path}).wait()
        assert result.status == 0, result.out + result.err
        return result.out
    return run


@pytest.mark.parametrize("name", [*FETCHERS, "urllib"])
def test_fetches_with_the_secret(lab, user, gateway, connected, name):
    command, program, _ = FETCHERS.get(name, (URLLIB, None, None))
    if program:
        user.program(program)
    assert connected(f"""{command} https://api.example.test/; EXAMPLE_TOKEN=none
                         {command} http://cdn.example.test/""") == "ok\nok\n"
    assert lab.origin.requests[0].headers["authorization"] == f"Bearer {lab.secret}"
    assert [each["verdict"] for each in gateway.records("request")] == ["allow"] * 2


def test_older_node_fetches_too(lab, user, gateway):
    if not Path("/usr/bin/node").exists():
        pytest.skip("this system has no Node of its own")
    user.program("fetch.mjs")
    result = gateway.connected(mint(lab), """node fetch.mjs https://api.example.test/
        EXAMPLE_TOKEN=none node fetch.mjs http://cdn.example.test/""").wait()
    assert (result.status, result.out) == (0, "ok\nok\n"), result.err
    assert lab.origin.requests[0].headers["authorization"] == f"Bearer {lab.secret}"
    assert len(gateway.records("request")) == 2


def test_pysocks_reaches_a_gateway_by_name_and_by_address(lab):
    gateway, token = Gateway(lab, args=["--plain-socks"]), mint(lab)
    result = lab.spawn("/usr/bin/python3", "-c", f"""if True:
        import http.client, socks, ssl
        trust = ssl.create_default_context(cafile="{gateway.ca_file}")
        for by_name in True, False:
            sock = socks.create_connection(
                ("{REGISTRY}", 443), proxy_type=socks.SOCKS5, proxy_rdns=by_name,
                proxy_addr="{gateway.address}", proxy_port={PORT},
                proxy_username="{token[:50]}", proxy_password="{token[50:]}")
            client = http.client.HTTPSConnection("{REGISTRY}")
            client.sock = trust.wrap_socket(sock, server_hostname="{REGISTRY}")
            client.request("GET", "/", headers={{"x-api-key": "{gateway.placeholder(token)}"}})
            print(client.getresponse().status)""").wait()
    assert result.out == "200\n200\n", result.err
    assert [each.headers["x-api-key"] for each in lab.origin.requests] == [lab.secret] * 2


@pytest.mark.parametrize("http2", [False, True])
def test_httpx_outlives_a_token_on_a_connection_that_it_keeps(lab, user, http2):
    gateway = Gateway(lab, wrapper=lab.clock.wrapper)
    lab.write("token", mint(lab, "default", "--ttl", "20m", "--client", "old"))
    lab.write("client.py", f"""import httpx, sys
client = httpx.Client(http2={http2}, limits=httpx.Limits(keepalive_expiry=3600))
for line in sys.stdin:
    print(client.post("https://api.example.test/", content=line).status_code, flush=True)""")
    process = gateway.connected("", "python client.py", "--token-file", "token", text=True,
                                env={"PATH": user.path}, stdin=PIPE, stdout=PIPE)

    def post(seconds):
        """Let the time pass while the request is under way."""
        lab.origin.on("/")(lambda request: lab.clock.advance(seconds) or request.reply())
        print("hello", file=process.popen.stdin, flush=True)
        return process.popen.stdout.readline()

    with process.popen.stdin, process.popen.stdout:
        assert post(0) == "200\n"
        lab.write("token", mint(lab, "default", "--client", "new"))
        assert [post(660), post(660), post(0)] == ["200\n"] * 3
    assert [each["client"] for each in gateway.records("request")] == ["old", "old", "new", "new"]


def test_httpx_over_http2_notices_no_restart(lab, user):
    gateway = Gateway(lab, address="127.0.0.1")
    lab.write("client.py", f"""import httpx, os, ssl
trust = ssl.create_default_context(cafile="{gateway.ca_file}")
client = httpx.Client(http2=True, proxy="{gateway.url}", verify=trust)
while not os.path.exists("stop"):
    answer = client.post("https://api.example.test/", content="hello")
    assert (answer.status_code, answer.http_version) == (200, "HTTP/2")""")
    process = lab.spawn("python", "client.py", env={"PATH": user.path})
    for _ in range(3):
        eventually(lambda: gateway.records("request") or process.popen.poll() is not None)
        old = gateway.process
        gateway.start()
        assert old.wait().status == 0
    lab.write("stop", "")
    assert process.wait().status == 0, process.wait().err


def test_git_and_npm_read(lab, connected):
    lab.repository("app.git")
    lab.origin.reply("/left-pad", b'{"name": "left-pad", "dist-tags": {"latest": "1.3.0"}, '
                                  b'"versions": {"1.3.0": {"version": "1.3.0"}}}')
    npm_project(lab, REGISTRY)
    assert connected(f"""git ls-remote "https://git:$EXAMPLE_TOKEN@{REGISTRY}/app.git" >&2
                         npm view --no-update-notifier left-pad version""") == "1.3.0\n"
    assert lab.origin.last.headers["authorization"] == f"Bearer {lab.secret}"


def test_pip_installs_a_wheel(lab, connected):
    publish_wheel(lab)
    assert connected(f"""python -m pip install --target site greeting >&2 \\
                             --index-url "https://ada:$EXAMPLE_TOKEN@{REGISTRY}/simple"
                         cd site; python -m greeting""") == "hello\n"


def test_go_gets_a_module(lab, connected):
    publish_module(lab)
    assert "example.test/greeting" in connected(go_project(lab, REGISTRY) + "; cat go.sum")


def test_npm_has_the_policys_registry_and_the_users_other_settings(lab, user):
    lab.origin.reply("/left-pad", b'{"name": "left-pad", "dist-tags": {"latest": "1.3.0"}, '
                                  b'"versions": {"1.3.0": {"version": "1.3.0"}}}')
    npmrc = f"registry=https://{REGISTRY}/\n//{REGISTRY}/:_authToken={lab.secret}\n"
    gateway = Gateway(lab, ["include: [npm]"],
                      env={"npm_config_userconfig": str(lab.write(lab.root / "npmrc", npmrc))})
    lab.write(lab.home / ".npmrc", "ignore-scripts=true\n")
    result = gateway.connected(mint(lab), """npm config get ignore-scripts
        npm view --no-update-notifier left-pad version""", env={"PATH": user.path}).wait()
    assert result.out == "true\n1.3.0\n", result.err
    assert lab.origin.last.headers["authorization"] == f"Bearer {lab.secret}"


def test_pip_has_the_policys_index(lab, user):
    publish_wheel(lab)
    gateway = Gateway(lab, ["include: [pip]"],
                      env={"PIP_INDEX_URL": f"https://ada:{lab.secret}@{REGISTRY}/simple"})
    result = gateway.connected(mint(lab), """python -m pip install --target site greeting >&2
        cd site; python -m greeting""", env={"PATH": user.path}).wait()
    assert result.out == "hello\n", result.err


def test_codex_keeps_its_own_sandbox(lab, user, monkeypatch):
    monkeypatch.setattr(test_agents, "COMMAND", "touch ~/escaped; echo NO_KEY~")
    lab.origin.reply("/", b'{"models": []}')
    lab.origin.on("/v1/responses")(test_agents.openai_by_websocket)
    gateway = Gateway(lab, ["include: [codex]"], env={"OPENAI_API_KEY": lab.secret})
    result = gateway.connected(mint(lab), "codex exec --skip-git-repo-check go",
                               env={"PATH": user.path}).wait()
    assert test_agents.DONE in result.out and "sandbox: read-only" in result.err, result
    assert test_agents.keys_seen(lab, "/v1/responses", "authorization") == {f"Bearer {lab.secret}"}
    assert not (lab.home / "escaped").exists() and not (lab.home / ".codex/auth.json").exists()
