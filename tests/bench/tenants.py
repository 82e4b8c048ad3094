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
LAST_BY_NAME = max(f"team{n}" for n in range(TENANTS))  # a folder is read in that order
ON_BOTH_CORES = ["taskset", "-c", f"{LOAD_CORE},{PROXY_CORE}"]


def policy(number: int, key: Path | str, path: str, *presets: str) -> str:
    include = ["anthropic", *presets]
    return json.dumps({"name": f"team{number}", "include": include, "services": {"api": {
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


def change(new: Path, path: Path, has_taken_effect: Callable[[], bool],
           bystander: Callable[[], bool]) -> tuple[float, float]:
    """In milliseconds: until it has taken effect, and the bystander's slowest request meanwhile."""
    gc.disable()  # as timeit does: a pause of this program's would be taken for the gateway's
    new.rename(path)
    began, slowest = time.perf_counter(), 0.0
    while not has_taken_effect():
        for _ in range(20):
            before = time.perf_counter()
            assert bystander()
            slowest = max(slowest, time.perf_counter() - before)
    gc.enable()
    return (time.perf_counter() - began) * 1000, slowest * 1000


def gateway_of_files(lab: Lab, passes: int) -> Iterator[Figures]:
    folder = lab.folder(f"tenants-{next(lab.serial)}")
    keys = [lab.write(folder / f"{n}.key", lab.secret) for n in range(TENANTS)]
    files = [lab.write(folder / f"{n}.json", policy(n, key, "/v1/small"))
             for n, key in enumerate(keys)]
    lab.write(lab.home / ".npmrc", "registry=https://registry.example.test/")
    changed, last = mint(lab, "team0"), mint(lab, f"team{TENANTS - 1}")
    began = time.perf_counter()
    gateway = Gateway(lab, [], "127.0.0.1", env={"ANTHROPIC_API_KEY": "made-up-0f3a91"},
                      args=["--tokens", "-p", "npm", *(f"--policy={file}" for file in files)],
                      wrapper=ON_BOTH_CORES)
    other = client_of(gateway, last)
    yield {"tenants_start": (time.perf_counter() - began) * 1000}

    for turn in range(passes):
        wanted, path = (200, "/v1/small") if turn % 2 else (403, "/other")
        own = client_of(gateway, changed)
        taken, stall = change(lab.write(folder / "new", policy(0, keys[0], path)), files[0],
                              lambda: status(own, changed) == wanted,
                              lambda: status(other, last) == 200)
        yield {"tenant_change": taken, "tenant_stall": stall}
        own = client_of(gateway, leaver := mint(lab, "team1"))
        taken, stall = change(lab.write(folder / "new", leaver), identity_of(lab) / "revoked",
                              lambda: status(own, leaver) == 407,
                              lambda: status(other, last) == 200)
        yield {"revocation": taken, "revocation_stall": stall}
    gateway.process.kill()
    gateway.log.unlink()
    (lab.home / ".npmrc").unlink()


def write_volume(lab: Lab, volume: Path, version: int, path_of_last: str) -> Path:
    """Every file anew, as the kubelet writes a ConfigMap. Returns the link that is to be ..data."""
    for n in range(TENANTS):
        path = path_of_last if f"team{n}" == LAST_BY_NAME else "/v1/small"
        lab.write(volume / f"..{version}/team{n}.yaml",
                  policy(n, "key", path, f"github-write=acme/r{n}"))
    (link := volume / "..next").symlink_to(f"..{version}")
    return link


def gateway_of_folder(lab: Lab, passes: int) -> Iterator[Figures]:
    volume, secrets = (lab.folder(f"{name}-{next(lab.serial)}") for name in ("volume", "secrets"))
    write_volume(lab, volume, 0, "/v1/small").rename(volume / "..data")
    for n in range(TENANTS):
        (volume / f"team{n}.yaml").symlink_to(f"..data/team{n}.yaml")
        lab.write(secrets / f"team{n}/key", lab.secret)
        for variable in "ANTHROPIC_API_KEY", "GH_TOKEN":
            lab.write(secrets / f"team{n}" / variable, f"made-up-{variable}-{n:08}")
    changed, bystander = mint(lab, LAST_BY_NAME), mint(lab, "team0")
    began = time.perf_counter()
    gateway = Gateway(lab, [], "127.0.0.1", wrapper=ON_BOTH_CORES, port=3129,
                      args=["--tokens", "--policy-dir", volume, "--secrets-dir", secrets])
    client_of(gateway, changed)
    yield {"folder_start": (time.perf_counter() - began) * 1000}

    for turn in range(passes):
        wanted, path = (200, "/v1/small") if turn % 2 else (403, "/other")
        link = write_volume(lab, volume, turn + 1, path)
        own, other = client_of(gateway, changed), client_of(gateway, bystander)
        taken, stall = change(link, volume / "..data", lambda: status(own, changed) == wanted,
                              lambda: status(other, bystander) == 200)
        yield {"folder_change": taken, "folder_stall": stall}
    gateway.process.kill()
    gateway.log.unlink()
