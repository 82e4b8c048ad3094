"""`run --remote` and `gate --remote`: a workload here, and the policy and secrets on a gateway."""
import os
import signal
import socket
import threading

import pytest

from lab import EXAMPLE, origin, parent
from lab.certificates import Authority
from lab.gateway import NAME, PORT, Gateway, basic, identity_of, mint
from lab.pod import Pod, Sidecar
from lab.process import children_of, eventually
from lab.server import WAIT_S

API = "https://api.example.test/"
DATABASE, REPLICAS = "192.0.2.30", ["192.0.2.51", "192.0.2.52"]
POLICY = EXAMPLE + """
  raw:
    hosts: ["tcp://db.example.test:5432", "tls://pinned.example.test"]
    allow: all
env: {set: {GREETING: hello there, OWN: theirs}}
home: [{path: .config/tool/key, lines: ["key={placeholder:EXAMPLE_TOKEN}"]}]
"""


def run(lab, script, *args, **env):
    return lab.run(script, policy=None, args=args, env=env)


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_workload_is_served_as_if_the_policy_were_here(lab, version):
    gateway = Gateway(lab, [POLICY])
    body = os.urandom(5 << 20)
    lab.origin.reply("/big", body)
    lab.write("up", body)
    result = run(lab, f"""
        curl -fsS {version} -H "x-api-key: $EXAMPLE_TOKEN" --data-binary @up {API}big | cmp - up
        curl -fsS http://cdn.example.test/ https://pinned.example.test/
        echo $GREETING $OWN; grep -c "^key=$EXAMPLE_TOKEN$" ~/.config/tool/key
        curl -sS https://denied.example.test/""", "--remote", gateway.url, "--env", "OWN=mine",
                 KEYMOAT_TOKEN=mint(lab, "default", "--client", "box"))
    assert result.out.startswith("ok\nok\nhello there mine\n1\nkeymoat refused GET denied"), result
    assert lab.origin.requests[0].headers["x-api-key"] == lab.secret
    assert lab.origin.requests[0].body == body
    assert [(each["client"], each["verdict"]) for each in gateway.stop().records("request")] == [
        ("box", "allow"), ("box", "allow"), ("box", "deny")]
    assert lab.origin.targets == ["/big", "/", "/"]


def test_raw_stream_keeps_its_address_and_its_half_close(lab):
    lab.dns.answers["db.example.test"] = [DATABASE]
    listener = lab.enter_context(origin.listen(DATABASE, 5432))
    listener.settimeout(WAIT_S)
    box = Gateway(lab, [POLICY]).sandbox(mint(lab))
    client = box.dial(lab.start(policy=POLICY).resolve("db.example.test"), 5432)
    with listener.accept()[0] as server:
        client.sendall(b"question")
        client.shutdown(socket.SHUT_WR)
        assert server.makefile("rb").read() == b"question"
        server.sendall(b"answer")
    assert client.makefile("rb").read() == b"answer"


def test_address_dialled_is_not_trusted(lab):
    box = Gateway(lab).sandbox(mint(lab))
    assert box.connect(API, address="192.0.2.99").get("/").status == 200
    assert lab.origin.last.address != "192.0.2.99"
    assert box.get(f"http://{origin.ADDRESS}/direct").denied == (403, "host_not_allowed")
    assert lab.origin.targets == ["/"]


@pytest.mark.parametrize("in_file", [False, True])
def test_workload_cannot_find_the_token(lab, in_file):
    gateway, token = Gateway(lab), mint(lab)
    if in_file:
        lab.write("token", f"\ufeff{token}\r\n")
    result = run(lab, f"curl -fsS {API}; cat token /proc/*/environ /proc/*/cmdline || true",
                 "--remote", gateway.url, "--env-passthrough",
                 *(["--token-file", "token"] if in_file else []),
                 COPY=f"https://x:{token}@host", **({} if in_file else {"KEYMOAT_TOKEN": token}))
    assert result.out.startswith("ok\n") and "EXAMPLE_TOKEN=placeholder-" in result.out
    assert token[-64:] not in result.out + result.err + result.log.read_text()


def test_briefing_has_no_secret_even_if_the_policy_spells_it(lab):
    gateway = Gateway(lab, [EXAMPLE + f"env: {{set: {{COPY: {lab.secret}}}}}"])
    for page in "/briefing", "/env":
        body = gateway.open().get(page, basic(mint(lab))).body
        assert b"EXAMPLE_TOKEN" in body and lab.secret.encode() not in body


def test_gateway_on_loopback_needs_no_token(lab):
    assert Gateway(lab, address="127.0.0.1").sandbox("").get(API).status == 200


def test_gateway_is_reached_through_a_parent_proxy(lab):
    gateway, proxy = Gateway(lab), lab.enter_context(parent.Parent())
    box = gateway.sandbox(mint(lab), upstream={"proxy": f"http://{parent.ADDRESS}:{parent.PORT}"})
    assert box.get(API).status == 200
    assert proxy.targets == [f"{gateway.address}:{PORT}"] * 2


def serving_and_spare(replicas):
    return sorted(replicas, key=lambda replica: -len(replica.records("request")))


@pytest.mark.parametrize("by_name", [True, False], ids=["one-name", "two-urls"])
def test_dead_replica_is_ridden_out(lab, by_name):
    lab.dns.answers[NAME] = REPLICAS
    replicas = [Gateway(lab, address=address) for address in REPLICAS]
    if not by_name:
        replicas[0].url = f"https://{REPLICAS[0]}:{PORT}"
    more = [] if by_name else ["--remote", f"https://{REPLICAS[1]}:{PORT}"]
    box = replicas[0].sandbox(mint(lab), *more)
    assert box.get(API).status == 200

    serving, spare = serving_and_spare(replicas)
    serving.process.kill()
    assert box.get(API, {"x-api-key": box.placeholder}).status == 200
    assert lab.origin.last.headers["x-api-key"] == lab.secret
    assert len(spare.records("request")) == 1

    revived = Gateway(lab, address=serving.address)
    assert box.get(API).status == 200 and len(spare.records("request")) == 2

    if not by_name:  # The rest takes REMOTE_PATIENCE_MS.
        return
    spare.process.kill()
    revived.process.kill()
    with pytest.raises(OSError):
        box.get(API)
    assert "no gateway answered" in box.stop().err and len(lab.origin.requests) == 3


def test_replica_that_accepts_and_hangs_is_ridden_out(lab):
    lab.dns.answers[NAME] = REPLICAS
    replicas = [Gateway(lab, address=address) for address in REPLICAS]
    box = replicas[0].sandbox(mint(lab))
    assert box.get(API).status == 200
    serving, spare = serving_and_spare(replicas)
    os.killpg(serving.process.pid, signal.SIGSTOP)
    assert [box.get(API).status for _ in "12"] == [200, 200]
    assert len(spare.records("request")) == 2


def test_draining_replica_finishes_its_work_and_takes_no_more(lab):
    gateway, go_on = Gateway(lab), threading.Event()

    @lab.origin.on("/slow")
    def _(request):
        go_on.wait(WAIT_S)
        request.reply()

    def is_refused():
        with socket.socket() as sock:
            return sock.connect_ex((gateway.address, PORT))

    connection = gateway.sandbox(mint(lab)).connect(API)
    connection.send(connection.head("GET", "/slow"))
    eventually(lambda: lab.origin.requests)
    gateway.process.popen.terminate()
    eventually(is_refused)
    go_on.set()
    assert connection.response().body == b"ok\n"
    assert gateway.process.wait().status == 0


def test_revoked_token_cuts_the_workload_off_and_says_so(lab):
    gateway = Gateway(lab)
    box = gateway.sandbox(token := mint(lab))
    gateway.change(identity_of(lab) / "revoked", token)
    with pytest.raises(OSError):
        box.get(API)
    assert b"revoked" in box.read(box.env["KEYMOAT_DENIALS"])
    assert lab.origin.connections == 0


def test_token_is_sent_only_to_a_gateway_that_is_trusted(lab):
    gateway, private = Gateway(lab), Authority("Private")
    gateway.change(gateway.certificate, private.issue(NAME).pem)
    result = run(lab, "echo ran", "--remote", gateway.url, KEYMOAT_TOKEN="~".join(
        [*mint(lab).split("~")[:-1], "A" * 43]))
    assert (result.status, result.out) == (125, "") and "--remote-ca" in result.err
    assert gateway.sandbox(mint(lab), "--remote-ca", lab.write("ca.pem", private.pem)).get(
        API).status == 200
    assert not gateway.records("connect")


@pytest.mark.parametrize("arguments, policy, advice", [
    ([f"https://{NAME}:{PORT}"], None, "it wants a token"),
    ([f"https://{NAME}:{PORT}"], "absent", "a policy that is not served here"),
    ([f"https://{NAME}:1"], "default", "Connection refused"),
    (["https://api.example.test"], None, "does not answer as"),
    ([f"http://{NAME}:{PORT}"], "default", "starts with https://"),
    ([f"https://x:password@{NAME}:{PORT}"], None, "not in the URL"),
    ([NAME], None, "takes a URL"),
    ([f"https://{NAME}:{PORT}", "--token-file", "absent"], "default", "absent"),
    ([f"https://{NAME}:{PORT}", "--token-file", "/etc/resolv.conf"], None, "a whole token"),
    ([f"https://{NAME}:{PORT}", "--secret", "KEY@a.test"], "default", "move this there"),
])
def test_mistake_stops_the_start(lab, arguments, policy, advice):
    Gateway(lab)
    result = run(lab, "echo ran", "--remote", *arguments,
                 **({"KEYMOAT_TOKEN": mint(lab, policy)} if policy else {}))
    assert (result.status, result.out) == (125, "") and advice in result.err
    assert "password" not in result.err


def start_gate(lab, pod, gateway):
    log = lab.logs / f"{next(lab.serial)}.jsonl"
    process = pod.keymoat("gate", "--remote", gateway.url, "--token-file", "token",
                          "--export", pod.identity, "--admin", "./admin.sock", "--audit", log)
    pod.sidecars.append(gate := Sidecar(lab, process, "./admin.sock", log))
    eventually(lambda: pod.probe().status == 0 or process.popen.poll() is not None)
    assert children_of(process.pid), process.wait().err
    return gate


def test_gate_brings_a_whole_namespace_to_the_gateway(lab):
    gateway, pod = Gateway(lab), Pod(lab)
    lab.write("token", mint(lab))
    for _ in "first", "restarted":
        gate = start_gate(lab, pod, gateway)
        result = pod.box.sh(f'. {pod.identity}/env.sh; curl -H "x-api-key: $EXAMPLE_TOKEN" {API}')
        assert result.out == "ok\n" and lab.origin.last.headers["x-api-key"] == lab.secret
        assert pod.box.get(f"http://{origin.ADDRESS}/").denied == (403, "host_not_allowed")
        gate.stop()
        with pytest.raises(OSError):
            pod.box.dial(origin.ADDRESS, 80)
    assert len(lab.origin.requests) == 2
    assert not any(b"PRIVATE" in file.read_bytes()
                   for file in pod.identity.rglob("*") if file.is_file())


@pytest.mark.parametrize("arguments, advice", [
    (["--remote", f"https://{NAME}"], "gate --remote needs the capability NET_ADMIN"),
    (["--remote", f"https://{NAME}", "--socket", "./s"], "not both"),
    (["--socket", "./s", "--export", "out"], "need --remote")])
def test_gate_explains_its_options(lab, arguments, advice):
    result = lab.keymoat("gate", *arguments)
    assert result.status == 2 and advice in result.err
