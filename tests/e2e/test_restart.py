"""Stopping and replacing a gateway: no request is lost, and nobody is refused."""
import os
import signal
import socket
import ssl
import threading

import hpack
import pytest

from lab import audit, bounds, http2, origin
from lab.gateway import PORT, Gateway
from lab.process import eventually
from lab.server import WAIT_S
from test_store import said

HOST = "cdn.example.test"
ADMIN = "127.0.0.1:9464"


def start(lab, *args, **options):
    return Gateway(lab, address="127.0.0.1", args=["--admin", ADMIN, *args], **options)


def begin_stream(lab, gateway):
    """An answer of which half has come, and what lets the rest come."""
    go_on = threading.Event()
    lab.callback(go_on.set)

    @lab.origin.on("/stream")
    def _(request):
        request.send(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na")
        go_on.wait(WAIT_S)
        request.send(b"b")

    client = gateway.connect(f"{HOST}:80")[1]
    client.send(client.head("GET", "/stream"))
    assert client.response("HEAD").status == 200 and client.reader.read(1) == b"a"
    return client, go_on


def terminate(lab, gateway):
    gateway.process.popen.send_signal(signal.SIGTERM)
    eventually(lambda: lab.keymoat("probe", ADMIN).status)


def is_refused():
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", PORT))


def test_drain_serves_latecomers_and_outlasts_a_long_answer(lab):
    gateway = start(lab, wrapper=lab.clock.wrapper)
    stream, go_on = begin_stream(lab, gateway)
    idle = gateway.connect(f"{HOST}:80")[1]
    assert idle.get("/").status == 200
    terminate(lab, gateway)
    began = lab.clock.monotonic

    # A balancer has not heard yet.
    lab.clock.advance(bounds.DRAIN_LISTEN_MS // 1000 - 1)
    assert gateway.connect(f"{HOST}:80")[1].get("/").headers["connection"] == "close"
    lab.clock.advance(1)
    eventually(is_refused)

    lab.clock.advance(70)
    assert idle.get("/").headers["connection"] == "close"
    go_on.set()
    assert stream.reader.read(1) == b"b"

    # That answer did not say "close", so its client may well go straight on.
    assert stream.get("/").status == 200
    eventually(lambda: lab.clock.advance(bounds.DRAIN_QUIET_MS // 1000)
               or gateway.process.popen.poll() is not None)
    assert lab.clock.monotonic - began < bounds.DRAIN_MS // 1000
    assert [r.get("cut") for r in gateway.conclude().records("result")] == [None] * 5


def test_drain_has_the_length_given_and_closes_idle_connections_halfway(lab):
    gateway = start(lab, "--drain", "1m", wrapper=lab.clock.wrapper)
    stream, _ = begin_stream(lab, gateway)
    idle = gateway.connect(f"{HOST}:80")[1]
    assert idle.get("/").status == 200
    terminate(lab, gateway)
    lab.clock.advance(31)
    assert idle.rest() == b"" and lab.keymoat("probe", ADMIN, "/healthz").status == 0
    lab.clock.advance(29)
    assert stream.rest() == b""
    assert [r.get("cut") for r in gateway.conclude().records("result")] == [None, "shutdown"]


@pytest.mark.parametrize("is_late", [False, True])
def test_http2_goes_away_after_its_answers_and_warns_only_late(lab, is_late):
    gateway = start(lab, wrapper=lab.clock.wrapper)
    _, go_on = begin_stream(lab, gateway)
    trust = ssl.create_default_context(cafile=gateway.ca_file)
    trust.set_alpn_protocols(["h2"])
    terminate(lab, gateway)
    sock = lab.enter_context(trust.wrap_socket(gateway.connect(f"{HOST}:443")[1].sock,
                                               server_hostname=HOST))
    encoder, reader, seen = hpack.Encoder(), sock.makefile("rb"), []

    def request(stream, method):
        head = {":method": method, ":scheme": "https", ":authority": HOST, ":path": "/"}
        return http2.frame(http2.HEADERS, stream, encoder.encode(head),
                           http2.END_HEADERS | (method == "GET"))

    sock.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2.frame(4, 0, b"") + request(1, "POST"))
    eventually(lambda: len(gateway.records("request")) == 2)
    if is_late:
        lab.clock.advance(bounds.DRAIN_MS // 2000 + 1)
    sock.sendall(request(3, "GET") + request(5, "GET") + http2.frame(http2.DATA, 1, b"x", 1))
    while header := reader.read(9):
        payload = reader.read(int.from_bytes(header[:3]))
        if header[3] == http2.GOAWAY:
            seen.append(int.from_bytes(payload[:4]))
        elif header[3] == http2.DATA and header[4] & 1:
            seen.append("answer")
    assert seen == [2 ** 31 - 1] * is_late + ["answer"] * 3 + [5]
    go_on.set()
    gateway.stop()


def test_idle_connections_do_not_delay_a_stop_and_a_tunnel_does_until_a_second_signal(lab):
    lab.dns.answers["db.example.test"] = ["192.0.2.30"]
    lab.enter_context(origin.listen("192.0.2.30", 5432))
    gateway = start(lab, "--allow", "tcp://db.example.test:5432", "--allow", f"http://{HOST}")
    assert gateway.connect(f"{HOST}:80")[1].get("/").status == 200
    gateway.process.popen.send_signal(signal.SIGTERM)
    assert "cut," not in gateway.conclude().err

    gateway.start()
    gateway.connect("db.example.test:5432")[1].send(b"hello")
    eventually(lambda: gateway.records("connect"))
    terminate(lab, gateway)
    eventually(lambda: "waiting" in said(gateway))
    gateway.process.popen.send_signal(signal.SIGTERM)
    assert "1 cut," in gateway.conclude().err


def test_connections_in_the_backlog_are_served(lab):
    gateway = start(lab)
    assert lab.keymoat("probe", ADMIN).status == 0
    os.killpg(gateway.process.pid, signal.SIGSTOP)
    clients = [gateway.open() for _ in range(200)]
    for client in clients:
        client.host = HOST
        client.send(client.head("GET", f"http://{HOST}/"))
    gateway.process.popen.send_signal(signal.SIGTERM)
    os.killpg(gateway.process.pid, signal.SIGCONT)
    assert {client.response().status for client in clients} == {200}
    gateway.conclude()


def test_restarts_under_load_refuse_nobody(lab):
    gateway = start(lab)
    stream, go_on = begin_stream(lab, gateway)
    stop = lab.folder("flags") / "stop"
    loads = [lab.spawn("sh", "-c", f"""
        until [ -e {stop} ]; do
            curl -sS {option} --cacert {gateway.ca_file} -x {gateway.url} \
                -w '%{{http_code}}\\n' -o /dev/null -d x 'https://{HOST}/[1-5]' || exit
        done""") for option in ("--http1.1", "--http2")]
    old = []
    for _ in range(2):
        served = len(lab.origin.requests)
        eventually(lambda: len(lab.origin.requests) > served + 10)
        old.append(gateway.process)
        gateway.start()
        eventually(lambda: gateway.records("request"))
    assert old[1].wait().status == 0 and "has taken over" in old[1].wait().err
    assert lab.keymoat("probe", ADMIN).status == 0
    stop.touch()
    for load in loads:
        result = load.wait()
        assert (result.status, set(result.out.split())) == (0, {"200"}), result.err
    go_on.set()
    assert stream.reader.read(1) == b"b" and old[0].wait().status == 0
    gateway.stop()
    for log in gateway.log.parent.glob("audit.jsonl.*"):
        audit.verify(log, gateway.state / "audit.pub")


def test_only_the_same_gateway_takes_over_unasked(lab):
    gateway = start(lab)
    first = gateway.process
    other = lab.spawn(*gateway.command, "--allow", "other.test", env=gateway.env).wait()
    assert other.status == 1 and "--take-over replaces it" in other.err
    command = [lab.folder("elsewhere") if word == gateway.state else word
               for word in gateway.command]
    other = lab.spawn(*command, "--take-over", env=gateway.env).wait()
    assert other.status == 1 and "already in use" in other.err

    # This one gets the port, and then fails.
    with socket.create_server(("127.0.0.1", 9465)):
        command = ["127.0.0.1:9465" if word == ADMIN else word for word in gateway.command]
        other = lab.spawn(*command, "--take-over", env=gateway.env).wait()
    assert other.status == 1 and "taking over" in other.err
    assert lab.keymoat("probe", ADMIN).status == 0 and gateway.curl(f"http://{HOST}/").out == "ok\n"

    gateway.start("--allow", "other.test", "--take-over")
    assert first.wait().status == 0 and gateway.curl(f"http://{HOST}/").out == "ok\n"
    gateway.stop()


def test_draining_gateway_gives_way_to_any_other(lab):
    gateway = start(lab)
    stream, go_on = begin_stream(lab, gateway)
    first = gateway.process
    terminate(lab, gateway)
    gateway.start("--allow", "other.test")
    eventually(lambda: lab.keymoat("probe", ADMIN).status == 0)
    go_on.set()
    assert stream.reader.read(1) == b"b" and first.wait().status == 0
    assert gateway.curl(f"http://{HOST}/").out == "ok\n"
    gateway.stop()


@pytest.mark.parametrize("args, message", [
    (["--listen", "127.0.0.1:1", "--drain", "soon"], "--drain: expected a time"),
    (["--admin", ADMIN, "--take-over"], "--take-over needs --listen")])
def test_bad_options(lab, args, message):
    result = lab.keymoat("serve", *args)
    assert result.status == 2 and message in result.err
