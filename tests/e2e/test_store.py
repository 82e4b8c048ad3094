"""Budgets and revocations outlast a gateway, and replicas share them through a store."""
import contextlib
import fcntl
import json
import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import bounds, http1, origin, redis
from lab.certificates import Authority
from lab.disk import Disk
from lab.gateway import Gateway, basic, mint
from lab.process import eventually, pause, worker_of
from lab.process_stats import is_alive
from lab.redis import Redis
from lab.server import WAIT_S

METERED, FREE = "api.example.test", "cdn.example.test"
OVER, REVOKED, UNAVAILABLE = (429, "budget"), (407, "unauthorized"), (503, "store_unavailable")
OK = (200, None)


def policy(budget, name="a", more=""):
    return f"""
name: {name}
services:
  api: {{hosts: ['http://{METERED}'], allow: all, budget: {budget}}}
  cdn: {{hosts: ['http://{FREE}'], allow: all}}
{more}"""


def replicas(lab, store, *policies, count=2):
    return [Gateway(lab, policies, f"192.0.2.{50 + number}", [
        "--store", store.url, "--admin", lab.work / f"admin-{number}"]) for number in range(count)]


def tunnel(gateway, token, host=METERED):
    response, connection = gateway.connect(f"{host}:80", basic(token))
    assert response.status == 200
    return connection


def outcome(response):
    return response.status, response.headers["keymoat-denied"] or response.headers["keymoat-error"]


def fetch(gateway, token, host=METERED):
    connection = gateway.open()
    connection.host = host
    response = connection.get(f"http://{host}/", basic(token))
    connection.close()
    return response


def get(gateway, token, host=METERED):
    return outcome(fetch(gateway, token, host))


def upload(connection, *sizes):
    return outcome(connection.exchange(
        connection.head("PUT", "/", {"Transfer-Encoding": "chunked"})
        + b"".join(http1.chunk(bytes(size)) for size in (*sizes, 0))))


def begin_stream(lab, gateway, token):
    """An answer that has begun, and a function that lets it end."""
    path, done = f"/slow-{next(lab.serial)}", threading.Event()
    lab.callback(done.set)

    @lab.origin.on(path)
    def _(request):
        request.send(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n")
        done.wait(4 * WAIT_S)
        request.send(b"end")

    connection = tunnel(gateway, token, FREE)
    connection.send(connection.head("GET", path))
    response = connection.response()
    return connection, lambda: done.set() or response.body


def revoke(lab, *arguments, **options):
    result = lab.keymoat("revoke", *arguments, **options)
    assert result.status == 0, result.err
    return result


def said(gateway):
    gateway.process.err.seek(0)
    return gateway.process.err.read().decode()


def metric(lab, name, number=0):
    lines = lab.keymoat("probe", lab.work / f"admin-{number}", "/metrics").out.splitlines()
    return int(dict(line.rsplit(" ", 1) for line in lines)[f"keymoat_{name}"])


# In the state folder


def test_spending_outlasts_a_kill_and_a_reboot(lab):
    clock = lab.clock
    gateway = Gateway(lab, [policy("{requests: 3/day}")], wrapper=clock.wrapper)
    token = mint(lab, "a", "--ttl", "72h")
    for _ in range(3):
        assert get(gateway, token) == OK
        worker = worker_of(gateway.process.pid)
        gateway.process.kill()
        eventually(lambda: not is_alive(worker))
        clock.monotonic -= 300_000  # as after a reboot
        clock.advance(3600)
        gateway.start()
    assert get(gateway, token) == OVER
    clock.jump(86400)
    assert get(gateway, token) == OVER
    clock.advance(21 * 3600 + 1800)
    assert [get(gateway, token) for _ in range(2)] == [OK, OVER]


def test_two_servers_on_one_state_folder_count_together(lab):
    old = Gateway(lab, [policy("{requests: 150/day}")])
    token = mint(lab, "a")
    connections = [tunnel(old, token) for _ in range(2)]
    previous = old.process
    old.start()
    eventually(lambda: previous.err.seek(0) == 0 and b"taken over" in previous.err.read())

    def spend(connection):
        statuses = [connection.get("/").status] if connection else []
        connection = tunnel(old, token)
        return statuses + [connection.get("/").status for _ in range(50)]

    with ThreadPoolExecutor() as pool:
        statuses = sum(pool.map(spend, [*connections, None, None]), [])
    assert (statuses.count(200), statuses.count(429)) == (150, 52)


def test_locked_table_holds_up_only_what_has_a_budget(lab):
    gateway = Gateway(lab, [policy("{requests: 9, upload: 9}")])
    token = mint(lab, "a")
    waiting = tunnel(gateway, token)
    with (gateway.state / "budgets").open("r+b") as table:
        fcntl.lockf(table, fcntl.LOCK_EX)
        refused = fetch(gateway, token)
        assert refused.failed == UNAVAILABLE and b"locked" in refused.body
        assert get(gateway, token, FREE) == OK
    assert upload(waiting, 4, 5) == OK and len(lab.origin.requests) == 2


def test_disk_that_hangs_holds_up_only_what_has_a_budget(lab):
    disk = Disk(lab)
    gateway = Gateway(lab, [policy("{requests: 3}")], wrapper=disk.wrapper)
    token = mint(lab, "a")
    assert get(gateway, token) == OK
    with disk.holding_pwrites():
        first, *behind = (tunnel(gateway, token) for _ in range(3))
        first.send(first.head("GET", "/"))
        disk.await_caller()
        for each in behind:
            each.send(each.head("GET", "/"))
        assert get(gateway, token, FREE) == OK
        behind.pop().close()
        assert first.response().failed == behind[0].response().failed == UNAVAILABLE

    # Only the charge that was being written still counts.
    assert [get(gateway, token) for _ in range(2)] == [OK, OVER]
    gateway.stop()


def test_read_only_state_folder_serves_unless_it_has_accounts(lab):
    gateway = Gateway(lab, [policy("{requests: 1}")])
    token, table = mint(lab, "a"), gateway.state / "budgets"
    gateway.stop()
    table.chmod(0o400)
    failed = lab.spawn(*gateway.command).wait()
    assert failed.status == 1 and f"cannot open {table}" in failed.err
    table.unlink()
    gateway.state.chmod(0o500)
    lab.callback(gateway.state.chmod, 0o700)
    gateway.start()
    assert [get(gateway, token) for _ in range(2)] == [OK, OVER]
    assert "end with this server" in gateway.stop().err


# Either way


@pytest.fixture(params=["folder", "redis"])
def fleet(request, lab):
    """Given policies, two ways in to their gateway, and where `keymoat revoke` is to store."""
    def start(*policies, **options):
        if request.param == "folder":
            gateway = Gateway(lab, policies, args=["--sealed"], **options)
            return gateway, gateway, ["--state", gateway.state]
        store = Redis(lab)
        return *replicas(lab, store, *policies), ["--store", store.url]
    return start


def test_each_client_has_its_own_budget_and_all_bind_or_none(lab, fleet):
    whole = f"  whole: {{hosts: ['http://{METERED}'], allow: [], budget: {{requests: 5/day}}}}"
    one, two, _ = fleet(*(policy("{requests: 2/hour, per: client}", name, whole) for name in "ab"))
    s1, renewed, s2, s3 = (mint(lab, "a", "--client", name) for name in ("s1", "s1", "s2", "s3"))
    assert [get(one, s1), get(two, renewed), get(one, s1)] == [OK, OK, OVER]
    refused = fetch(two, renewed)
    assert b"2/hour for each client in service api" in refused.body
    assert 3000 < int(refused.headers["retry-after"]) <= 3660
    assert [get(one, s2), get(two, s2), get(one, s3), get(two, s3)] == [OK, OK, OK, OVER]
    assert get(two, mint(lab, "b", "--client", "s1")) == OK
    two.stop()
    two.start()
    assert get(two, s3) == OVER


def test_revocation_cuts_one_session_and_can_be_taken_back(lab, fleet):
    one, two, where = fleet(policy("{}"), policy("{}", "b"))
    name = "alice@acme.example/run-1"
    first, second, namesake = (mint(lab, tenant, "--client", name) for tenant in "aab")
    (doomed, _), (later, _), (_, finish) = (
        begin_stream(lab, two, token) for token in (first, second, namesake))

    with lab.write("token", f"\ufeff{first}\r\n").open() as file:
        assert "stored in" in revoke(lab, *where, stdin=file).err
    assert doomed.rest() == b""
    eventually(lambda: get(one, first, FREE) == REVOKED)
    assert get(two, second, FREE) == OK

    revoke(lab, *where, "--policy", "a", "--client", name)
    assert later.rest() == b"" and get(two, mint(lab, "a", "--client", name), FREE) == REVOKED
    assert finish() == b"end" and get(two, namesake, FREE) == OK
    by_id, by_client = map(json.loads, revoke(lab, *where, "--list", "--json").out.splitlines())
    assert set(by_id) == {"id", "until"} and by_client == {"policy": "a", "client": name}

    two.stop()
    two.start()
    assert get(two, second, FREE) == REVOKED
    revoke(lab, *where, "--undo", *revoke(lab, *where, "--list").out.splitlines()[1].split()[1:])
    eventually(lambda: get(two, second, FREE) == OK)
    assert get(two, first, FREE) == REVOKED
    assert lab.keymoat("revoke", *where, "--undo", second).status == 1
    revoke(lab, *where, "--undo", by_id["id"])
    revoke(lab, *where, by_id["id"], "--ttl", "1s")
    eventually(lambda: not revoke(lab, *where, "--list").out and get(one, first, FREE) == OK)


def test_long_list_is_read_whole_and_has_a_limit(lab, fleet):
    gateway, _, where = fleet(policy("{}"))
    token, until = mint(lab, "a", "--client", "last"), int(time.time()) + 3600
    assert get(gateway, token) == OK
    gateway.stop()
    if where[0] == "--state":
        lab.write(gateway.state / "revocations", "1\n" + "".join(
            f"{until} {number:016x}\n" for number in range(bounds.REVOCATIONS_MAX - 1)) + "12 torn")
    else:  # Only the first few thousand are in the order that replicas read.
        lab.spawn("redis-cli", "-u", where[1], "EVAL", f"""
            for n = 1, {bounds.REVOCATIONS_MAX - 1} do
                local name = string.format('%016x', n)
                redis.call('ZADD', 'keymoat:revoked:removal', {until + 300}, name)
                if n <= 2500 then
                    redis.call('HSET', 'keymoat:revoked:until', name, {until})
                    redis.call('ZADD', 'keymoat:revoked:order',
                               redis.call('HINCRBY', 'keymoat:meta', 'changes', 1), name)
                end
            end""", 0).wait()
    revoke(lab, *where, "--policy", "a", "--client", "last")
    refused = lab.keymoat("revoke", *where, token)
    assert refused.status == 1 and "nothing is stored" in refused.err and "limit" in refused.err
    gateway.start()
    assert [get(gateway, each, FREE) for each in (token, mint(lab, "a"))] == [REVOKED, OK]


def test_revoke_says_when_it_has_stored_nothing(lab):
    store = Redis(lab)
    gateway, = replicas(lab, store, policy("{}"), count=1)
    token = mint(lab, "a")
    assert get(gateway, token) == OK
    for arguments, status, complaint in [
            ([token], 1, "no gateway has run"),
            ([token, "--state", gateway.state], 1, "uses a store"),
            ([token, "--store", store.url + ":1"], 1, "nothing is stored"),
            ([token, "--store", store.url + "/3"], 1, "no gateway has used"),
            ([token, "--store", store.url + "/99"], 1, "out of range"),
            ([token[:-9]], 2, "expected one token"),
            (["--client", "s1"], 2, "together"),
            ([token, "--ttl", "1h"], 2, "lapses with it"),
            ([token, "--store", "redis://:made-up@h/x"], 2, "expected the store's URL"),
            ([token, "--store", "http://h"], 2, "starts with redis://"),
            ([token, "--store", store.url, "--store-ca", "ca.pem"], 2, "rediss://")]:
        result = lab.keymoat("revoke", *arguments)
        assert result.status == status and complaint in result.err, result.err
        assert token not in result.err and "made-up" not in result.err
    assert get(gateway, token) == OK


# In a store


def test_upload_of_unknown_length_is_exact_and_takes_few_calls(lab):
    store, size = Redis(lab), 1 << 20
    lab.origin.on("/")(lambda request: (request.body, request.reply()))
    one, two = replicas(lab, store, policy(f"{{upload: {4 * size}/day}}"))
    token = mint(lab, "a")
    assert get(one, token, FREE) == OK and store.changes == 0
    assert upload(tunnel(one, token), *[1024] * 1024) == OK
    assert store.changes < 100
    assert upload(tunnel(two, token), size, size) == OK

    def spent():
        return sum(map(int, store.ask("HVALS", store.ask("KEYS", "keymoat:budget:*")).split()))

    eventually(lambda: spent() == 3 * size)  # what was paid ahead has gone back
    assert upload(tunnel(one, token), size - 5) == OK
    eventually(lambda: spent() == 4 * size - 5)
    assert [upload(tunnel(two, token), each) for each in (6, 5, 1)] == [OVER, OK, OVER]


def test_disk_that_hangs_holds_up_nothing_and_its_copy_catches_up(lab):
    disk, store = Disk(lab), Redis(lab)
    gateway = Gateway(lab, [policy("{requests: 3}")], args=["--store", store.url],
                      wrapper=disk.wrapper)
    token = mint(lab, "a")
    assert get(gateway, token) == OK
    with disk.holding_pwrites():
        assert [get(gateway, token) for _ in range(3)] == [OK, OK, OVER]
        store.ask("FLUSHALL")
        eventually(lambda: "lost its data" in said(gateway))
        assert get(gateway, token) == UNAVAILABLE
    eventually(lambda: "available again" in said(gateway))
    assert get(gateway, token) == OVER
    gateway.stop()


def test_server_that_would_refuse_everyone_replaces_none_and_misleads_no_revocation(lab):
    store = Redis(lab)
    gateway, = replicas(lab, store, policy("{requests: 2}"), count=1)
    token, first = mint(lab, "a"), gateway.process
    assert get(gateway, token) == OK
    failed = lab.spawn(*(word + "/99" if word == store.url else word for word in gateway.command),
                       "--take-over").wait()
    assert failed.status == 1 and "out of range" in failed.err and "goes on" in failed.err
    assert get(gateway, token, FREE) == OK and "taken over" not in said(gateway)

    for state, complaint in (gateway.state, "uses a store"), (lab.work / "own", "no gateway has"):
        plain = lab.spawn(lab.machine.keymoat, "serve", "--state", state, "--admin", "./plain")
        eventually(lambda: lab.keymoat("probe", "./plain").status == 0)
        plain.popen.terminate()
        assert plain.wait().status == 0
        refused = lab.keymoat("revoke", "--state", state, token)
        assert refused.status == 1 and complaint in refused.err

    # An empty store is filled first.
    gateway.command = [word + "/1" if word == store.url else word for word in gateway.command]
    gateway.start("--take-over")
    assert first.wait().status == 0
    assert [get(gateway, token) for _ in range(2)] == [OK, OVER]


@pytest.mark.parametrize("reply", [b"*2000000000\r\n", b"*1\r\n" * 5, b"HTTP/1.1 400 \r\n"])
def test_what_is_no_store_is_left_at_once(lab, reply):
    with socket.create_server((redis.ADDRESS, redis.PORT)) as listener:
        listener.settimeout(WAIT_S)
        process = lab.spawn(lab.machine.keymoat, "revoke", "--list", "--store",
                            f"redis://{redis.ADDRESS}")
        lab.enter_context(listener.accept()[0]).sendall(reply)
        result = process.wait()
    assert result.status == 1 and "does not speak the protocol" in result.err


def test_tunnel_sends_all_that_is_paid_for_and_then_its_end(lab):
    lab.dns.answers["db.example.test"] = ["192.0.2.30"]
    listener = lab.enter_context(origin.listen("192.0.2.30", 5432))
    listener.settimeout(WAIT_S)
    gateway, = replicas(lab, Redis(lab), policy("{}", more="""
  db: {hosts: ['tcp://db.example.test:5432'], allow: all, budget: {upload: 60000}}"""), count=1)
    token, data = mint(lab, "a"), os.urandom(40000)

    def send(data):
        _, client = gateway.connect("db.example.test:5432", basic(token))
        with contextlib.suppress(OSError):  # it may be cut before all is sent
            client.send(data)
        return client, lab.enter_context(listener.accept()[0])

    client, server = send(data)
    with contextlib.suppress(OSError):  # it sends close_notify, and need not wait for the answer
        client.sock.setblocking(False)
        client.sock.unwrap()
    assert server.makefile("rb").read() == data
    client, server = send(data[:20001])
    received = b""
    with pytest.raises(ConnectionError):
        while piece := server.recv(65536):
            received += piece
    assert len(received) <= 20000


def test_store_that_is_killed_under_load_and_comes_back_empty_loses_nothing(lab):
    store, amount = Redis(lab), 300
    gateways = replicas(lab, store, policy(f"{{requests: {amount}/day}}"))
    token, revoked = mint(lab, "a"), mint(lab, "a")
    revoke(lab, "--store", store.url, revoked)
    eventually(lambda: all(get(gateway, revoked, FREE) == REVOKED for gateway in gateways))
    _, finish = begin_stream(lab, gateways[0], token)
    seen = []

    @lab.origin.on("/load")
    def _(request):
        if request in lab.origin.requests[50:51]:
            store.process.popen.kill()
        request.reply()

    def load(gateway):
        connection = tunnel(gateway, token)
        while (result := outcome(connection.get("/load"))) != OVER:
            seen.append(result)
            if result != OK:
                time.sleep(0.2)

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, gateway) for gateway in gateways * 2]
        eventually(lambda: UNAVAILABLE in seen)
        store.process.wait()
        store.start()
        for each in loads:
            each.result(4 * WAIT_S)

    # A charge whose answer was lost may still count, through the total in another's answer.
    assert set(seen) == {OK, UNAVAILABLE} and amount - len(loads) <= seen.count(OK) <= amount
    assert lab.origin.targets.count("/load") == seen.count(OK) and finish() == b"end"
    assert len(revoke(lab, "--store", store.url, "--list").out.splitlines()) == 1
    assert metric(lab, "store_losses_total") == 1

    # What the replicas have in their state folders is enough.
    for gateway in gateways:
        gateway.stop()
    store.ask("FLUSHALL")
    for gateway in gateways:
        gateway.start()
    eventually(lambda: all("available again" in said(gateway) for gateway in gateways))
    assert get(gateways[0], token) == OVER


def test_store_that_goes_back_to_a_snapshot_is_mended(lab):
    store = Redis(lab)
    gateway, = replicas(lab, store, policy("{requests: 3}"), count=1)
    token = mint(lab, "a")
    assert get(gateway, token) == OK
    store.ask("SAVE")
    assert get(gateway, token) == OK
    store.process.kill()
    store.start()
    eventually(lambda: get(gateway, token) == OK)
    assert get(gateway, token) == OVER


def test_silent_or_read_only_store_fails_closed_and_recovers(lab):
    store = Redis(lab)
    gateway, = replicas(lab, store, policy("{requests: 9}"), count=1)
    token, admin = mint(lab, "a"), lab.work / "admin-0"
    _, finish = begin_stream(lab, gateway, token)
    pause(store.process.pid)
    assert get(gateway, token) == UNAVAILABLE  # after STORE_ANSWER_MS

    eventually(lambda: lab.keymoat("probe", admin).status == 1)  # after STORE_STALE_MS
    refused = fetch(gateway, token, FREE)
    assert refused.failed == UNAVAILABLE and b"has been revoked" in refused.body
    assert gateway.open().get("/env", basic(token)).failed == UNAVAILABLE
    assert metric(lab, "store_up") == 0 and finish() == b"end"
    os.kill(store.process.pid, signal.SIGCONT)
    eventually(lambda: get(gateway, token) == OK)
    assert lab.keymoat("probe", admin).status == 0 and metric(lab, "store_up") == 1

    store.ask("REPLICAOF", redis.ADDRESS, 1)
    assert get(gateway, token) == UNAVAILABLE
    result = lab.keymoat("revoke", "--store", store.url, token)
    assert result.status == 1 and "nothing is stored" in result.err and "READONLY" in result.err
    os.kill(worker_of(gateway.process.pid), signal.SIGKILL)  # the next has never heard from it
    eventually(lambda: gateway.records("worker_lost"))
    assert get(gateway, token, FREE) == UNAVAILABLE and "READONLY" in said(gateway)
    store.ask("REPLICAOF", "NO", "ONE")
    eventually(lambda: get(gateway, token) == OK)


def test_one_tenant_cannot_fill_the_store(lab):
    store = Redis(lab)
    gateway, = replicas(lab, store, *(policy("{requests: 9, per: client}", name) for name in "ab"),
                        count=1)
    first, second = mint(lab, "a", "--client", "first"), mint(lab, "a")
    assert get(gateway, first) == OK
    kept_ms = int(store.ask("PTTL", store.ask("KEYS", "keymoat:budget:*")))
    assert abs(kept_ms - bounds.TOKEN_TTL_MS - bounds.BUDGET_RENEWAL_MS) < 600_000
    accounts = store.ask("KEYS", "keymoat:budgets:*")
    store.ask("EVAL", f"for n = 2, {bounds.BUDGET_ACCOUNTS_MAX} do "
              "redis.call('ZADD', KEYS[1], 9e12, n) end", 1, accounts)
    refused = fetch(gateway, second)
    assert refused.denied == OVER and b"no room" in refused.body
    assert get(gateway, first) == get(gateway, mint(lab, "b")) == OK
    store.ask("ZADD", accounts, 1, 2)  # one lapses
    assert get(gateway, second) == OK


def test_tls_a_user_a_database_a_short_name_and_a_unix_socket(lab):
    private, password = Authority("The store's own CA"), "made up:p@ss/word"
    identity = lab.write("store.pem", private.issue("store").pem)
    ca, secret = lab.write("store-ca.pem", private.pem), lab.write("password", password + "\r\n")
    store = Redis(lab, "--port", 0, "--tls-port", redis.PORT, "--tls-cert-file", identity,
                  "--tls-key-file", identity, "--tls-auth-clients", "no")
    store.ask("ACL", "SETUSER", "keymoat", "on", f">{password}", "~keymoat:*", "+@read", "+@write",
              "+@scripting", "+select", "+time", "-@dangerous")
    with (lab.etc / "resolv.conf").open("a") as file:
        file.write("search elsewhere.test example.test\n")
    lab.dns.answers["store"] = lab.dns.answers["store.elsewhere.test"] = []
    by_tls = ["--store", "rediss://keymoat@store/5", "--store-password-file", secret]
    by_socket = {"KEYMOAT_STORE": f"unix://keymoat:made%20up:p%40ss%2Fword@{store.socket}?db=5"}
    policies = [policy("{requests: 2}")]
    one = Gateway(lab, policies, args=[*by_tls, "--store-ca", ca])
    two = Gateway(lab, policies, "192.0.2.51", env=by_socket)
    token = mint(lab, "a")
    assert [get(one, token), get(two, token), get(one, token)] == [OK, OK, OVER]
    kept_ms = int(store.ask("-n", 5, "PTTL", store.ask("-n", 5, "KEYS", "keymoat:budget:*")))
    assert abs(kept_ms - bounds.BUDGET_IDLE_MS) < 600_000 and store.ask("DBSIZE") == "0"

    assert "could not be verified" in lab.keymoat("revoke", *by_tls, token).err
    assert "write rediss://" in lab.keymoat("revoke", "--store", store.url, token).err
    wrong = lab.keymoat("revoke", "--store", f"unix://keymoat:wrong@{store.socket}", token)
    assert "does not accept the user and password" in wrong.err
    store.ask("CONFIG", "SET", "requirepass", password)
    assert "--store-password-file" in lab.keymoat("revoke", "--store", f"unix://{store.socket}",
                                                  token).err
    assert "made" not in revoke(lab, token, env=by_socket).err
    eventually(lambda: get(one, token) == REVOKED)
    assert "made" not in one.stop().err + two.stop().err


def test_tenants_whose_names_have_one_short_hash_share_no_budget(lab):
    names = "team-45382", "team-65093"
    gateway = Gateway(lab, [policy("{requests: 1/day}", name) for name in names])
    for name in names:
        token = mint(lab, name)
        assert [get(gateway, token), get(gateway, token)] == [OK, OVER]
