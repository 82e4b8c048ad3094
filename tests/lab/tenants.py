"""A gateway whose tenants are the files of a folder."""
import json
import os
from collections.abc import Sequence
from typing import Any

from .client import Connection, Response
from .fixture import Lab
from .gateway import Gateway, basic, mint
from .process import Result, eventually

API = "api.example.test"


def policy(allow: object = "all", **credential: object) -> str:
    """It adds the secret KEY to requests, as the header X-Key."""
    inject = {"header": "X-Key", "value": "{secret}"}
    return "services: " + json.dumps({"api": {
        "hosts": f"http://{API}", "allow": allow,
        "credential": {"env": "KEY", "plaintext": True, "inject": inject, **credential}}}) + "\n"


class Tenants:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.policies, self.secrets = lab.folder("policies"), lab.folder("secrets")
        self.options = ["--policy-dir", self.policies, "--secrets-dir", self.secrets]
        self.tokens: dict[tuple[object, ...], str] = {}

    def add(self, name: str, text: str, **secrets: str) -> None:
        for variable, secret in secrets.items():
            self.lab.write(self.secrets / name / variable, secret)
        self.lab.write(self.policies / ".new", text).rename(self.policies / f"{name}.yaml")

    def serve(self, *operators: str, args: Sequence[object] = (), **options: Any) -> Gateway:
        self.gateway = Gateway(self.lab, operators, "127.0.0.1",
                               ["--tokens", *self.options, *args], **options)
        return self.gateway

    def check(self, *arguments: object) -> Result:
        return self.lab.keymoat("check", *self.options, *arguments)

    def said(self) -> str:
        return os.pread(self.gateway.process.err.fileno(), 1 << 20, 0).decode()

    def login(self, name: str, *arguments: object) -> dict[str, object]:
        if (name, *arguments) not in self.tokens:
            self.tokens[name, *arguments] = mint(self.lab, name, *arguments)
        return basic(self.tokens[name, *arguments])

    def open(self) -> Connection:
        client = self.gateway.open()
        client.host = API
        return client

    def get(self, name: str, path: str = "/", *arguments: object) -> Response:
        client = self.open()
        with client.sock:
            return client.get(f"http://{API}{path}", self.login(name, *arguments))

    def key_sent(self, name: str, *arguments: object) -> str | None:
        """Once the tenant serves, the secret that its request carries."""
        eventually(lambda: self.get(name, "/", *arguments).status == 200)
        return self.lab.origin.last.headers["x-key"]

    def begin_upload(self, name: str) -> Connection:
        """A request that has been allowed, and lacks the one byte of its body."""
        before = len(self.gateway.records("request"))
        client = self.open()
        client.send(client.head("PUT", f"http://{API}/", {**self.login(name), "Content-Length": 1}))
        eventually(lambda: len(self.gateway.records("request")) > before)
        return client
