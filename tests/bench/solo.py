"""Figures for keymoat alone: how it starts, and how its costs grow."""
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

from lab import Lab

from . import works
from .proxies import Keymoat, LargeKeymoat, policy_of
from .site import FILES, LOAD_CORE, PROXY_CORE, Site
from .works import Client, Figures

TURNS, STARTS = 6, 5
BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]


def wall_milliseconds(lab: Lab, command: Sequence[object], times: int) -> float:
    script = f'a=$(date +%s%N); for _ in $(seq {times}); do "$@" || exit; done; ' \
             "echo $(($(date +%s%N) - a))"
    result = lab.spawn("taskset", "-c", f"{LOAD_CORE},{PROXY_CORE}", "sh", "-c", script, "sh",
                       *command, env={"EXAMPLE_TOKEN": lab.secret}).wait()
    assert result.status == 0, result.err
    return int(result.out) / times / 1e6


def true_in_keymoat(lab: Lab) -> Sequence[object]:
    policy = lab.write(lab.root / "start.json", policy_of(10, 1))
    return [lab.machine.keymoat, "run", "-p", policy, "--", "true"]


def start(lab: Lab) -> Figures:
    commands = {"start": true_in_keymoat(lab), "bubblewrap": [*BUBBLEWRAP, "true"]}
    figures = dict.fromkeys(commands, 0.0)
    for _ in range(TURNS):  # short ones, since the machine's speed drifts
        for name, command in commands.items():
            figures[name] += wall_milliseconds(lab, command, STARTS) / TURNS
    return figures


def allow(lab: Lab) -> Iterator[Figures]:
    """The command returns once its rule is in force."""
    with lab.start(args=["--live", "-q"]) as box:
        for number in range(TURNS * STARTS):
            command = [lab.machine.keymoat, "allow", "-q", f"GET docs.example.test/{number}"]
            yield {"allow": wall_milliseconds(lab, command, 1)}
            assert box.get(f"https://docs.example.test/{number}").status == 200


def verify_rate(lab: Lab, proxy: Keymoat) -> float:
    """MB a second, of the log as it stands."""
    began = time.perf_counter()
    result = lab.keymoat("audit", "verify", proxy.box.log)
    seconds = time.perf_counter() - began
    assert result.status == 3, result
    return proxy.box.log.stat().st_size / seconds / 1e6


def large_policy(lab: Lab, site: Site, passes: int) -> Iterator[Figures]:
    with Keymoat(lab, site) as small, LargeKeymoat(lab, site) as large:
        for _ in range(passes):
            costs = works.requests([small, large], "http1")
            yield {"small_policy": costs[small.name]["http1"],
                   "large_policy": costs[large.name]["http1"]}


def growth(lab: Lab, site: Site) -> Figures:
    figures = {}
    for size, requests in ("short", 10_000), ("long", 100_000):
        with Keymoat(lab, site) as proxy:
            seconds = works.cpu_for(proxy, lambda: works.h2load(proxy, ["--h1", "-c32"], requests))
            figures[f"log_{size}"] = seconds / requests * 1e6
            figures[f"verify_{size}"] = verify_rate(lab, proxy)
    for size in "medium", "large":
        with Keymoat(lab, site) as proxy:
            times = 3 * FILES["v1/large"] // FILES[f"v1/{size}"]
            figures[f"body_{size}"] = works.transfer([proxy], Client.get, f"v1/{size}",
                                                     times)[proxy]
            figures[f"stalled_{size}"] = works.holding(proxy, f"v1/{size}", 50)[0]
    with Keymoat(lab, site) as proxy, closing(Client(proxy)) as client:
        client.get("v1/small")
        figures["few"], figures["few_cpu"] = works.holding(proxy, "v1/events", 500)
    return figures
