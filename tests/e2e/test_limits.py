"""--timeout, --memory, --pids and --cpus, with cgroups and without."""
import json
import os
from pathlib import Path

import pytest

from lab import kernel, seal

PYTHON = ["/usr/bin/python3", "-ISuc"]
CGROUPS = Path("/sys/fs/cgroup")

COUNT_FORKS = [*PYTHON, """
import os, signal
count = 1
try:
    while count < 50:
        os.fork() or signal.pause()
        count += 1
finally:
    print(count)
"""]


def allocate(mebibytes):
    return [*PYTHON, f"b'x' * ({mebibytes} << 20); print('allocated')"]


@pytest.fixture
def delegated(lab, admit):
    return lambda command, *args: admit(
        lambda wrapper, gate: lab.launch(command, args=args, wrapper=wrapper, stdin=gate))


# Time

def test_timeout_asks_everything_to_end(lab):
    script = "(trap 'echo child; exit' TERM; sleep 600 & wait) & trap 'wait; exit 0' TERM; wait"
    result = lab.run(script, args=["--timeout", "0.7"])
    assert (result.status, result.out) == (124, "child\n")
    assert "ran out of time" in result.err
    assert result.records("end")[0]["exit_status"] == 124


def test_timeout_kills_what_will_not_end(lab):
    result = lab.run("trap '' TERM; kill -STOP $$; sleep 600", policy="limits: {timeout: 300ms}")
    assert result.status == 124


def test_command_that_ends_in_time_keeps_its_status(lab):
    result = lab.run("sleep 0.1; exit 124", args=["--timeout=1h30m"],
                     policy="limits: {timeout: 1ms}")
    assert (result.status, result.err) == (124, "")


def test_lowest_limit_of_several_policies_holds(lab):
    for first, second in ("1h", "50ms"), ("50ms", "1h"):
        other = lab.write("other.yaml", f"limits: {{timeout: {first}}}")
        result = lab.run("sleep 600", args=["-p", other], policy=f"limits: {{timeout: {second}}}")
        assert result.status == 124


@pytest.mark.parametrize(("args", "policy", "message"), [
    (["--timeout", "soon"], None, "--timeout: expected a time"),
    (["--memory", "512"], None, "--memory: expected a size"),
    ([], "limits: {pids: 0}", ":1:16: expected a whole number"),
    ([], "limits: {cpu: 2}", "cpus"),
    (["--best-effort", "--fail-closed"], None, "contradict"),
])
def test_mistake_is_named(lab, args, policy, message):
    result = lab.run("true", args=args, policy=policy)
    assert result.status == 125
    assert message in result.err


# With cgroups

def test_memory_is_limited(delegated):
    assert delegated(allocate(8), "--memory", "128MiB").out == "allocated\n"
    result = delegated(allocate(256), "--memory", "128MiB")
    assert (result.status, result.out) == (137, "")


def test_processes_are_limited_by_a_cgroup(delegated):
    assert delegated(COUNT_FORKS, "--pids", "7").out == "7\n"
    assert "/sandbox" in delegated(["cat", "/proc/self/cgroup"], "--pids", "1").out


def test_fraction_of_a_cpu_is_enforced(delegated):
    script = """
        path=$(grep -E '[:,]cpu[:,]|^0::.*keymoat' /proc/self/cgroup | cut -d: -f3)
        cd /sys/fs/cgroup/cpu$path/.. || cd /sys/fs/cgroup$path/..
        until grep -q '^nr_throttled [1-9]' cpu.stat; do :; done
        cat cpu.cfs_quota_us cpu.max"""
    assert delegated(["sh", "-c", script], "--cpus", "0.25").out.split()[0] == "25000"


def test_doctor_finds_the_cgroups(lab, admit):
    result = admit(lambda wrapper, gate: (
        lab.spawn(*wrapper, lab.machine.keymoat, "doctor", stdin=gate), None))
    assert result.out.splitlines()[-1].split()[:2] == ["ok", "cgroups"]


# Without

def test_processes_are_limited_by_rlimit(lab, no_cgroups):
    assert lab.run(COUNT_FORKS, args=["--pids", "7"]).out == "7\n"
    assert lab.run("ulimit -u 100", args=["--pids", "7"]).status == 1


def test_cpus_are_limited_by_affinity(lab, no_cgroups):
    result = lab.run("nproc; taskset -p ffff $$ >&2", args=["--cpus", "1"])
    assert (result.status, result.out) == (1, "1\n")


@pytest.mark.parametrize("args", [["--memory", "1G"], ["--cpus", "0.5", "--fail-closed"]])
def test_limit_that_cannot_be_enforced_is_refused(lab, no_cgroups, args):
    result = lab.run("touch started", args=args)
    assert result.status == 125
    assert "systemd user session" in result.err and "--best-effort" in result.err
    assert not (lab.work / "started").exists()


@pytest.mark.skipif(os.getuid() != 0, reason="needs the host's root")
def test_root_is_refused_an_rlimit_that_would_not_bind_it(lab, no_cgroups, monkeypatch):
    monkeypatch.setattr(lab.machine, "as_user", list)
    result = lab.launch(["true"], args=["--pids", "7"])[0].wait()
    assert result.status == 125
    assert "for root" in result.err


def test_best_effort_says_what_it_does_without(lab, no_cgroups):
    result = lab.run(allocate(256), args=["--memory", "128M", "--best-effort", "-q"])
    assert "running without cgroups: memory" in result.err and "MemoryError" in result.err
    assert [record["feature"] for record in result.records("waiver")] == ["cgroups"]


def test_best_effort_never_waives_the_network_boundary(lab):
    result = lab.run("touch started", args=["--best-effort"], wrapper=kernel.without_nftables())
    assert result.status == 125
    assert not (lab.work / "started").exists()


# Through a stand-in for systemd

@pytest.mark.skipif(not Path("/usr/bin/busctl").exists(), reason="there is no busctl to cover")
def test_systemd_is_asked_and_its_refusal_is_not_success(lab, no_cgroups):
    (CGROUPS / "cgroup.controllers").touch()
    lab.enter_context(lab.machine.tmpfs(Path("/run")))
    Path("/run/systemd/system").mkdir(parents=True)
    busctl = lab.write("busctl", "#!/usr/bin/python3\nimport json, sys\n"
                       "json.dump(sys.argv[1:], open('asked', 'w')); sys.exit(1)", 0o755)
    seal.mount(busctl, "/usr/bin/busctl", flags=seal.MS_BIND)
    lab.callback(seal.unmount, "/usr/bin/busctl")
    assert lab.run("true", args=["--memory=1G", "--pids=9", "--cpus=1.5"]).status == 125
    asked = " ".join(json.loads((lab.work / "asked").read_text()))
    assert asked.startswith("--user ") and ".scope fail 6 PIDs au 1 " in asked
    assert asked.endswith("MemoryMax t 1073741824 MemorySwapMax t 0 TasksMax t 10 "
                          "CPUQuotaPerSecUSec t 1500000 0")
