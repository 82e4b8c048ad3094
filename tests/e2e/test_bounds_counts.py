"""The limits on how many there may be of something, each at its edge and one past it."""
import json
import resource
import socket

import pytest

from lab import EXAMPLE, bounds, origin
from lab.client import Connection
from lab.limits import is_quiet
from lab.gateway import Gateway, basic, mint
from lab.process import eventually
from lab.server import WAIT_S

pytestmark = pytest.mark.usefixtures("capped")

CDN = "cdn.example.test"
PLAIN = f"http://{CDN}/"
FEW_FILES, CLIENTS_THEN = 132, 40


def need_files(count):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < count:
        pytest.skip(f"this needs `ulimit -Hn` to be {count} or more")


def sent(client, method="GET", target="/", headers={}):
    client.send(client.head(method, target, headers))
    return client


# Connections

def test_clients_under_a_low_limit_on_files(lab):
    box = lab.start(wrapper=["prlimit", f"--nofile={FEW_FILES}"])
    clients = [box.connect("http://denied.example.test") for _ in range(CLIENTS_THEN)]
    assert all(client.get("/").status == 403 for client in clients)
    late = sent(box.connect(PLAIN))
    box.sync()
    assert is_quiet(late.sock) and lab.origin.connections == 0
    clients[0].close()
    assert late.response().status == 200


def test_connections_that_have_ended_make_room_under_remote(lab):
    gateway = Gateway(lab, address="127.0.0.1")
    box = gateway.sandbox("", wrapper=["prlimit", f"--nofile={FEW_FILES}"])
    for _ in range(CLIENTS_THEN + 1):
        with box.dial(CDN, 80) as sock:
            client = sent(Connection(sock, CDN), headers={"Connection": "close"})
            assert client.rest().endswith(b"ok\n")


def test_client_limit_option(lab):
    Gateway(lab, args=["--client-limit", bounds.CLIENTS_MAX]).stop()
    result = lab.keymoat("serve", "--listen", "127.0.0.1:3128", "--tokens", "--allow", CDN,
                         "--client-limit", bounds.CLIENTS_MAX + 1)
    assert result.status == 2 and f"from 1 to {bounds.CLIENTS_MAX}" in result.err


def test_addresses_of_a_name(lab):
    box = lab.start(policy=None, args=["--allow", "http://*.example.test"])
    closed = [f"192.0.2.{100 + n}" for n in range(bounds.DIAL_ADDRESSES_MAX)]
    lab.dns.answers = {"past.example.test": [*closed, origin.ADDRESS],
                       "edge.example.test": [*closed[1:], origin.ADDRESS]}
    assert box.get("http://past.example.test/").failed == (502, "upstream_connect")
    assert lab.origin.connections == 0 and box.get("http://edge.example.test/").status == 200


def test_dials_to_one_server(lab):
    lab.enter_context(origin.listen("192.0.2.66", 80, backlog=0))
    lab.enter_context(socket.create_connection(("192.0.2.66", 80)))  # so that later SYNs are lost
    lab.dns.answers[CDN] = ["192.0.2.66"]
    box = lab.start()
    for count in bounds.DIALS_PER_ORIGIN_MAX, 1:
        for _ in range(count):
            sent(box.connect(PLAIN))
        box.sync()
        dials = lab.spawn("ss", "-Htn", "state", "syn-sent").wait().out
        assert dials.count("192.0.2.66:80\n") == bounds.DIALS_PER_ORIGIN_MAX


def test_full_pool_evicts_the_least_recently_used(lab):
    gateway = Gateway(lab, ["services: {all: {hosts: 'http://*.example.test', allow: all}}"],
                      address="127.0.0.1", wrapper=lab.clock.wrapper)
    client, count = gateway.open(), bounds.POOL_IDLE_MAX

    def connection_to(n):
        client.host = f"n{n}.example.test"
        assert client.get(f"http://{client.host}/").status == 200
        return lab.origin.last.connection

    assert [connection_to(n) for n in range(1, count + 2)] == list(range(1, count + 2))
    assert [connection_to(n) for n in (count + 1, 2, 1, 2, 3)] == [
        count + 1, 2, count + 2, 2, count + 3]


def test_callers_of_a_published_port(lab):
    def call():
        return lab.enter_context(socket.create_connection(("127.0.0.1", 3000), WAIT_S))

    need_files(4 * bounds.PORT_FORWARD_MAX)
    box = lab.start(args=["--publish", "3000"])
    server = box.open_socket(socket.AF_INET, socket.SOCK_STREAM)
    server.bind(("127.0.0.1", 3000))
    server.listen()
    pairs = [(call(),
              lab.enter_context(server.accept()[0])) for _ in range(bounds.PORT_FORWARD_MAX)]
    call().sendall(b"late")
    box.sync()
    assert is_quiet(server)
    for end in pairs[0]:
        end.close()
    assert lab.enter_context(server.accept()[0]).recv(4) == b"late"


def test_callers_of_a_gateway(lab):
    need_files(11 * max(bounds.PROXY_PORT_SHARE_MAX, bounds.PROXY_PORT_UNAUTHENTICATED_MAX))
    gateway = Gateway(lab, address="127.0.0.1", args=["--tokens", "--admin", "127.0.0.1:9090"],
                      wrapper=lab.clock.wrapper)
    token, other = basic(mint(lab)), basic(mint(lab))
    statuses = [gateway.connect(f"{CDN}:80", token)[0].status
                for _ in range(bounds.PROXY_PORT_SHARE_MAX + 1)]
    assert statuses == [200] * bounds.PROXY_PORT_SHARE_MAX + [429] and lab.origin.connections == 0

    strangers = [gateway.dial() for _ in range(bounds.PROXY_PORT_UNAUTHENTICATED_MAX - 1)]
    assert gateway.connect(f"{CDN}:80", other)[0].status == 200 and is_quiet(strangers[0])
    gateway.dial()
    _, known = gateway.connect(f"{CDN}:80", other)
    assert not is_quiet(strangers[0]) and is_quiet(strangers[1])

    *silent, last, late = [
        Connection(lab.enter_context(socket.create_connection(("127.0.0.1", 9090), WAIT_S)), "a")
        for _ in range(bounds.ADMIN_CLIENTS_MAX + 1)]
    sent(late, target="/healthz")
    assert last.get("/healthz").status == known.get("/").status == 200 and is_quiet(late.sock)
    last.close()
    while is_quiet(late.sock):  # it looks for room again after a pause
        lab.clock.advance(1)
        known.get("/")
    assert late.response().status == 200


# The supervisor's children

def test_questions(lab):
    def waiting():
        return len(json.loads(lab.keymoat("approve", "--json", "--state", gateway.state).out))

    def ask(token):
        return sent(gateway.connect(f"{CDN}:80", token)[1], "POST")

    def refusal(client):
        response = client.response()
        assert response.denied == (403, "approval_refused")
        return response.text

    policy = EXAMPLE + "    ask: POST /**\n"
    gateway = Gateway(lab, [policy], address="127.0.0.1", args=["--tokens"])
    for count in range(bounds.QUESTIONS_MAX):
        if count % bounds.APPROVALS_PER_CLIENT_MAX == 0:
            token = basic(mint(lab))
        ask(token)
    eventually(lambda: waiting() == bounds.QUESTIONS_MAX)
    assert "too many requests are waiting" in refusal(ask(token))
    assert "nobody could be asked" in refusal(ask(basic(mint(lab))))
    assert f"{bounds.QUESTIONS_MAX} requests are waiting" in gateway.process.kill().err
    assert lab.origin.connections == 0


def test_helpers_at_once(lab):
    helper = lab.write(lab.home / "helper", '#!/bin/sh\necho >>"$0.runs"; exec sleep 600\n', 0o755)
    runs, numbers = lab.write(lab.home / "helper.runs", ""), range(bounds.FETCHES_MAX + 1)
    box = lab.start(policy=json.dumps({"services": {f"s{n}": {
        "hosts": f"http://n{n}.example.test", "allow": "all",
        "credential": {"env": f"KEY{n}", "plaintext": True,
                       "from": {"command": [str(helper), str(n)]}}} for n in numbers}}))
    for n in numbers:
        eventually(lambda: runs.stat().st_size == n)
        client = sent(box.connect(f"http://n{n}.example.test"),
                      headers={"X-Api-Key": box.env[f"KEY{n}"]})
    response = client.response()
    assert response.failed == (502, "secret_unavailable")
    assert f"has {bounds.FETCHES_MAX} " in response.text and lab.origin.connections == 0


# What is recorded and said

def test_records_of_names(lab):
    run = lab.run(["/usr/bin/python3", "-ISc", f"""import socket
for n in range({bounds.DNS_RECORDS_MAX} + 1): socket.gethostbyname(f"n{{n}}.example.test")"""])
    assert (run.status, len(run.records("dns"))) == (0, bounds.DNS_RECORDS_MAX)


def test_records_of_strangers(lab):
    gateway = Gateway(lab, address="127.0.0.1", args=["--tokens"], wrapper=lab.clock.wrapper)
    for minute in range(2):
        for _ in range(1 if minute else bounds.PROXY_PORT_RECORDS_PER_MINUTE + 1):
            assert gateway.connect(f"{CDN}:80")[0].denied == (407, "unauthorized")
        lab.clock.advance(60)
    assert gateway.connect(f"{CDN}:80", basic(mint(lab)))[1].get("/").status == 200
    assert len(gateway.records("connect")) == bounds.PROXY_PORT_RECORDS_PER_MINUTE + 1


def test_records_of_one_replys_echoes(lab):
    echoes = {f"x-{n}": lab.secret for n in range(bounds.SCRUB_RECORDS_MAX + 1)}
    lab.origin.reply("/", headers=echoes)
    box = lab.start()
    response = box.get("https://api.example.test/", {"X-Api-Key": box.placeholder})
    assert {response.headers[name] for name in echoes} == {"*" * len(lab.secret)}
    assert len(box.stop().records("secret")) == bounds.SCRUB_RECORDS_MAX


def test_warnings_of_a_scan(lab):
    box = lab.start(policy=EXAMPLE + "    scan: warn\n")
    for _ in range(bounds.SCAN_WARNINGS_MAX + 1):
        assert box.request("POST", PLAIN, body=b"ghp_" + b"A1b2C3" * 6).status == 200
    run = box.stop()
    assert run.err.count("warning: a request to") == bounds.SCAN_WARNINGS_MAX
    assert len(run.records("secret")) == bounds.SCAN_WARNINGS_MAX + 1


@pytest.mark.parametrize("args, shown", [([], bounds.COUNTERS_SHOWN_MAX),
                                         (["-v"], bounds.COUNTERS_ENTRIES_MAX)])
def test_denials_in_the_summary(lab, args, shown):
    run = lab.run(["curl", "-s", f"http://denied-[0-{shown}].example.test/"], args=args)
    assert run.err.count("1 x GET") == shown and "1 more, which the audit log lists" in run.err


def test_former_versions_of_a_learned_policy(lab):
    for n in range(1, bounds.LEARN_BACKUPS_MAX):
        lab.write(f"learned.yaml.~{n}~", "")
    edge, past = (lab.run("echo >>learned.yaml", args=["--learn", "learned.yaml"]) for _ in "12")
    assert f"is now learned.yaml.~{bounds.LEARN_BACKUPS_MAX}~" in edge.err
    assert f"{bounds.LEARN_BACKUPS_MAX} former versions" in past.err
    assert next(lab.state.glob("learned-*.yaml")).name in past.err


@pytest.mark.parametrize("over", [0, 1])
def test_interpreters(lab, over):
    def path(n):
        return lab.home / f"tool{n}/run"

    last = bounds.INTERPRETERS_MAX + over
    for n in range(last + 1):
        lab.write(path(n), f"#!{path(n + 1) if n < last else '/bin/sh'}\n", 0o755)
    (folder := lab.write(lab.home / "links/file", "").parent).joinpath("tool").symlink_to(path(0))
    run = lab.run(f"test -e {path(last)}", env={"PATH": f"{folder}:/usr/bin"})
    assert run.status == over


def test_cargo_sources(lab):
    for over in 0, 1:
        last = bounds.SETTINGS_CHAIN_MAX + over
        lab.write(lab.home / ".cargo/config.toml", "".join(
            f'[source.{f"s{n}" if n else "crates-io"}]\nreplace-with = "s{n + 1}"\n'
            for n in range(last)
        ) + f'[source.s{last}]\nregistry = "sparse+https://mirror.example.test/index/"\n')
        result = lab.keymoat("explain", "-p", "cargo", "https://mirror.example.test/index/a")
        assert result.status == over, result
