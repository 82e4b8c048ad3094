"""`./bootstrap bench`: every work for every proxy in turn, for several rounds."""
import argparse
import json
import os
import platform
import re
import ssl
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lab import Lab, Machine, namespaces

from . import (far, guards, hot, neighbour, project, report, sandbox_runtime, sessions, solo,
               tenants, works)
from .proxies import (PEERS, Baseline, H2o, Haproxy, Keymoat, LeanHaproxy, LeanNginx, Mitmproxy,
                      Nginx, Proxy, pin)
from .site import BOTH_CORES, CIPHER, GROUP, LOAD_CORE, SOURCE, Server, Site
from .works import Findings

IN_PASSES = ["http1", "http2", "bulk", "connections", "latency"]
WORKS = [*IN_PASSES, "second-rig", "memory", "far", "prompt", "npm", "sandbox-runtime", "guards",
         "start", "allow", "project", "tenants", "sessions", "neighbour", "growth"]
PASSES = 3
MANUAL = SOURCE / "docs/performance.md"


class SystemRoots:
    """The machine's public roots. Their number and size weigh on the start of a sandbox."""
    BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")

    def __init__(self) -> None:
        self.bundle = self.BUNDLE.read_bytes()
        self.links = {path: path.readlink() for path in self.BUNDLE.parent.iterdir()
                      if path.is_symlink()}

    def copy_into(self, lab: Lab) -> None:
        self.BUNDLE.write_bytes(self.bundle + lab.ca.pem)
        for path, target in self.links.items():
            path.symlink_to(target)


def one_pass(lab: Lab, site: Site, proxies: list[Proxy], chosen: list[str]) -> Findings:
    # For some 40 ms after a turn of mitmproxy's, whoever comes next has its slowest requests.
    slow: list[Proxy] = [proxy for proxy in proxies if isinstance(proxy, Mitmproxy)]
    quick = [proxy for proxy in proxies if proxy not in slow]
    for group in [quick, slow] if slow else [quick]:
        for figure in works.LOADS:
            if figure.partition("_")[0] in chosen:
                yield from works.requests(group, figure).items()
        if "bulk" in chosen:
            yield from works.bulk(group)
        if "connections" in chosen:
            yield from works.connections(group).items()
        if "latency" in chosen:
            yield from works.latency(Proxy(lab, site), group).items()


@contextmanager
def running(lab: Lab, site: Site, kinds: list[type[Proxy]]) -> Iterator[list[Proxy]]:
    with ExitStack() as stack:
        proxies = [stack.enter_context(kind(lab, site)) for kind in kinds]
        for proxy in proxies:
            works.h2load(proxy, ["--h1", "-c32"], 3000)  # to fill its pool
        yield proxies


def second_rig(lab: Lab, server: Server, kinds: list[type[Proxy]]) -> Findings:
    """The server offers HTTP/2, the peers keep no log, and the scheduler places everything."""
    lean: dict[type[Proxy], type[Proxy]] = {Nginx: LeanNginx, Haproxy: LeanHaproxy}
    rivals = [lean.get(kind, kind) for kind in kinds if kind not in (H2o, Mitmproxy)]
    with running(lab, server.http2, rivals) as proxies:
        pin([pid for proxy in proxies for pid in proxy.pids + proxy.workloads], BOTH_CORES)
        with on_both_cores(server):
            for figure in [*works.LOADS] * PASSES:
                for name, figures in works.requests(proxies, figure).items():
                    yield name, {f"{figure}_second": figures[figure]}


@contextmanager
def on_both_cores(server: Server) -> Iterator[None]:
    """For the server, this process, and whatever it starts meanwhile."""
    pin([os.getpid(), server.pid], BOTH_CORES)
    yield
    pin([os.getpid(), server.pid], [LOAD_CORE])


def against_peers(lab: Lab, server: Server, kinds: list[type[Proxy]],
                  chosen: list[str]) -> Findings:
    if set(chosen) & set(IN_PASSES):
        with running(lab, server.http1, kinds) as proxies:
            for _ in range(PASSES):
                yield from one_pass(lab, server.http1, proxies, chosen)
    if "second-rig" in chosen:
        yield from second_rig(lab, server, kinds)
    for kind in kinds if "memory" in chosen else []:
        with kind(lab, server.http1) as proxy:
            yield proxy.name, works.memory(proxy)


def by_itself(lab: Lab, site: Site, chosen: list[str]) -> Iterator[works.Figures]:
    if "guards" in chosen:
        yield from guards.costs(lab, site, PASSES)
    for _ in range(PASSES if "start" in chosen else 0):
        yield solo.start(lab)
    if "allow" in chosen:
        yield from solo.allow(lab)
    if "project" in chosen:
        yield from project.starts(lab, PASSES)
    if "tenants" in chosen:
        yield from tenants.gateway_of_files(lab, PASSES)
        yield from tenants.gateway_of_folder(lab, PASSES)
    if "sessions" in chosen:
        yield from sessions.gateway_of_many(lab, site, PASSES)
    if "neighbour" in chosen:
        yield from neighbour.delays(lab)
    if "growth" in chosen:
        yield from solo.large_policy(lab, site, PASSES)
        yield solo.growth(lab, site)


def one_round(lab: Lab, server: Server, kinds: list[type[Proxy]], tools: Path,
              chosen: list[str]) -> Findings:
    yield from against_peers(lab, server, kinds, chosen)
    with on_both_cores(server):
        if set(chosen) & {"far", "prompt", "npm"}:
            yield from far.compare(lab, server, tools, chosen, PASSES)
        if "sandbox-runtime" in chosen:
            yield from sandbox_runtime.compare(lab, server.http2, tools, PASSES)
    yield from (("keymoat", figures) for figures in by_itself(lab, server.http1, chosen))


@contextmanager
def lab_on_disk(keymoat: Path, tools: Path, parent: Path) -> Iterator[tuple[Lab, Server]]:
    """A test's lab is all in memory. In this one, logs, homes and working folders are not."""
    roots = SystemRoots()
    namespaces.enter()
    os.sched_setaffinity(0, [LOAD_CORE])
    with Machine(keymoat) as machine, tempfile.TemporaryDirectory(dir=parent) as folder, \
            machine.reachable(tools, SOURCE):
        machine.root = Path(folder)
        machine.root.chmod(0o755)
        with Lab(machine) as lab:
            server = Server(lab)
            roots.copy_into(lab)
            yield lab, server


def measure(keymoat: Path, tools: Path, options: argparse.Namespace) -> report.Samples:
    samples: report.Samples = defaultdict(lambda: defaultdict(list))
    kinds: list[type[Proxy]] = [Keymoat, *(peer for peer in PEERS if peer.name in options.peers)]
    baseline = options.baseline and options.baseline.read_bytes()
    with lab_on_disk(keymoat, tools, options.disk) as (lab, server):
        if baseline:
            Baseline.program = lab.write(lab.root / "baseline/keymoat", baseline, 0o755)
            kinds.append(Baseline)
        for turn in range(options.rounds):
            print(f"round {turn + 1} of {options.rounds}", file=sys.stderr)
            for name, figures in one_round(lab, server, kinds, tools, options.works):
                for figure, value in figures.items():
                    samples[name][figure].append(value)
            kinds.append(kinds.pop(0))
    return samples


def parse_options() -> argparse.Namespace:
    peers = [peer.name for peer in PEERS]
    parser = argparse.ArgumentParser(prog="./bootstrap bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--works", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--baseline", type=Path, help="another build of keymoat, to compare with")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"),
                        help="a folder on a disk, open to all users (default: /var/tmp)")
    parser.add_argument("--publish", action="store_true",
                        help="put the figures in docs/performance.md, and redraw its chart")
    parser.add_argument("--profile", action="store_true",
                        help="instead of measuring, write proxy/hot.ld anew (needs perf and root)")
    options = parser.parse_args()
    if options.publish and options.peers != peers:
        parser.error("--publish needs all the peers")
    if file_system_of(options.disk) in ("tmpfs", "ramfs"):
        parser.error(f"{options.disk} is in memory: name a folder on a disk with --disk")
    return options


def file_system_of(folder: Path) -> str:
    return subprocess.run(["findmnt", "-nfo", "FSTYPE", "-T", folder], capture_output=True,
                          text=True, check=True).stdout.strip()


def caption(options: argparse.Namespace) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    congestion = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    return (f"Measured on: {processor[0] if processor else platform.machine()}, "
            f"Linux {platform.release()} with {congestion}, {file_system_of(options.disk)}, "
            f"OpenSSL {ssl.OPENSSL_VERSION.split()[1]}; {CIPHER} and {GROUP}; "
            f"{options.rounds} round{'s' * (options.rounds != 1)}.")


def main() -> None:
    options, keymoat = parse_options(), Path(os.environ["KEYMOAT"])
    tools = keymoat.resolve().with_name("bench")
    if options.profile:
        with lab_on_disk(keymoat, tools, options.disk) as (lab, server):
            return hot.write_script(lab, server)
    if set(options.works) & {"npm", "sandbox-runtime"} and not (tools / "npm/.list").exists():
        sys.exit("bench: npm and sandbox-runtime take Node from conda-forge. Put micromamba in "
                 "PATH, or choose other works with --works")
    try:
        samples = measure(keymoat, tools, options)
    except namespaces.Refused as refusal:
        sys.exit(f"bench: {refusal}")

    keymoat.with_name("bench.json").write_text(json.dumps(samples))
    lines = [caption(options), *report.tables(samples)]
    print(*lines, sep="\n")
    keymoat.with_name("performance.svg").write_text(report.chart(samples))
    print(f"\nThe samples and a chart are in {keymoat.parent}.", file=sys.stderr)
    if options.publish:
        MANUAL.write_text(report.update(MANUAL.read_text(), lines))
        if all(row.figure in samples["keymoat"] for row in report.ROWS):
            MANUAL.with_suffix(".svg").write_text(report.chart(samples))


if __name__ == "__main__":
    main()
