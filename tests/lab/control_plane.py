"""The control planes of deploy/examples, run as their comments say, against a gateway."""
import shutil
from pathlib import Path

from .fixture import Lab
from .gateway import Gateway

EXAMPLES = Path(__file__).parents[2] / "deploy/examples"
WEB = """
name: web
session: {repo: "acme/*"}
services:
  docs: {hosts: [docs.example.test], allow: ["GET /{session:repo}/**"]}
"""


def try_example(lab: Lab, interpreter: object, name: str) -> None:
    for each in name, "admit.yaml":
        shutil.copy(EXAMPLES / each, lab.work)
    assert lab.spawn(interpreter, name).wait().status == 0
    assert (lab.work / "private.json").stat().st_mode & 0o077 == 0
    assert lab.spawn(interpreter, name).wait().status != 0, "it must not replace a key"
    token = lab.spawn(interpreter, name, "alice@acme.example/run-1", "acme/web").wait().out.strip()

    gateway = Gateway(lab, [WEB], args=["-p", lab.work / "admit.yaml"])
    assert gateway.curl("https://docs.example.test/acme/web/a", token=token).out == "ok\n"
    assert "not_allowed" in gateway.curl("https://docs.example.test/acme/ops/a", token=token).out
    assert [each["client"] for each in gateway.stop().records("request")] == \
        ["alice@acme.example/run-1"] * 2
