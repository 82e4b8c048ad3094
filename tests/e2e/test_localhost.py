"""The host's localhost, port by port."""
import errno
import json
import os
import signal
import socket

import pytest

from lab import origin
from lab.client import Connection
from lab.gateway import Gateway
from lab.process import eventually
from lab.server import WAIT_S

LOOPBACKS = ["127.0.0.1", "::1"]


def allow(*rules):
    return [word for rule in rules for word in ("--allow", rule)]


def serve(lab, address, port):
    server = lab.enter_context(origin.listen(address, port))
    server.settimeout(WAIT_S)
    return server


def greets(lab, server, client):
    """Whether `client` hears `server`, which speaks first."""
    lab.enter_context(server.accept()[0]).sendall(b"hello")
    return client.recv(5) == b"hello"


def bind_inside(box, address, port):
    sock = box.open_socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                           socket.SOCK_STREAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    sock.bind((address, port))
    sock.listen()
    return sock


@pytest.mark.ipv6
def test_every_spelling_reaches_a_server_on_either_family(lab):
    rules = ["tcp://localhost:6001", "tcp://127.0.0.1:6002", "tcp://[::1]:6003",
             "tcp://db.localhost:6004", "tcp://*.localhost:6005", "tcp://localhost:25"]
    ports = [int(rule.rpartition(":")[2]) for rule in rules]
    servers = [serve(lab, LOOPBACKS[port // 2 % 2], port) for port in ports]
    box = lab.start(args=allow(*rules))
    for port, server in zip(ports, servers):
        for name in "localhost", "db.localhost", *LOOPBACKS:
            assert greets(lab, server, box.dial(name, port))
    run = box.stop()
    assert {(record["port"], record["verdict"]) for record in run.records("connect")} == {
        (port, "allow") for port in ports}
    assert {record["upstream"] for record in run.records("result")} == set(LOOPBACKS)
    assert run.err == "" and lab.dns.heard == []


@pytest.mark.ipv6
def test_requests_are_judged_as_explain_says(lab):
    local = lab.enter_context(origin.Origin(lab.ca, "127.0.0.1"))
    policy = """
        services:
          app: {hosts: ["http://localhost:8080", "http://[::1]", "localhost:8443"], allow: GET /a}
          opaque: {hosts: ["tls://localhost"], allow: all}"""
    path = lab.write(lab.root / "local.yaml", policy)
    box = lab.start(policy=policy)
    for url, status in [("http://localhost:8080/a", 200), ("http://127.0.0.1:8080/a", 200),
                        ("http://[::1]:8080/a", 200), ("http://localhost/a", 200),
                        ("https://localhost:8443/a", 200), ("https://127.0.0.1:8443/a", 200),
                        ("http://127.0.0.1:8080/b", 403), ("http://app.localhost:8080/a", 403)]:
        assert box.get(url).status == status, url
        verdict = json.loads(lab.keymoat("explain", "--json", "-p", path, "GET", url).out)
        assert (verdict["verdict"], verdict["depends_on"]) == (
            "allow" if status == 200 else "deny", []), url
    lab.write("ca.pem", lab.ca.pem)
    assert box.sh("curl -sS --cacert ca.pem https://localhost/tunnelled").out == "ok\n"
    assert local.targets == ["/a"] * 6 + ["/tunnelled"]
    explained = lab.keymoat("explain", "-p", path, "GET", "localhost:8443/a")
    assert "the host's loopback" in explained.out


def test_other_ports_stay_inside_and_the_hosts_cannot_be_bound(lab):
    allowed, other = serve(lab, "127.0.0.1", 6001), serve(lab, "127.0.0.1", 6002)
    box = lab.start(args=allow("tcp://localhost:6001", "http://localhost:6003"))
    for address in "127.0.0.1", "0.0.0.0":
        with pytest.raises(OSError) as refusal:
            bind_inside(box, address, 6001)
        assert refusal.value.errno == errno.EADDRINUSE
    assert greets(lab, bind_inside(box, "127.0.0.1", 6002), box.dial("localhost", 6002))
    for host in "localhost:6002", "127.0.0.2:6003":
        assert Connection(box.dial("localhost", 6003), host).get("/").status in (403, 421)
    assert box.get("http://localhost:6003/").failed == (502, "upstream_connect")
    os.kill(box.worker, signal.SIGKILL)
    assert greets(lab, allowed, box.dial("localhost", 6001))
    other.setblocking(False)
    with pytest.raises(BlockingIOError):
        other.accept()
    err = box.stop().err
    assert "nothing on the host listens for http://localhost:6003" in err and ":6001" not in err


@pytest.mark.parametrize("address", ["127.0.0.1", pytest.param("::1", marks=pytest.mark.ipv6)])
def test_refused_connection_names_the_rule(lab, address):
    serve(lab, address, 6001)
    box = lab.start()
    for port in 6001, 6001, 6002:
        with pytest.raises(ConnectionRefusedError):
            box.dial(address, port)

    def denials():
        return box.read(box.env["KEYMOAT_DENIALS"]).decode()

    eventually(lambda: "--allow tcp://localhost:6002" in denials())
    first, second = (line.partition(" ")[2] for line in denials().splitlines())
    assert first.replace("6001", "6002") == second  # so it cannot tell where the host listens
    [notice] = box.stop().err.splitlines()
    assert "--allow tcp://localhost:6001" in notice


def test_live_run_is_offered_the_port_and_opens_it(lab):
    server = serve(lab, "127.0.0.1", 6001)
    box = lab.start(args=["--live"])

    def offered():
        return "tcp://localhost:6001" in lab.keymoat("approve", "--list").out

    with pytest.raises(ConnectionRefusedError):
        box.dial("localhost", 6001)
    eventually(offered)
    with bind_inside(box, "0.0.0.0", 6001):
        refused = lab.keymoat("allow", "tcp://localhost:6001")
        assert refused.status != 0 and "something in the sandbox has that port" in refused.err
    eventually(lambda: lab.keymoat("allow", "tcp://localhost:6001").status == 0)
    assert greets(lab, server, box.dial("localhost", 6001)) and not offered()
    os.kill(box.worker, signal.SIGKILL)
    assert greets(lab, server, box.dial("localhost", 6001))

    web = lab.enter_context(origin.Origin(lab.ca, "127.0.0.1"))
    with pytest.raises(ConnectionRefusedError):
        box.dial("localhost", 8080)
    eventually(lambda: "8080" in lab.keymoat("approve", "--list").out)
    assert lab.keymoat("approve", "--run", "--host").status == 0
    assert box.get("http://localhost:8080/").status == 200 and web.targets == ["/"]
    run = box.stop()
    assert len(run.records("allow")) == 2 and "to permit it" not in run.err


def test_only_a_rule_opens_loopback(lab):
    local = lab.enter_context(origin.Origin(lab.ca, "127.0.0.1"))
    box = lab.start(args=["--learn", lab.root / "logs/learnt.yaml",
                          *allow("GET http://app.localhost:8080/a")])
    for host in "localhost:8080", "other.localhost:8080", "127.0.0.1:8080":
        assert Connection(box.dial("localhost", 8080), host).get("/").denied[0] == 403
    assert local.connections == 0
    assert box.get("http://app.localhost:8080/a").status == 200


def test_gateway_keeps_its_own_loopback_closed(lab):
    local = lab.enter_context(origin.Origin(lab.ca, "127.0.0.1"))
    gateway = Gateway(lab, ['services: {app: {hosts: ["http://localhost:8080"], allow: all}}'],
                      address="127.0.0.1")
    for name in "localhost", "127.0.0.1":
        assert "private_address" in gateway.curl(f"http://{name}:8080/").out
    with pytest.raises(ConnectionRefusedError):
        gateway.sandbox("").dial("localhost", 8080)
    assert local.connections == 0


@pytest.mark.parametrize("args, env, message", [
    (["--publish", "6001:7000"], {}, "port 6001 is published"),
    (["--publish", "7000:6001"], {}, "port 6001 is published"),
    (allow("tcp://localhost:53"), {}, "keymoat's DNS"),
    ([], {"HTTPS_PROXY": "http://127.0.0.1:6001"}, "it is the parent proxy")])
def test_port_that_would_lead_back_or_round_stops_the_start(lab, args, env, message):
    run = lab.run("echo started", args=[*args, *allow("tcp://localhost:6001")], env=env)
    assert (run.status, run.out) == (125, "") and message in run.err


def test_check_and_score_tell_of_it(lab):
    rules = allow("tcp://localhost:6001", "http://127.0.0.2:6002", "http://localhost:6003")
    checked = lab.keymoat("check", *rules)
    warnings = checked.out + checked.err
    assert "tcp://localhost:6001 is not inspected" in warnings
    assert "http://127.0.0.2:6002 stays inside" in warnings and "6003" not in warnings
    policy = lab.write(lab.root / "publish.yaml", "publish: 7000")
    scored = lab.keymoat("score", "-p", policy, *allow("GET http://localhost:6003/a")).out
    assert "list no port of localhost" in scored and "publish 7000" in scored
