"""An interactive shell, in a tmux of the test's own."""
import socket
import time
from collections.abc import Mapping

from .fixture import Lab
from .process import children_of, eventually


class Tmux:
    """What a test waits for must not be in what it types."""

    def __init__(self, lab: Lab, bashrc: str = "", env: Mapping[str, str] = {}) -> None:
        self.lab, self.socket = lab, lab.folder("tmux") / "socket"
        start = lab.write(lab.root / "bashrc", f"set -b; PS1='prompt> '\n{bashrc}")
        # The SIGCONT that comes with a hang-up cancels a stop that LeakSanitizer awaits for ever.
        lab.spawn("tmux", "-D", "-f", "/dev/null", "-S", self.socket,
                  env={"ASAN_OPTIONS": "detect_leaks=0", **env})
        eventually(self.listens)
        self("new-session", "-d", "-x", 100, "-y", 40, "bash", "--rcfile", start)
        self.shell = int(self("display", "-p", "#{pane_pid}"))
        self.expect("prompt>")

    def listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as sock:
            return sock.connect_ex(str(self.socket)) == 0

    def __call__(self, *arguments: object) -> str:
        result = self.lab.spawn("tmux", "-N", "-S", self.socket, *arguments).wait()
        assert result.status == 0, result.err
        return result.out

    def press(self, *keys: str) -> None:
        self("send-keys", *keys)

    def enter(self, line: str) -> None:
        self.press("-l", line + "\r")

    def screen(self, *options: str) -> str:
        return self("capture-pane", "-pJ", "-S", "-", *options)

    def visible(self, *options: str) -> str:
        return self("capture-pane", "-p", *options)

    def is_still(self) -> bool:
        """Whether nothing is drawn for a moment. Agents take a quick Enter for part of a paste."""
        before = self.visible()
        time.sleep(0.5)
        return self.visible() == before

    def expect(self, text: str, count: int = 1) -> None:
        try:
            eventually(lambda: self.screen().count(text) >= count)
        except AssertionError:
            raise AssertionError(f"{text!r} is not in:\n{self.screen()}") from None
        assert "Sanitizer" not in self.screen()

    @property
    def keymoat(self) -> int:
        [pid] = [pid for pid, status in children_of(self.shell).items()
                 if status["Name"] == "keymoat"]
        return pid
