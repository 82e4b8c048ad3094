"""A `keymoat serve --listen`, and its clients' view of it."""
import base64
import json
import os
import signal
import socket
import ssl
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import audit, namespaces
from .fixture import EXAMPLE, Lab
from .client import Connection, Response
from .process import Process, Result, eventually
from .sandbox import Sandbox
from .server import WAIT_S

NAME, ADDRESS, PORT = "gateway.example.test", "192.0.2.50", 3128


def identity_of(lab: Lab) -> Path:
    return lab.home / "identity"


def mint(lab: Lab, policy: str = "default", *arguments: object) -> str:
    result = lab.keymoat("token", "--identity", identity_of(lab), "--policy", policy, *arguments)
    assert result.status == 0, result.err
    return result.out.strip()


def basic(token: str) -> dict[str, object]:
    return {"Proxy-Authorization": "Basic " + base64.b64encode(f"x:{token}".encode()).decode()}


class Gateway:
    """On loopback it serves its own user. Anywhere else it has TLS and tokens."""

    def __init__(self, lab: Lab, policies: Sequence[str] = [EXAMPLE], address: str = ADDRESS,
                 args: Sequence[object] = (), env: Mapping[str, str] = {},
                 wrapper: Sequence[str] = (), port: int = PORT) -> None:
        self.port = port
        self.lab, self.address, self.tls = lab, address, address != "127.0.0.1"
        folder = lab.folder(f"gateway-{next(lab.serial)}")
        self.log, self.state = folder / "audit.jsonl", folder / "state"
        self.url = f"https://{NAME}:{port}" if self.tls else f"http://{address}:{port}"
        self.ca_file = identity_of(lab) / "ca.pem"
        self.certificate = lab.write(folder / "tls.pem", lab.ca.issue(NAME, address).pem)
        shared = json.dumps({"upstream": {"allow_addresses": namespaces.NETWORKS}})
        self.policies = [lab.write(folder / f"{number}.yaml", text)
                         for number, text in enumerate([*policies, shared])]
        lab.dns.answers.setdefault(NAME, [address])
        if not identity_of(lab).exists():
            mint(lab)
        self.command = [
            *wrapper, lab.machine.keymoat, "serve", "--listen", f"{address}:{port}",
            "--audit", self.log, "--state", self.state, "--identity", identity_of(lab),
            *(["--tls-cert", self.certificate] if self.tls and "--behind-tls" not in args else []),
            *(["--tokens"] if self.tls else []), *args,
            *(word for path in self.policies for word in ("-p", path))]
        self.env = {"EXAMPLE_TOKEN": lab.secret, **env}
        self.start()

    def start(self, *args: object) -> None:
        """Start it again, whether or not the last process has ended."""
        self.process = self.lab.spawn(*self.command, *args, env=self.env)
        eventually(self.has_started)

    def has_started(self) -> bool:
        assert self.process.popen.poll() is None, self.process.wait().err
        self.process.err.seek(0)
        return b"listening on" in self.process.err.read()

    def records(self, kind: str) -> list[audit.Record]:
        return [record for record in audit.read(self.log) if record["type"] == kind]

    def change(self, path: Path, text: str | bytes) -> audit.Record:
        """Rewrite a file, and wait for the reload that follows."""
        before = len(self.records("reload"))
        self.lab.write(path, text)
        return eventually(lambda: self.records("reload")[before:])[0]

    def stop(self) -> Result:
        """By SIGINT, after which it does not wait for further clients."""
        self.process.popen.send_signal(signal.SIGINT)
        return self.conclude()

    def conclude(self) -> Result:
        result = self.process.wait()
        result.log = self.log
        assert result.status == 0, result.err
        for secret in self.lab.secret, "keymoat2~":
            assert secret not in result.err + self.log.read_text()
        audit.verify(self.log, self.state / "audit.pub")
        return result

    def dial(self, source: str = "", uid: int | None = None) -> socket.socket:
        """A connection that belongs to `uid`, by default keymoat's own user."""
        sock = self.lab.enter_context(socket.socket())
        os.fchown(sock.fileno(), self.lab.machine.uid if uid is None else uid, -1)
        sock.settimeout(WAIT_S)
        sock.bind((source, 0))
        sock.connect((self.address, self.port))
        return sock

    def open(self, sock: socket.socket | None = None) -> Connection:
        sock = sock or self.dial()
        if self.tls:
            trust = ssl.create_default_context(cadata=self.lab.ca.pem.decode())
            sock = self.lab.enter_context(trust.wrap_socket(sock, server_hostname=NAME))
        return Connection(sock, NAME)

    def connect(self, target: str, headers: dict[str, object] = {}) -> tuple[Response, Connection]:
        connection = self.open()
        connection.host = target
        connection.send(connection.head("CONNECT", target, headers))
        return connection.response("HEAD"), connection

    def curl(self, *arguments: object, token: str = "") -> Result:
        proxy = self.url.replace("://", f"://x:{token}@") if token else self.url
        return self.lab.spawn("curl", "-sS", "--cacert", self.ca_file, *arguments,
                              env={"https_proxy": proxy, "http_proxy": proxy}).wait()

    def sandbox(self, token: str, *args: object, **options: Any) -> Sandbox:
        """A `run --remote` that has the token, and neither a policy nor a secret."""
        return self.lab.start(**({"policy": None} | options), args=["--remote", self.url, *args],
                              env={"KEYMOAT_TOKEN": token} if token else {})

    def connected(self, token: str, script: str, *args: object, env: Mapping[str, str] = {},
                  **options: Any) -> Process:
        """A bash script under `keymoat connect`."""
        return self.lab.spawn(self.lab.machine.keymoat, "connect", "--remote", self.url, *args,
                              "--", "bash", "-euo", "pipefail", "-c", script,
                              env={**({"KEYMOAT_TOKEN": token} if token else {}), **env}, **options)

    def placeholder(self, token: str = "") -> str:
        page = self.open().get("/env", basic(token)).body.decode()
        return page.removeprefix("export EXAMPLE_TOKEN=").strip()
