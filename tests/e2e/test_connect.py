"""`keymoat connect`: a way to a gateway with no privilege and no sandbox."""
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from lab import EXAMPLE
from lab.client import Connection
from lab.gateway import NAME, PORT, Gateway, mint
from lab.process import eventually
from lab.server import WAIT_S

API, CDN = "https://api.example.test/", "http://cdn.example.test/"
LOCAL = ("127.0.0.1", 3129)


def start_sidecar(lab, gateway, *args):
    process = lab.spawn(lab.machine.keymoat, "connect", "--remote", gateway.url, "--token-file",
                        "token", "--listen", "127.0.0.1:3129", "--export", "out",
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


@pytest.mark.parametrize("arguments, status, advice", [
    ([], 2, "--listen"), (["--listen", ":3129"], 2, "loopback"),
    (["--listen", "./socket", "true"], 125, "loopback"),
    (["--token-file", "absent", "true"], 125, "absent")])
def test_mistake_stops_the_start(lab, arguments, status, advice):
    result = lab.keymoat("connect", "--remote", f"https://{NAME}:{PORT}", *arguments)
    assert result.status == status and advice in result.err
