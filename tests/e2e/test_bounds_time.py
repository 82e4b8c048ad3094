"""Each deadline still waits in its last second, and then gives up."""
import calendar
import fcntl
import math
import os
import signal
import socket
import threading

import pytest
from cryptography import x509

from lab import EXAMPLE, aws, bounds, origin
from lab.client import Connection
from lab.limits import SKIPPED, skip_wait, is_quiet, outlast, with_credential
from lab.gateway import PORT, Gateway, basic, identity_of, mint
from lab.issuers import OAuth
from lab.process import eventually
from lab.server import WAIT_S

pytestmark = pytest.mark.usefixtures("capped")

CDN = "cdn.example.test"
PLAIN, API = f"http://{CDN}/", "https://api.example.test/"
UNAVAILABLE, DAY = (502, "secret_unavailable"), 86400
OAUTH = {"type": "oauth2", "token_url": "https://auth.example.test/token", "client_id": "app:1"}


def start(lab, **options):
    return lab.start(wrapper=lab.clock.wrapper, **options)


def send(box, method="GET", target="/", headers={}):
    client = box.connect(PLAIN)
    client.send(client.head(method, target, headers))
    return client


def answer_after(lab, box, milliseconds, client):
    outlast(lab, milliseconds, box.sync, lambda: is_quiet(client.sock))
    return client.response()


def hold(lab, answer=b""):
    """Have the origin send this much, and then keep the connection until the test ends."""
    done = threading.Event()
    lab.callback(done.set)

    @lab.origin.on("/held")
    def _(request):
        request.send(answer)
        done.wait(WAIT_S)
        request.close()
    return done


def call(box):
    return box.get(API, {"X-Api-Key": box.placeholder})


# Clients

@pytest.mark.parametrize("port, sent, deadline", [
    (80, b"", bounds.CLIENT_IDLE_MS),
    (80, b"GET / HTTP/1.1\r\n", bounds.CLIENT_IDLE_MS),
    (5432, b"", bounds.CLIENT_UNLISTED_PORT_MS),
    (53, b"", bounds.DNS_TCP_IDLE_MS),
], ids=["silent", "half a head", "unlisted port", "dns"])
def test_silent_client(lab, port, sent, deadline):
    box = start(lab)
    client = Connection(box.dial(CDN, port), CDN)
    client.send(sent)
    outlast(lab, deadline, box.sync, lambda: is_quiet(client.sock))
    assert not is_quiet(client.sock) and client.rest() == b"" and lab.origin.connections == 0


def test_client_that_has_shut_down_its_side(lab):
    done, box = hold(lab), start(lab)
    client = send(box, target="/held")
    eventually(lambda: lab.origin.requests)
    client.sock.shutdown(socket.SHUT_WR)
    outlast(lab, bounds.CLIENT_HALF_CLOSED_MS, box.sync, lambda: is_quiet(client.sock))
    assert not is_quiet(client.sock) and client.rest() == b"" and not is_quiet(lab.origin.last.sock)
    done.set()


def is_read(box, client):
    """Whether what is sent is still taken, where a closed socket would answer with a reset."""
    client.send(b"more")
    box.sync()
    return client.sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0


def test_peer_that_lingers(lab):
    box, step = start(lab), bounds.STREAM_LINGER_MS // 1000

    def dismissed():
        client = send(box, headers={"Connection": "close"})
        assert client.rest()
        box.sync()
        return client

    early, late = dismissed(), dismissed()
    outlast(lab, bounds.STREAM_LINGER_MS, box.sync, lambda: is_read(box, early))
    assert not is_read(box, late)

    for last_prolonged, is_open in [(-1, True), (0, False)]:
        talker = dismissed()
        assert is_read(box, talker)
        left = bounds.STREAM_LINGER_MAX_MS // 1000 + last_prolonged
        while left:
            lab.clock.advance(pause := min(left, step - 1))
            left -= pause
            assert is_read(box, talker)
        lab.clock.advance(step - 1)
        box.sync()
        assert is_read(box, talker) == is_open


def assert_held_body_is_late(lab, box, url, method, target, headers={}):
    client = box.connect(url)
    client.send(client.head(method, target,
                            {**headers, "Content-Length": 2, "Expect": "100-continue"}) + b"x")
    assert client.response().status == 100
    response = answer_after(lab, box, bounds.BODY_BUFFER_MS, client)
    assert response.denied == (400, "bad_request") and "in time" in response.text
    assert lab.origin.connections == 0


def test_body_that_is_to_be_judged(lab):
    box = start(lab, policy=EXAMPLE + "    scan: block\n")
    assert_held_body_is_late(lab, box, PLAIN, "POST", "/")


def test_body_that_is_to_be_signed(lab):
    box = start(lab, env={"AWS_ACCESS_KEY_ID": aws.KEY_ID, "AWS_SECRET_ACCESS_KEY": lab.secret},
                policy="services: {s: {hosts: api.example.test, allow: all, "
                "credential: {type: aws}}}")
    signed = aws.signed(box.env["AWS_ACCESS_KEY_ID"], "PUT", API, "lambda")
    assert_held_body_is_late(lab, box, API, "PUT", "/", signed)


def test_body_of_a_login(lab):
    policy = with_credential(type="login", token_url=OAUTH["token_url"], optional=True)
    box = start(lab, policy=policy + "  auth: {hosts: auth.example.test, allow: all}\n")
    assert_held_body_is_late(lab, box, "https://auth.example.test", "POST", "/token")


def test_question(lab):
    box = start(lab, policy=EXAMPLE + "    ask: POST /**\n")
    response = answer_after(lab, box, bounds.ASK_MS, send(box, "POST"))
    assert response.denied == (403, "approval_refused") and lab.origin.connections == 0


# Servers

def test_dial(lab):
    lab.enter_context(origin.listen("192.0.2.66", 80, backlog=0))
    lab.enter_context(socket.create_connection(("192.0.2.66", 80)))  # so that later SYNs are lost
    lab.dns.answers[CDN] = ["192.0.2.66"]
    box = start(lab)
    assert answer_after(lab, box, bounds.DIAL_MS, send(box)).failed == (504, "upstream_timeout")


def test_idle_connection(lab):
    box = start(lab)
    box.get(PLAIN)
    outlast(lab, bounds.POOL_IDLE_MS, box.sync, lambda: is_quiet(lab.origin.last.sock))
    assert box.get(PLAIN).status == 200 and lab.origin.last.connection == 2


def test_answer_with_a_long_time_to_live(lab):
    def lookups():
        assert box.get(PLAIN).status == 200
        return lab.dns.questions.count((CDN, 1))

    lab.origin.reply("/", headers={"Connection": "close"})
    lab.dns.ttl, box = DAY, start(lab)
    lookups()
    outlast(lab, bounds.RESOLVER_TTL_MAX_S * 1000, box.sync, lambda: lookups() == 1)
    assert lookups() == 2


def test_silent_resolver(lab):
    def tries():
        lab.dns.catch_up()
        return len(heard) / 2  # one question for each family

    heard, [sock] = [], lab.dns.watched
    lab.dns.watched[sock] = lambda sock: heard.append(sock.recv(4096))
    box = start(lab)
    client = send(box)
    outlast(lab, bounds.RESOLVER_TRY_MS, box.sync, lambda: tries() == 1)
    assert tries() == 2
    while is_quiet(client.sock):
        lab.clock.advance(1)
        box.sync()
    assert client.response().failed == (502, "upstream_dns") and tries() == bounds.RESOLVER_TRIES


def test_lives_of_certificates(lab):
    box = start(lab)
    leaf = x509.load_der_x509_certificate(box.connect(API).sock.getpeercert(binary_form=True))
    ours = [x509.load_der_x509_certificate(each) for each in box.trust.get_ca_certs(True)]
    [authority] = [each for each in ours if each.subject == leaf.issuer]
    moments = leaf.not_valid_before, leaf.not_valid_after, authority.not_valid_after
    assert [(calendar.timegm(moment.timetuple()) - lab.clock.now) / DAY for moment in moments] == [
        -bounds.CLOCK_SLACK_DAYS, bounds.LEAF_DAYS, bounds.AUTHORITY_DAYS]


# Secrets

@pytest.mark.parametrize("late", [False, True])
def test_issuer(lab, late):
    @lab.origin.on("/token")
    def _(request):
        lab.clock.advance(bounds.CALL_MS // 1000 - (not late))
        request.send(b"HTTP/1.1 200 OK\r\n")  # so that it looks at the clock
        request.send(b"" if late else b'\r\n{"access_token": "made-up-token"}')
        request.reader.read() if late else request.close()

    response = call(start(lab, policy=with_credential(**OAUTH)))
    assert response.failed == (UNAVAILABLE if late else (200, None))
    assert ("upstream_timeout" in response.text, "/" in lab.origin.targets) == (late, not late)


def test_helper(lab):
    box = lab.start(policy=with_credential(**{"from": {"command": ["sleep", "600"]}}),
                    wrapper=skip_wait(lab, bounds.HELPER_MS))
    response = call(box)
    assert response.failed == UNAVAILABLE and f"in {bounds.HELPER_MS // 1000} s" in response.text
    assert SKIPPED in box.stop().err and lab.origin.connections == 0


def test_package_tool(lab):
    npm = lab.write(lab.folder("bin") / "npm", "#!/bin/sh\nexec sleep 600\n", 0o755)
    result = lab.spawn(*skip_wait(lab, bounds.SETTINGS_ANSWER_MS), lab.machine.keymoat, "check",
                       "-p", "npm", env={"PATH": f"{npm.parent}:/usr/bin"}).wait()
    assert result.status and f"not finish in {bounds.SETTINGS_ANSWER_MS // 1000} s" in result.err
    assert SKIPPED in result.err


def test_lock_on_a_stored_token(lab):
    OAuth(lab)
    policy = with_credential(**OAUTH, grant="refresh_token")
    assert call(lab.start(policy=policy)).status == 200
    with next(lab.state.glob("tokens/*.lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        response = call(lab.start(policy=policy, wrapper=skip_wait(lab,
                                                                   bounds.TOKEN_STORE_CHECK_MS)))
    assert response.failed == UNAVAILABLE and "another keymoat has held" in response.text
    assert f"for {bounds.TOKEN_STORE_WAIT_MS // 1000} s" in response.text
    assert lab.origin.targets == ["/token", "/"]


def test_log_whose_reader_stops_reading(lab):
    os.mkfifo(pipe := lab.logs / "pipe")
    reader = os.open(lab.machine.give(pipe), os.O_RDONLY | os.O_NONBLOCK)
    lab.callback(os.close, reader)
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
    process, _ = lab.launch(["curl", "-s", PLAIN + "a" * 8000], log=pipe,
                            wrapper=skip_wait(lab, bounds.AUDIT_READER_MS))
    run = process.wait()
    assert "audit_unavailable" in run.out and SKIPPED in run.err and lab.origin.connections == 0


# The sandbox

def test_git(lab):
    assert lab.spawn("git", "init", "-q").wait().status == 0
    run = lab.run("git config pull.ff only", wrapper=skip_wait(lab, bounds.GIT_ANSWER_S * 1000))
    assert "changed  .git/config" in run.err and SKIPPED in run.err


def test_grace_after_a_timeout(lab):
    run = lab.run("trap '' TERM; kill -STOP $$; sleep 600", args=["--timeout", "300ms"],
                  wrapper=skip_wait(lab, bounds.SANDBOX_GRACE_MS))
    assert run.status == 124 and SKIPPED in run.err


def test_rehearsal(lab):
    result = lab.spawn(*skip_wait(lab, bounds.SCORE_RUN_S * 1000), lab.machine.keymoat, "score",
                       "--allow", CDN).wait()
    assert result.status and SKIPPED in result.err and "ended early, with status 124" in result.err


# Gateways and workers

def serve(lab, *args):
    """A gateway, and a way to have its worker look at the clock."""
    gateway = Gateway(lab, address="127.0.0.1", args=["--tokens", *args], wrapper=lab.clock.wrapper)
    return gateway, lambda: [gateway.connect(f"{CDN}:80") for _ in range(3)]


def test_silent_callers_of_a_gateway(lab):
    gateway, sync = serve(lab, "--admin", "127.0.0.1:9090")
    for dial, deadline in [
        (gateway.dial, bounds.PROXY_PORT_REQUEST_MS),
        (lambda: socket.create_connection(("127.0.0.1", 9090)), bounds.ADMIN_REQUEST_MS),
        (lambda: gateway.connect(f"{CDN}:5432", basic(mint(lab)))[1].sock,
         bounds.CLIENT_UNLISTED_AFAR_MS),
    ]:
        with dial() as sock:
            outlast(lab, deadline, sync, lambda: is_quiet(sock))
            assert not is_quiet(sock) and Connection(sock, "").rest() == b""


def test_token(lab):
    gateway, sync = serve(lab)
    token = basic(lab.spawn(*lab.clock.wrapper, lab.machine.keymoat, "token", "--policy", "default",
                            "--identity", identity_of(lab)).wait().out.strip())
    outlast(lab, bounds.TOKEN_TTL_MS, sync, lambda: gateway.open().get("/env", token).status == 200)
    assert gateway.connect(f"{CDN}:80", token)[0].denied == (407, "unauthorized")


def test_drain(lab):
    done = hold(lab, b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")
    gateway = Gateway(lab, address="127.0.0.1", args=["--admin", "./admin"],
                      wrapper=lab.clock.wrapper)
    _, client = gateway.connect(f"{CDN}:80")
    client.send(client.head("GET", "/held"))
    assert client.response().status == 200
    gateway.process.popen.send_signal(signal.SIGTERM)
    eventually(lambda: lab.keymoat("probe", "./admin").status)
    lab.clock.advance(bounds.DRAIN_MS // 1000 - 1)
    assert lab.keymoat("probe", "./admin", "/healthz").status == 0
    lab.origin.last.send(b"a")
    assert client.reader.read(1) == b"a"
    lab.clock.advance(1)
    assert client.rest() == b"" and gateway.process.wait().status == 0
    done.set()


def test_replica_that_never_answers(lab):
    listener = lab.enter_context(origin.listen("127.0.0.1", PORT))
    listener.settimeout(WAIT_S)
    process, _ = lab.launch(["true"], policy=None, args=["--remote", f"http://127.0.0.1:{PORT}"],
                            wrapper=lab.clock.wrapper)
    for _ in range(bounds.REMOTE_ATTEMPTS_PER_URL):
        sock = lab.enter_context(listener.accept()[0])
        assert sock.recv(4096)
        for seconds, byte in (math.ceil(bounds.REMOTE_ATTEMPT_MS / 1000) - 1, b"H"), (1, b"T"):
            assert is_quiet(sock)
            lab.clock.advance(seconds)
            sock.sendall(byte)
            eventually(lambda: has_taken(lab, sock))
    assert process.wait().status == 125 and is_quiet(listener)


def test_gateway_that_stays_out_of_service(lab):
    def turn_away():
        with listener.accept()[0] as sock:
            assert sock.recv(4096)
            sock.sendall(b"HTTP/1.1 503 Busy\r\n\r\n")
            Connection(sock, "").rest()

    listener = lab.enter_context(origin.listen("127.0.0.1", PORT))
    listener.settimeout(WAIT_S)
    process = lab.spawn(*lab.clock.wrapper, lab.machine.keymoat, "connect", "--remote",
                        f"http://127.0.0.1:{PORT}", "true")
    for _ in range(bounds.REMOTE_ATTEMPTS_PER_URL):
        turn_away()
    for seconds in bounds.REMOTE_PATIENCE_MS // 1000 - 1, 1:
        lab.clock.advance(seconds)
        turn_away()
    assert "out of service" in process.wait().err and is_quiet(listener)


def has_taken(lab, sock):
    """Whether the other end has read all that was sent, or has gone."""
    line = lab.spawn("ss", "-Htn", "dport", f"= :{PORT}").wait().out.split()
    return not is_quiet(sock) or line[1:2] == ["0"]


@pytest.mark.parametrize("life_s, survives", [(bounds.WORKER_HEALTHY_MS // 1000, False),
                                              (bounds.WORKER_HEALTHY_MS // 1000 + 1, True)])
def test_restarts_of_the_worker(lab, life_s, survives):
    box = start(lab)
    for _ in range(bounds.WORKER_RESTARTS_MAX):
        os.kill(dead := box.worker, signal.SIGKILL)
        eventually(lambda: box.worker != dead)
        assert box.get(PLAIN).status == 200
    lab.clock.advance(life_s)
    os.kill(dead := box.worker, signal.SIGKILL)
    if survives:
        eventually(lambda: box.worker != dead)
        assert box.get(PLAIN).status == 200
    else:
        assert f"died {bounds.WORKER_RESTARTS_MAX + 1} times in a row" in box.wait().err
