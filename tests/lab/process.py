"""One keymoat process, and the checks that every one of them must pass when it ends."""
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import audit
from .server import WAIT_S

SANITIZER_REPORT = re.compile(r"\w+Sanitizer|runtime error:")
HEAD = re.compile(r"keymoat: audit head ([0-9a-f]{64})\n")
T = TypeVar("T")


@dataclass
class Result:
    status: int
    out: str
    err: str
    log: Path | None = None
    head: str | None = None

    def __post_init__(self) -> None:
        """Nearly every run tells its head, so that line is kept apart from what else it said."""
        if found := HEAD.search(self.err):
            self.head, self.err = found[1], HEAD.sub("", self.err)

    def records(self, kind: str | None = None) -> list[audit.Record]:
        assert self.log, "there is no audit log"
        return [record for record in audit.read(self.log) if kind in (None, record["type"])]


class Process:
    """Output goes to files, which never fill, unless `options` (Popen's) say otherwise."""

    def __init__(self, command: list[str], **options: Any) -> None:
        self.command = command
        self.out, self.err = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        defaults: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": self.out,
                                    "stderr": self.err, "start_new_session": True}
        self.popen = subprocess.Popen(command, **(defaults | options))
        self.pid = self.popen.pid
        self.result: Result | None = None

    def wait(self) -> Result:
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(WAIT_S * 2)
        hung = self.popen.returncode is None
        result = self.kill()
        assert not hung, f"it did not end:\n{result.err}"
        assert not SANITIZER_REPORT.search(result.err), result.err
        return result

    def kill(self) -> Result:
        if not self.result:
            if self.popen.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)
                self.popen.kill()
            with self.out, self.err:
                status = self.popen.wait()
                self.out.seek(0)
                self.err.seek(0)
                self.result = Result(status, self.out.read().decode(errors="replace"),
                                     self.err.read().decode(errors="replace"))
        return self.result


def eventually(condition: Callable[[], T]) -> T:
    """The first true value of `condition`, for the few events that nothing announces."""
    deadline = time.monotonic() + WAIT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def status_of(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def folder_of(pid: int) -> str | None:
    """Its working folder, unless it has ended or is another's."""
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/cwd")
    return None


def pause(pid: int) -> None:
    """Stop it. The signal may go to any of its threads, and the others run on for a while."""
    def runs(thread: str) -> bool:
        with suppress(OSError):
            return not status_of(int(thread))["State"].startswith("T")
        return False

    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: not any(map(runs, os.listdir(f"/proc/{pid}/task"))))


def worker_of(pid: int) -> int:
    """Waits until that keymoat has one."""
    [worker] = eventually(lambda: [child for child, status in children_of(pid).items()
                                   if status["Name"] == "keymoat-worker"])
    return worker


def children_of(pid: int) -> dict[int, dict[str, str]]:
    """The status of each living child."""
    children = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            status = status_of(int(entry))
            if status["PPid"] == str(pid) and not status["State"].startswith("Z"):
                children[int(entry)] = status
    return children
