"""SOCKS5 at a gateway's port, and a balancer in front of it."""
import socket
import struct
import subprocess
import threading

import pytest

import test_admit
from lab import EXAMPLE, bounds, origin
from lab.client import Connection
from lab.gateway import ADDRESS, NAME, PORT, Gateway, basic, mint
from lab.process import eventually
from lab.server import WAIT_S

API, CDN = "api.example.test", "cdn.example.test"
GREETING, ADMITTED, CONNECTED = b"\5\1\2", b"\5\2\1\0", b"\5\0\0\1" + bytes(6)
FRONT = "192.0.2.60"


def counted(text):
    return bytes([len(text)]) + text.encode()


def login(password, user="x"):
    return GREETING + b"\1" + counted(user) + counted(password)


def request(host, port=80, command=1):
    where = b"\1" + socket.inet_aton(host) if host[0].isdigit() else b"\3" + counted(host)
    return bytes([5, command, 0]) + where + struct.pack("!H", port)


def connect(connection, opening, host, port=80):
    connection.send(opening + request(host, port))
    assert connection.reader.read(14) == ADMITTED + CONNECTED
    connection.host = CDN
    return connection


def curl(lab, gateway, proxy, *arguments):
    return lab.spawn("curl", "-sS", "--cacert", gateway.ca_file, "--proxy", proxy,
                     *arguments).wait()


def test_token_crosses_in_the_clear_only_when_asked_for(lab):
    gateway, token = Gateway(lab), mint(lab, "default", "--client", "box")
    proxy = f"socks5h://x:{token}@{NAME}:{PORT}"
    assert "No authentication method" in curl(lab, gateway, proxy, f"https://{API}/").err
    assert connect(gateway.open(), login(token), CDN).get("/in-tls").status == 200
    assert "--plain-socks" in gateway.stop().err

    gateway = Gateway(lab, args=["--plain-socks"])
    key = f"x-api-key: {gateway.placeholder(token)}"
    for each in proxy, proxy.replace("5h", "5"):
        assert curl(lab, gateway, each, "-H", key, f"https://{API}/").out == "ok\n"
        assert lab.origin.last.headers["x-api-key"] == lab.secret
    assert "keymoat refused" in curl(lab, gateway, proxy, "https://denied.example.test/").out
    assert [(each["client"], each["verdict"]) for each in gateway.stop().records("request")] == [
        ("box", "allow"), ("box", "allow"), ("box", "deny")]


def test_name_binds_and_address_is_never_dialled(lab):
    gateway, token = Gateway(lab), mint(lab)
    assert connect(gateway.open(), login(token), "192.0.2.99").get("/").status == 200
    assert lab.origin.last.address != "192.0.2.99"
    direct = connect(gateway.open(), login(token), origin.ADDRESS)
    assert direct.get("/", {"Host": origin.ADDRESS}).denied == (403, "host_not_allowed")
    assert connect(gateway.open(), login(token), "other.example.test").get("/").status == 421
    for cut in 1, 100, len(token):
        opening = login(token[cut:], token[:cut])
        assert connect(gateway.open(), opening, CDN).get("/split").status == 200
    assert lab.origin.targets == ["/", "/split", "/split", "/split"]


def test_jwt_waits_for_its_issuers_keys(lab):
    key, may_answer = test_admit.Key(), threading.Event()
    lab.origin.on("/keys")(lambda request: may_answer.wait(WAIT_S)
                           and request.reply(test_admit.jwks(key).encode()))
    gateway, token = test_admit.start(lab, [], {"keys": test_admit.URL}), key.sign(pad="x" * 100)
    (early := gateway.open()).send(login(token[200:], token[:200]) + request(CDN))
    assert early.reader.read(2) == ADMITTED[:2] and len(token) > 255
    may_answer.set()
    assert early.reader.read(12) == ADMITTED[2:] + CONNECTED
    assert early.get("/", {"Host": CDN}).status == 200
    assert gateway.connected(token, f"curl -sS https://{API}/").wait().out == "ok\n"
    assert [(each["policy"], each["client"]) for each in gateway.records("request")] == [
        ("web", "job")] * 2


def test_bad_handshakes_are_refused_and_recorded(lab):
    gateway, token = Gateway(lab, args=["--client-limit", 1]), mint(lab)
    good, failed = login(token), lambda code: ADMITTED + bytes([5, code, 0, 1]) + bytes(6)
    connect(gateway.open(), good, CDN)
    cases = [
        (b"\5\1\0", b"\5\xff", "unauthorized"),
        (b"\5\1\1", b"\5\xff", "unauthorized"),
        (login(token.replace("default", "another")), b"\5\2\1\1", "unauthorized"),
        (login("", ""), b"\5\2\1\1", "unauthorized"),
        (b"\5\0", b"\5\xff", "bad_request"),
        (GREETING + b"\5\1", b"\5\2\1\1", "bad_request"),
        (good + request(CDN, command=2), failed(7), "bad_request"),
        (good + request(CDN, command=3), failed(7), "bad_request"),
        (good + b"\5\1\0\2", failed(8), "bad_request"),
        (good + request("a\r\nb"), failed(1), "bad_request"),
        (good + request(CDN, 0), failed(1), "bad_request"),
        (good + request(CDN), failed(2), "client_limit"),
    ]
    for sent, answer, _ in cases:
        (connection := gateway.open()).send(sent)
        assert connection.rest() == answer
    assert eventually(lambda: gateway.records("connect")[len(cases) - 1:])
    assert [each["reason"] for each in gateway.records("connect")] == [case[2] for case in cases]
    assert token[-20:] not in gateway.log.read_text() and not lab.origin.connections


def test_slow_handshake_meets_the_deadline_of_a_request(lab):
    gateway = Gateway(lab, address="127.0.0.1", wrapper=lab.clock.wrapper)
    (slow := gateway.open()).send(b"\5\1\0\5")
    assert slow.reader.read(2) == b"\5\0"
    lab.clock.advance(bounds.PROXY_PORT_REQUEST_MS // 1000)
    assert connect(gateway.open(), login("any"), CDN).get("/").status == 200
    assert slow.rest() == b"" and eventually(lambda: gateway.records("connect"))


def test_loopback_serves_only_its_own_user(lab):
    if not lab.machine.by_root:
        pytest.skip("only root can act as another user")
    gateway = Gateway(lab, address="127.0.0.1")
    for sent, answer in (b"\5\1\0", b"\5\xff"), (login("any"), b"\5\2\1\1"):
        (connection := gateway.open(gateway.dial(uid=0))).send(sent + request(CDN))
        assert connection.rest() == answer


@pytest.mark.parametrize("version", ["send-proxy", "send-proxy-v2-ssl-cn"])
def test_behind_haproxy_that_ends_tls(lab, version):
    gateway = Gateway(lab, args=["--behind-tls", "--proxy-protocol", "192.0.2.61"])
    token = mint(lab)
    lab.dns.answers[NAME] = [FRONT]
    lab.spawn("haproxy", "-db", "-f", lab.write("haproxy.cfg", f"""
        global
            maxconn 50
        listen front
            timeout client 1h
            timeout server 1h
            timeout connect 5s
            bind {FRONT}:{PORT} ssl crt {gateway.certificate}
            server one {ADDRESS}:{PORT} source 192.0.2.61 {version}
        """.rstrip() + "\n"), stdout=subprocess.DEVNULL)
    assert gateway.connected(token, f'curl -sS -H "x-api-key: $EXAMPLE_TOKEN" https://{API}/'
                             ).wait().out == "ok\n"
    assert lab.origin.last.headers["x-api-key"] == lab.secret

    gateway.address = FRONT
    assert gateway.open().get(f"http://{CDN}/", {"Host": CDN}).denied == (407, "unauthorized")
    client = gateway.open(gateway.dial("192.0.2.77"))
    assert connect(client, login(token), CDN).get("/").status == 200
    assert gateway.records("request")[-1]["peer"] == "192.0.2.77"


def test_only_a_named_balancer_is_believed(lab):
    gateway = Gateway(lab, [EXAMPLE], args=["--behind-tls", "--proxy-protocol", "192.0.2.61/32"])
    header, token = b"PROXY TCP4 203.0.113.9 192.0.2.50 1 2\r\n", basic(mint(lab))

    def attempt(source, opening):
        connection = Connection(gateway.dial(source), CDN)
        connection.send(opening + connection.head("GET", f"http://{CDN}/",
                                                  token | {"Connection": "close"}))
        return connection.rest()[:12]

    assert attempt("192.0.2.62", header) == b"HTTP/1.1 400"
    assert attempt("192.0.2.61", b"") == b""
    assert attempt("192.0.2.61", header) == attempt("192.0.2.62", b"") == b"HTTP/1.1 200"
    assert [each["peer"] for each in gateway.records("request")] == ["203.0.113.9", "192.0.2.62"]


@pytest.mark.parametrize("arguments, advice", [
    (["--behind-tls"], "need --tokens"), (["--proxy-protocol", "10.0.0.0/8"], "need --tokens"),
    (["--tokens", "--proxy-protocol", "front"], "such as 10.0.0.0/8"),
    (["--tokens", "--behind-tls", "--tls-cert", "tls.pem"], "not both")])
def test_mistake_stops_the_start(lab, arguments, advice):
    result = lab.keymoat("serve", "--listen", f"127.0.0.1:{PORT}", *arguments)
    assert result.status == 2 and advice in result.err
