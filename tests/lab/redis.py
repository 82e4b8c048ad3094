"""A real Redis or Valkey, which keeps nothing on disk unless it is told to."""
import socket
from contextlib import suppress

from .fixture import Lab
from .process import eventually

NAME, ADDRESS, PORT = "store.example.test", "192.0.2.60", 6379


class Redis:
    """keymoat reaches it at `url`. The test's own commands go to its Unix socket."""

    def __init__(self, lab: Lab, *options: object, program: object = "redis-server") -> None:
        self.lab, self.folder = lab, lab.folder(f"redis-{next(lab.serial)}")
        self.url, self.socket = f"redis://{NAME}", self.folder / "socket"
        self.command = [program, "--bind", ADDRESS, "--protected-mode", "no", "--save", "",
                        "--dir", self.folder, "--unixsocket", self.socket, *options]
        lab.dns.answers.setdefault(NAME, [ADDRESS])
        self.start()

    def start(self) -> None:
        self.process = self.lab.spawn(*self.command)
        eventually(self.listens)

    def listens(self) -> bool:
        assert self.process.popen.poll() is None, self.process.wait().out
        with socket.socket(socket.AF_UNIX) as sock, suppress(OSError):
            sock.connect(str(self.socket))
            sock.sendall(b"PING\r\n")
            return not sock.recv(99).startswith(b"-LOADING")
        return False

    def ask(self, *words: object) -> str:
        result = self.lab.spawn("redis-cli", "-e", "-s", self.socket, *words).wait()
        assert result.status == 0, result.out + result.err
        return result.out.strip()

    @property
    def changes(self) -> int:
        """How many calls have written to it."""
        return int(self.ask("HGET", "keymoat:meta", "changes") or 0)
