"""A gateway with many sessions, each with its own token, values and secret."""
import json
import re
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

from lab import Lab, bounds, process_stats
from lab.gateway import Gateway
from lab.redis import Redis
from lab.signer import Signer

from .proxies import Proxy
from .site import FILES, KIB, NAME, PROXY_CORE, Site, in_memory
from .works import Figures, cpu_in_turns

TENANTS, LIVE, AT_ONCE = 100, 10_000, 32
PASSING = 1_000_000
USERS = 20_000  # more than a worker keeps, so that a passing user's secret is read anew
assert USERS > bounds.SESSION_SECRETS_MAX

# The server wants the lab's secret, which is each tenant's. The session's goes beside it.
POLICY = json.dumps({"session": {"repo": "acme/*", "user": "*", "area": "*"}, "services": {"api": {
    "hosts": [NAME], "deny": "/repos/{session:repo}/keys/**",
    "allow": ["GET /{session:area}/**", *(f"GET /repos/{{session:repo}}/{n}/**" for n in range(8))],
    "credential": [
        {"from": {"file": "team"},
         "inject": {"header": "Authorization", "value": "Bearer {secret}"}},
        {"from": {"file": "users/{session:user}"},
         "inject": {"header": "X-User-Key", "value": "{secret}"}}]}}})


def write_tenants(lab: Lab, folder: Path) -> None:
    for tenant in range(TENANTS):
        lab.write(folder / f"policies/t{tenant}.yaml", POLICY)
        lab.write(folder / f"secrets/t{tenant}/team", lab.secret)
        users = lab.write(folder / f"secrets/t{tenant}/users/none", "").parent
        for user in range(tenant, USERS, TENANTS):
            (users / f"u{user}").write_text(f"made_up_{hash(str(user)) % 16**16:016x}{user:016x}")


class Sessions(Proxy):
    """A gateway, whose clients send their tokens with each request."""
    afterwards = 0.05 + bounds.AUDIT_CHECKPOINT_MS / 1000

    def __init__(self, lab: Lab, site: Site, folder: Path, port: int, *args: object) -> None:
        super().__init__(lab, site)
        self.gateway = Gateway(
            lab, [], "127.0.0.1", wrapper=["taskset", "-c", str(PROXY_CORE)], port=port,
            args=["--tokens", "--policy-dir", folder / "policies", "--secrets-dir",
                  folder / "secrets", *args])
        self.callback(self.remove_logs)
        self.callback(self.gateway.process.kill)
        self.pids = list(process_stats.family(self.gateway.process.pid))
        self.signer = Signer(lab)
        self.sockets = [self.enter_context(self.dial()) for _ in range(AT_ONCE)]
        self.send(self.requests([0] * AT_ONCE))  # until then, a connection has only seconds

    def remove_logs(self) -> None:
        for log in self.gateway.log.parent.glob("audit*"):
            log.unlink()

    def dial(self) -> socket.socket:
        return socket.create_connection((self.gateway.address, self.gateway.port))

    def requests(self, numbers: Iterable[int], per_user: int = 1) -> Iterator[bytes]:
        """One for each of these sessions."""
        for number in numbers:
            user = (number // (TENANTS * per_user) * TENANTS + number % TENANTS) % USERS
            token = self.signer.token(f"t{number % TENANTS}", f"run-{number}", area="v1",
                                      repo=f"acme/r{number}", user=f"u{user}")
            yield (f"GET https://{NAME}/v1/small HTTP/1.1\r\nHost: {NAME}\r\n"
                   f"Proxy-Authorization: Bearer {token}\r\n\r\n").encode()

    def send(self, requests: Iterable[bytes], sockets: list[socket.socket] | None = None) -> int:
        """Returns how many there were."""
        rest, count = iter(requests), 0
        while batch := list(zip(sockets or self.sockets, rest)):
            for sock, request in batch:
                sock.sendall(request)
            for sock, _ in batch:
                read_answer(sock)
            count += len(batch)
        return count

    def settled_kib(self) -> int:
        time.sleep(self.afterwards)
        return sum(map(process_stats.memory_kib, self.pids))


def read_answer(sock: socket.socket) -> None:
    data = b""
    while len(data.partition(b"\r\n\r\n")[2]) < FILES["v1/small"]:
        piece = sock.recv(16 * KIB)
        data += piece
        assert piece and data.startswith(b"HTTP/1.1 200"), data


def cpu_and_idle_memory(one: Sessions, many: Sessions, passes: int) -> Iterator[Figures]:
    many.send(islice(cycle(many.requests(range(LIVE, LIVE + TENANTS))), 100 * TENANTS))
    before, live = many.settled_kib(), list(many.requests(range(LIVE)))
    many.send(live)
    yield {"session_idle": (many.settled_kib() - before) / LIVE}

    typical = list(one.requests([LIVE // 2 + TENANTS // 2]))  # its names are as long as most
    turns: dict[Proxy, Iterator[bytes]] = {one: cycle(typical), many: cycle(live)}

    def work(gateway: Proxy) -> float:
        assert isinstance(gateway, Sessions)
        return gateway.send(islice(turns[gateway], 1000))

    one.send(islice(turns[one], 2 * LIVE))  # as many as the other has had
    for _ in range(passes):
        costs = cpu_in_turns([one, many], 20, work)
        yield {"sessions_one": costs[one] * 1e6, "sessions_many": costs[many] * 1e6}

    with ExitStack() as held:
        before, count = many.settled_kib(), 5000
        for start in range(0, count, 25):
            many.send(live[start:start + 25], [held.enter_context(many.dial()) for _ in range(25)])
        yield {"session_connection": (many.settled_kib() - before) / count}


def memory_as_they_pass(gateway: Sessions) -> Figures:
    """The first tenth fill the worker's table of users, and the rest turn it over."""
    gateway.send(gateway.requests(range(PASSING // 10), per_user=5))
    early = gateway.settled_kib()
    gateway.send(gateway.requests(range(PASSING // 10, PASSING), per_user=20))
    return {"sessions_early": early / KIB, "sessions_late": gateway.settled_kib() / KIB}


def commands_at_store(lab: Lab, site: Site, folder: Path) -> Figures:
    """The gateway polls for revocations, so the commands of as long a rest are taken off."""
    redis = Redis(lab)

    def commands() -> int:
        return int(re.findall(r"total_commands_processed:(\d+)", redis.ask("INFO", "stats"))[0])

    with Sessions(lab, site, folder, 3130, "--store", redis.url) as gateway:
        gateway.send(gateway.requests(range(TENANTS)))
        before, began = commands(), time.monotonic()
        count = gateway.send(gateway.requests(range(LIVE)))
        busy, seconds = commands(), time.monotonic() - began
        time.sleep(seconds)
        added = (busy - before) - (commands() - busy)
    redis.process.kill()
    return {"store_commands": added / count}


def gateway_of_many(lab: Lab, site: Site, passes: int) -> Iterator[Figures]:
    with in_memory(lab, "sessions") as folder:
        write_tenants(lab, folder)
        yield commands_at_store(lab, site, folder)
        with Sessions(lab, site, folder, 3131) as one, Sessions(lab, site, folder, 3132) as many:
            yield from cpu_and_idle_memory(one, many, passes)
            yield memory_as_they_pass(one)
