"""A user who has an SSH key, and the messages of an SSH agent."""
import base64
import os
import socket
import struct
from pathlib import Path

from .fixture import Lab
from .process import eventually
from .project import Project

FAILURE, SUCCESS = b"\5", b"\6"


def string(content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + content


def blob(line: str) -> bytes:
    return base64.b64decode(line.split()[1])


def sign_request(line: str, data: bytes, flags: int = 0) -> bytes:
    return b"\15" + string(blob(line)) + string(data) + flags.to_bytes(4)


def connect(lab: Lab, path: Path | None = None) -> socket.socket:
    """By default to the socket of the one run, by the name that it has outside."""
    [folder] = [path.parent] if path else (lab.state / "unfinished").iterdir()
    client, fd = socket.socket(socket.AF_UNIX), os.open(folder, os.O_PATH)
    client.settimeout(60)
    client.connect(f"/proc/self/fd/{fd}/{path.name if path else 'agent'}")
    os.close(fd)
    return lab.enter_context(client)


def ask(client: socket.socket, message: bytes) -> bytes:
    client.sendall(string(message))
    return client.recv(int.from_bytes(client.recv(4, socket.MSG_WAITALL)), socket.MSG_WAITALL)


class SshUser(Project):
    """ssh takes the home from the passwd file, so the lab's own is made to name this test's."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        passwd = lab.machine.root / "etc/passwd"
        before = passwd.read_text()
        lab.callback(passwd.write_text, before)
        passwd.write_text(before.replace("::/:", f"::{lab.home}:"))
        self.ssh, self.server = lab.home / ".ssh", lab.folder("server")
        self.outside("mkdir -m 700 ~/.ssh")
        self.line = self.make_key(self.ssh / "id_ed25519")

    def make_key(self, path: Path, options: str = "-t ed25519 -N ''") -> str:
        self.outside(f"rm -f {path} {path}.pub; ssh-keygen -q {options} -a 1 -f {path}")
        return " ".join(Path(f"{path}.pub").read_text().split()[:2])

    def start_agent(self, *additions: object) -> dict[str, str]:
        env = {"SSH_AUTH_SOCK": str(self.ssh / "agent")}
        self.lab.spawn("ssh-agent", "-Da", env["SSH_AUTH_SOCK"])
        eventually(lambda: self.lab.spawn("ssh-add", "-l", env=env).wait().status == 1)
        for arguments in additions:
            self.outside(f"ssh-add {arguments}", env=env)
        return env
