"""A gateway with many tenants: its start, and what changing one does to another."""
import gc
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from lab import Lab
from lab.client import Connection
from lab.gateway import Gateway, basic, identity_of, mint

from .site import LOAD_CORE, NAME, PROXY_CORE
from .works import Figures

TENANTS = 2_000


def policy(number: int, key: Path, path: str) -> str:
    return json.dumps({"name": f"team{number}", "include": ["anthropic"], "services": {"api": {
        "hosts": [NAME], "allow": [f"GET {path}", *(f"GET /items/{n}/**" for n in range(9))],
        "credential": {"from": {"file": str(key)},
                       "inject": {"header": "Authorization", "value": "Bearer {secret}"}}}}})


def client_of(gateway: Gateway, token: str) -> Connection:
    client = gateway.open()
    client.host = NAME
    assert client.get(f"https://{NAME}/v1/small", basic(token)).status in (200, 403)
    return client


def status(client: Connection, token: str) -> int:
    return client.get(f"https://{NAME}/v1/small", basic(token)).status


def change(lab: Lab, path: Path, text: str, has_taken_effect: Callable[[], bool],
           bystander: Callable[[], bool]) -> tuple[float, float]:
    """In milliseconds: until it has taken effect, and the bystander's slowest request meanwhile."""
    gc.disable()  # as timeit does: a pause of this program's would be taken for the gateway's
    lab.write(path.with_suffix(".new"), text).rename(path)
    began, slowest = time.perf_counter(), 0.0
    while not has_taken_effect():
        for _ in range(20):
            before = time.perf_counter()
            assert bystander()
            slowest = max(slowest, time.perf_counter() - before)
    gc.enable()
    return (time.perf_counter() - began) * 1000, slowest * 1000


def gateway_of_many(lab: Lab, passes: int) -> Iterator[Figures]:
    folder = lab.folder(f"tenants-{next(lab.serial)}")
    keys = [lab.write(folder / f"{n}.key", lab.secret) for n in range(TENANTS)]
    files = [lab.write(folder / f"{n}.json", policy(n, key, "/v1/small"))
             for n, key in enumerate(keys)]
    lab.write(lab.home / ".npmrc", "registry=https://registry.example.test/")
    changed, last = mint(lab, "team0"), mint(lab, f"team{TENANTS - 1}")
    began = time.perf_counter()
    gateway = Gateway(lab, [], "127.0.0.1", env={"ANTHROPIC_API_KEY": "made-up-0f3a91"},
                      args=["--tokens", "-p", "npm", *(f"--policy={file}" for file in files)],
                      wrapper=["taskset", "-c", f"{LOAD_CORE},{PROXY_CORE}"])
    other = client_of(gateway, last)
    yield {"tenants_start": (time.perf_counter() - began) * 1000}

    for turn in range(passes):
        wanted, path = (200, "/v1/small") if turn % 2 else (403, "/other")
        own = client_of(gateway, changed)
        taken, stall = change(lab, files[0], policy(0, keys[0], path),
                              lambda: status(own, changed) == wanted,
                              lambda: status(other, last) == 200)
        yield {"tenant_change": taken, "tenant_stall": stall}
        own = client_of(gateway, leaver := mint(lab, "team1"))
        taken, stall = change(lab, identity_of(lab) / "revoked", leaver,
                              lambda: status(own, leaver) == 407,
                              lambda: status(other, last) == 200)
        yield {"revocation": taken, "revocation_stall": stall}
    gateway.process.kill()
    gateway.log.unlink()
    (lab.home / ".npmrc").unlink()
