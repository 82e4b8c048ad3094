"""keymoat exec: a further command in a live run's sandbox. test_terminal.py has its terminal."""
import os
import signal
import subprocess

import pytest

from lab.process import eventually

SLEEPERS = "sleep 4321 & sleep 4321 & echo ready; wait"
CONFINEMENT = r"""
    readlink /proc/self/ns/*; grep -E '^(Cap|Seccomp|NoNewPrivs|[UG]id|Umask)' /proc/self/status
    cat /proc/self/{limits,cgroup,mountinfo}; pwd; env | grep -Ev '^(_|SHLVL|LC_CTYPE)=' | sort
    cat ~/private || true; ls /proc/self/fd; unshare -Urm mount -t tmpfs none /tmp || echo no"""


@pytest.fixture
def box(lab):
    lab.spawn("git", "init", "-q").wait()
    return lab.start(args=["--live", "--pids", "300", "--best-effort", "-q"])


def start(lab, script, **options):
    return lab.spawn(lab.machine.keymoat, "exec", "--", "bash", "-c", script, **options)


def start_sleeper(lab, script=SLEEPERS):
    caller = start(lab, script, stdout=subprocess.PIPE)
    assert lab.enter_context(caller.popen.stdout).readline() == b"ready\n"
    return caller


def test_command_has_the_workloads_confinement_and_nothing_of_the_callers(lab, box):
    lab.write(lab.home / "private", "not for the sandbox")
    with open(lab.home / "private") as private:
        ran = start(lab, CONFINEMENT, pass_fds=[private.fileno()],
                    env={"EXAMPLE_TOKEN": lab.secret, "OF_THE_CALLER": "1"}).wait()
    assert ran.out == box.sh(CONFINEMENT).out and box.placeholder in ran.out
    assert lab.secret not in ran.out and "not for the sandbox" not in ran.out

    start(lab, 'curl -sH "Authorization: Bearer $EXAMPLE_TOKEN" https://api.example.test/;'
               'curl -s https://denied.example.test/; echo shared > /tmp/file').wait()
    assert lab.origin.last.headers["authorization"] == f"Bearer {lab.secret}"
    assert box.read("/tmp/file") == b"shared\n"
    run = box.stop()
    assert [record["program"] for record in run.records("exec")] == ["bash", "bash"]
    assert [record["verdict"] for record in run.records("request")] == ["allow", "deny"]


def test_status_pipes_folder_and_signals_are_the_callers(lab, box):
    folder = lab.write("sub/input", "piped\n").parent
    with open(folder / "input") as given:
        ran = start(lab, "cat; printenv PWD; /bin/pwd; echo err >&2; exit 7", stdin=given,
                    cwd=folder).wait()
    assert (ran.status, ran.out, ran.err) == (7, f"piped\n{folder}\n{folder}\n", "err\n")
    assert start(lab, "kill -USR1 $$").wait().status == 128 + signal.SIGUSR1
    missing = lab.keymoat("exec", "--", "no-such-program")
    assert missing.status == 127 and "command not found" in missing.err
    nohup = lab.spawn("nohup", lab.machine.keymoat, "exec", "--", "sh", "-c", "kill -HUP $$")
    assert nohup.wait().status == 0

    caller = start_sleeper(lab, "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done")
    os.kill(caller.pid, signal.SIGTERM)
    assert caller.wait().status == 9


def test_it_ends_with_its_caller_and_with_the_run(lab, box):
    def sleepers():
        return box.sh("grep -la '^sleep.4321' /proc/*/cmdline").out.split()

    caller = start_sleeper(lab, f"set -m; kill -STOP $PPID; {SLEEPERS}")
    eventually(lambda: len(sleepers()) == 2)
    caller.kill()
    eventually(lambda: not sleepers())

    assert start(lab, "kill -KILL $PPID; sleep 4321").wait().status == 137
    eventually(lambda: not sleepers())

    caller = start_sleeper(lab)
    assert box.stop().status == 0
    ended = caller.wait()
    assert ended.status == 137 and "ended with the run" in ended.err


def test_workload_cannot_use_it_or_reach_its_leader(lab):
    assert "no live run" in lab.keymoat("exec", "--", "true").err
    sealed = lab.start()
    assert lab.keymoat("exec", "--", "touch", "made").status == 125
    sealed.stop()

    box = lab.start(args=["--live", "--read", lab.machine.keymoat])
    assert box.sh(f"{lab.machine.keymoat} exec -- touch made").status == 125
    assert not (lab.work / "made").exists()
    ran = start(lab, "for part in fd/3 mem environ; do cat /proc/$PPID/$part; done").wait()
    assert ran.err.count("Permission denied") == 3
