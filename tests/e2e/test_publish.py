"""--publish: a login callback or a development server inside, reached from the host's loopback."""
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.process import eventually
from lab.server import WAIT_S

V4, V6 = "127.0.0.1", pytest.param("::1", marks=pytest.mark.ipv6)


def listen(sandbox, address="127.0.0.1", port=3000):
    server = sandbox.open_socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                                 socket.SOCK_STREAM)
    server.bind((address, port))
    server.listen(512)
    return server


def call(lab, address="127.0.0.1", port=3000):
    return lab.enter_context(socket.create_connection((address, port), WAIT_S))


def answer(lab, server):
    connection = lab.enter_context(server.accept()[0])
    connection.settimeout(WAIT_S)
    return connection


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(1 << 16), b""))


@pytest.mark.parametrize("inside", [V4, V6])
@pytest.mark.parametrize("outside", [V4, V6])
def test_published_port_is_reached(lab, outside, inside):
    sandbox = lab.start(args=["--publish", "3000"])
    server = listen(sandbox, inside)
    client = call(lab, outside)
    client.sendall(b"code")
    client.shutdown(socket.SHUT_WR)
    with answer(lab, server) as served:
        assert read_all(served) == b"code"
        served.sendall(b"welcome")
    assert read_all(client) == b"welcome"


def test_nothing_else_is_reached(lab):
    sandbox = lab.start(args=["--publish", "4000:3000", "--publish", "4000:3000"])
    server, _ = listen(sandbox), listen(sandbox, port=3001)
    for place in ("127.0.0.1", 3000), ("127.0.0.1", 3001), ("192.0.2.1", 4000):
        with pytest.raises(ConnectionRefusedError):
            call(lab, *place)
    with pytest.raises(ConnectionRefusedError):
        sandbox.dial("127.0.0.1", 4000)
    call(lab, port=4000)
    answer(lab, server)
    [record] = sandbox.stop().records("publish")
    assert (record["host_port"], record["port"]) == (4000, 3000)
    with pytest.raises(ConnectionRefusedError):
        call(lab, port=4000)


def test_caller_is_reset_until_the_server_listens(lab):
    sandbox = lab.start(args=["--publish", "3000"])
    with pytest.raises(ConnectionResetError):
        call(lab).recv(1)
    server = listen(sandbox)
    call(lab).sendall(b"x")
    assert answer(lab, server).recv(1) == b"x"


def test_many_callers_and_much_data(lab):
    server = listen(lab.start(args=["--publish", "3000"]))
    for _ in range(200):
        call(lab).sendall(b"x")
    assert all(answer(lab, server).recv(1) == b"x" for _ in range(200))
    data, client, served = os.urandom(8 << 20), call(lab), answer(lab, server)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(read_all, client)
        served.sendall(data)
        served.close()
        assert received.result() == data


def test_port_outlives_a_worker(lab):
    sandbox = lab.start(args=["--publish", "3000"])
    server, worker = listen(sandbox), sandbox.worker
    os.kill(worker, signal.SIGKILL)
    eventually(lambda: sandbox.worker != worker)
    call(lab).sendall(b"x")
    assert answer(lab, server).recv(1) == b"x"


@pytest.mark.parametrize(("value", "message"), [
    ("0", "expected PORT"), ("65536", "expected PORT"), ("0.0.0.0:80:3000", "always the host's"),
    ("8080:80", "from 1024 up"), ("3000", "already in use. Choose another")])
def test_mistake_is_named(lab, value, message):
    lab.enter_context(socket.create_server(("127.0.0.1", 3000)))
    result = lab.run("true", args=["--publish", value])
    assert result.status == 125
    assert message in result.err


def test_live_run_publishes_a_port(lab):
    sandbox = lab.start(args=["--live", "--allow", "http://localhost:5000"])
    server = listen(sandbox)
    with pytest.raises(ConnectionRefusedError):
        call(lab, port=4000)
    for _ in range(2):
        assert lab.keymoat("publish", "4000:3000").status == 0
    call(lab, port=4000).sendall(b"first")
    assert answer(lab, server).recv(5) == b"first"

    for port, status, message in [("4000:3001", 1, "Address already in use"),
                                  ("5000:3000", 1, "cannot also lead back"),
                                  ("4001:5000", 1, "cannot also lead back"),
                                  ("80", 2, "from 1024 up"), ("0.0.0.0:1:2", 2, "expected PORT")]:
        refused = lab.keymoat("publish", port)
        assert refused.status == status and message in refused.err
    os.kill(sandbox.worker, signal.SIGKILL)
    call(lab, port=4000).sendall(b"again")
    assert answer(lab, server).recv(5) == b"again"
    [record] = sandbox.stop().records("publish")
    assert (record["host_port"], record["port"]) == (4000, 3000)


def test_policy_publishes_and_a_second_run_starts_without(lab):
    policy = 'publish: [3000, "4000:3001"]'
    sandbox = lab.start(policy=policy)
    for outer, inner in (3000, 3000), (4000, 3001):
        server = listen(sandbox, port=inner)
        call(lab, port=outer)
        answer(lab, server)
    assert "no live run" in lab.keymoat("publish", "5000").err
    second = lab.run("true", policy=policy)
    assert second.status == 0 and "cannot listen on port 3000" in second.err
    assert second.records("publish") == []
    broken = lab.run("true", policy="publish: [http]")
    assert broken.status == 125 and ".yaml:1:11: publish http: expected PORT" in broken.err
