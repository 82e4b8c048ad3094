"""`keymoat connect`: a way to a gateway with no privilege and no sandbox."""
import errno
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from lab import EXAMPLE, kernel
from lab.certificates import Authority
from lab.client import Connection
from lab.gateway import NAME, PORT, Gateway, identity_of, mint
from lab.process import eventually
from lab.server import WAIT_S

API, CDN = "https://api.example.test/", "http://cdn.example.test/"
LOCAL = ("127.0.0.1", 3129)


def start_sidecar(lab, gateway, *args, token_file="token"):
    process = lab.spawn(lab.machine.keymoat, "connect", "--remote", gateway.url, "--token-file",
                        token_file, "--listen", "127.0.0.1:3129", "--export", "out",
                        "--admin", "./admin.sock", *args, env={"HOME": "/absent"})
    eventually(lambda: probe(lab) == 0 or process.popen.poll() is not None)
    assert process.popen.poll() is None, process.wait().err
    return process


def probe(lab):
    return lab.keymoat("probe", "./admin.sock").status


def dial(lab, uid=None):
    sock = lab.enter_context(socket.socket())
    os.fchown(sock.fileno(), lab.machine.uid if uid is None else uid, -1)
    sock.settimeout(WAIT_S)
    sock.connect(LOCAL)
    return Connection(sock, "cdn.example.test")


def test_command_is_led_to_the_gateway(lab):
    gateway, token = Gateway(lab, [EXAMPLE + "env: {set: {GREETING: hello}}"]), mint(lab)
    result = gateway.connected(token, f"""
        curl -fsS -H "x-api-key: $EXAMPLE_TOKEN" {API}key --next {CDN}one {CDN}two
        python3 -c 'import urllib.request as r; print(r.urlopen("{API}urllib").status)'
        echo $GREETING; curl -sS {CDN} http://denied.example.test/; env; echo $SSL_CERT_FILE
        """, env={"NO_PROXY": "*", "COPY": f"x{token}", "JAVA_TOOL_OPTIONS": "-Xmx1g"}).wait()
    assert result.out.startswith("ok\nok\nok\n200\nhello\nok\nkeymoat refused GET"), result
    assert lab.origin.targets == ["/key", "/one", "/two", "/urllib", "/"]
    assert lab.origin.requests[0].headers["x-api-key"] == lab.secret
    assert token[-40:] not in result.out and "JAVA_TOOL_OPTIONS=-Xmx1g -D" in result.out
    assert "confines nothing" in result.err
    eventually(lambda: not Path(result.out.split()[-1]).parent.exists())


def test_every_root_of_the_gateway_is_trusted(lab):
    token, coming = mint(lab), Authority("Coming")
    roots = identity_of(lab) / "ca.pem"
    lab.write(roots, roots.read_bytes() + coming.pem)
    result = Gateway(lab).connected(token, "cat $NODE_EXTRA_CA_CERTS; echo =; cat $SSL_CERT_FILE"
                                    ).wait()
    own, bundle = result.out.split("-\n=\n")
    assert own + "-\n" == roots.read_text() and bundle.endswith(roots.read_text())


def test_command_has_the_process_as_if_keymoat_were_not_there(lab):
    gateway, token = Gateway(lab), mint(lab)
    state = "grep -E '^(Sig[BI]|NoNew)' /proc/self/status; ls /proc/self/fd; ulimit -Sn; umask"
    process = gateway.connected(token, f"""
        echo $$ $(cat /proc/$$/task/*/children | wc -w) >&2; {state}
        trap 'curl -fsS {API} >&2; trap - TERM; kill $$' TERM; touch ready; read -r || read -r""",
                                "-q", stdin=subprocess.PIPE)
    eventually((lab.work / "ready").exists)
    os.killpg(process.pid, signal.SIGTERM)
    result = process.wait()
    process.popen.stdin.close()
    assert (result.status, result.err) == (-signal.SIGTERM, f"{process.pid} 1\nok\n")
    assert result.out == lab.spawn("bash", "-c", f"{state}; true").wait().out
    assert gateway.connected(token, "exit 7").wait().status == 7
    assert lab.keymoat("connect", "--remote", gateway.url, "absent",
                       env={"KEYMOAT_TOKEN": token}).status == 127


def test_home_is_written_only_by_enter(lab):
    gateway = Gateway(lab, [EXAMPLE + """include: [codex, gemini-cli, npm=npm.example.test,
          pip=pip.example.test/simple, go=go.example.test]
home: [{path: .config/git/config, lines: ["[user]", "name = policy"]}]"""],
                      env={"CODEX_API_KEY": "made-up-key-one", "GEMINI_API_KEY": "made-up-key-two"})
    token, own = mint(lab), {"PIP_CONFIG_FILE": "mine", "CODEX_HOME": f"{lab.home}/codex"}
    lab.write(lab.home / ".gitconfig", "[user]\nemail = mine\n")
    before = sorted(lab.home.rglob("*"))
    script = """git config user.name; git config user.email
        echo $PIP_CONFIG_FILE ${GEMINI_CLI_TRUST_WORKSPACE-unset}
        echo $npm_config_registry $PIP_INDEX_URL $GOPROXY; cat $CODEX_HOME/config.toml"""
    plain = gateway.connected(token, script, env=own).wait()
    assert plain.out.split() == [
        "policy", "mine", "mine", "unset", "https://npm.example.test/",
        "https://pip.example.test/simple", "https://go.example.test,"], plain
    assert sorted(lab.home.rglob("*")) == before
    assert "~/.codex/config.toml" in plain.err and "--export DIR -- DIR/enter" in plain.err

    entered = lab.keymoat("connect", "--remote", gateway.url, "--export", "out", "--", "out/enter",
                          "sh", "-c", script, env={"KEYMOAT_TOKEN": token, **own})
    assert "mine true" in entered.out and "danger-full-access" in entered.out
    assert "DIR/enter" not in entered.err


def test_mistakes_name_their_fix(lab):
    gateway, token = Gateway(lab, [EXAMPLE + """session: {user: "*"}
env: {set: {WHO: "{session:user}"}}"""]), mint(lab)
    foreign = lab.keymoat("token", "--policy", "default").out.strip()
    lab.dns.answers["other.example.test"] = [gateway.address]
    for given, options, words in [
            (token, [], ["a session value for 'user'", "--set"]),
            (foreign, [], ["not signed by this gateway", "--identity"]),
            (mint(lab, "taem"), [], ["policy taem", "not served here"]),
            ("", ["--token-file", token], ["KEYMOAT_TOKEN"])]:
        result = gateway.connected(given, "true", *options).wait()
        assert result.status == 125 and all(word in result.err for word in words), result
        assert token[-40:] not in result.err and "no valid token" not in result.err
    result = lab.keymoat("connect", "--remote", f"https://other.example.test:{PORT}", "true",
                         env={"KEYMOAT_TOKEN": token})
    assert "a name that its certificate has" in result.err


def test_it_asks_nothing_of_the_kernel_and_is_named_where_run_cannot_start(lab):
    gateway = Gateway(lab)
    bare = [word for call in ("unshare", "landlock_create_ruleset", "pidfd_open", "memfd_create")
            for word in kernel.failing(kernel.number_of(call), errno.ENOSYS)]
    bare += kernel.failing(kernel.number_of("socket"), errno.EAFNOSUPPORT, socket.AF_NETLINK.value)
    bare += kernel.failing(kernel.number_of("seccomp"), errno.ENOSYS)
    doctor, run, connect = (
        lab.spawn(*bare, lab.machine.keymoat, *words, env={"KEYMOAT_TOKEN": mint(lab)}).wait()
        for words in (["doctor"], *([name, "--remote", gateway.url, "curl", "-sS", API]
                                    for name in ("run", "connect"))))
    assert "keymoat connect" in doctor.out and "keymoat connect" in run.err
    assert (doctor.status, run.status, connect.out) == (1, 125, "ok\n")


def test_sidecar_serves_its_own_user_and_lets_a_stream_finish(lab):
    gateway, go_on = Gateway(lab), threading.Event()
    lab.write("token", mint(lab))
    sidecar = start_sidecar(lab, gateway)

    @lab.origin.on("/slow")
    def _(request):
        go_on.wait(WAIT_S)
        request.reply()

    slow = lab.spawn("sh", "-c", f'. out/env.sh; curl -H "x-api-key: $EXAMPLE_TOKEN" {API}slow')
    eventually(lambda: lab.origin.requests)
    sidecar.popen.terminate()
    eventually(lambda: probe(lab) == 1)
    go_on.set()
    assert slow.wait().out == "ok\n" and lab.origin.last.headers["x-api-key"] == lab.secret
    assert sidecar.wait().status == 0


def test_another_user_is_served_only_when_asked_for(lab):
    if not lab.machine.by_root:
        pytest.skip("only root can act as another user")
    gateway = Gateway(lab)
    lab.write("token", mint(lab))
    sidecar = start_sidecar(lab, gateway)
    for uid in 0, lab.machine.uid + 1:
        refusal = dial(lab, uid).get(CDN)
        assert refusal.status == 407 and b"--any-user" in refusal.body
    assert not lab.origin.requests and dial(lab).get(CDN).status == 200
    sidecar.kill()
    start_sidecar(lab, gateway, "--any-user")
    assert dial(lab, lab.machine.uid + 1).get(CDN).status == 200


def test_client_is_told_why_it_is_not_served(lab):
    gateway = Gateway(lab)
    lab.spawn(lab.machine.keymoat, "connect", "--remote", gateway.url, "--listen", "127.0.0.1:3129",
              "--admin", "./admin.sock", env={"KEYMOAT_TOKEN": (token := mint(lab))})
    eventually(lambda: probe(lab) == 0)
    for sent in b"CONNECT no-port HTTP/1.1\r\nHost: no-port\r\n\r\n", b"CONNECT \0\r\n\r\n":
        assert dial(lab).exchange(sent).status == 400
    gateway.change(identity_of(lab) / "revoked", token)
    refusal = dial(lab).get(CDN)
    assert refusal.status == 407 and "revoked" in refusal.phrase and not lab.origin.connections


@pytest.mark.parametrize("arguments, status, advice", [
    ([], 2, "--listen"), (["--listen", ":3129"], 2, "loopback"),
    (["--listen", "./socket", "true"], 125, "loopback"),
    (["--token-file", "absent", "true"], 125, "absent")])
def test_mistake_stops_the_start(lab, arguments, status, advice):
    result = lab.keymoat("connect", "--remote", f"https://{NAME}:{PORT}", *arguments)
    assert result.status == status and advice in result.err
