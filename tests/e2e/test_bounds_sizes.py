"""The limits on files and on what programs and issuers answer, each at its edge and one past it."""
import os
from pathlib import Path

import pytest

from lab import bounds
from lab.limits import with_credential
from lab.gateway import Gateway, identity_of, mint
from lab.issuers import OAuth
from lab.process import eventually

pytestmark = pytest.mark.usefixtures("capped")

API, TOKEN_URL = "https://api.example.test/", "https://auth.example.test/token"


def padded(content, size):
    """With comments after it."""
    count, rest = divmod(size - len(content), 1000)
    return content + (b"#" * 999 + b"\n") * count + b"\n" * rest


def too_large(limit):
    return f"is larger than the limit of {limit} bytes"


# Files without which keymoat does not start

def ca_file(lab):
    path = lab.write(lab.home / "ca.pem", lab.ca.pem)
    return path, {"upstream": {"ca_files": [str(path)]}}


def system_roots(lab):
    return lab.etc / "ssl/certs/ca-certificates.crt", {}


def audit_key(lab):
    lab.run("true")
    return lab.state / "audit.key", {}


def npm_settings(lab):
    path = lab.write(lab.home / ".npmrc", "registry=https://mirror.example.test/\n")
    return path, {"args": ["-p", "npm"]}


@pytest.mark.parametrize("prepare, limit", [
    (ca_file, bounds.CA_FILE_MAX),
    (system_roots, bounds.TRUST_STORE_MAX),
    (audit_key, bounds.KEY_FILE_MAX),
    (npm_settings, bounds.SETTINGS_BYTES_MAX),
])
def test_file(lab, prepare, limit):
    path, options = prepare(lab)
    content = path.read_bytes()
    path.write_bytes(padded(content, limit))
    assert lab.run("echo ran", **options).out == "ran\n"
    path.write_bytes(padded(content, limit + 1))
    run = lab.run("echo ran", **options)
    assert (run.status, run.out) == (125, "") and f"{path.name} {too_large(limit)}" in run.err


def test_revoked_list(lab):
    mint(lab)
    path = lab.write(identity_of(lab) / "revoked", padded(b"", bounds.REVOKED_FILE_MAX))
    gateway = Gateway(lab)
    larger = lab.write(path.with_name("larger"), padded(b"", bounds.REVOKED_FILE_MAX + 1))
    larger.rename(path)
    [record] = eventually(lambda: gateway.records("reload"))
    assert too_large(bounds.REVOKED_FILE_MAX) in record["error"]


# Files that it does without

@pytest.mark.parametrize("over", [0, 1])
def test_hosts_file(lab, over):
    lab.dns.answers["api.example.test"] = []
    (lab.etc / "hosts").write_bytes(
        padded(b"192.0.2.10 api.example.test\n", bounds.RESOLVER_FILE_MAX + over))
    # For a name that the policy spelled out, the host's own resolver would be asked next.
    run = lab.run(f"curl -s -o /dev/null -w '%{{http_code}}' {API}",
                  policy="allow: '*.example.test'")
    assert (run.out, too_large(bounds.RESOLVER_FILE_MAX) in run.err) == (["200", "502"][over], over)


@pytest.mark.parametrize("over", [0, 1])
def test_gates_resolv_conf(lab, over):
    (lab.etc / "resolv.conf").write_bytes(padded(b"", bounds.GATE_RESOLV_CONF_MAX + over))
    gate = lab.spawn("unshare", "--map-root-user", "--net", lab.machine.keymoat, "gate",
                     "--socket", "./gate.sock")
    eventually(lambda: b"waiting for a server" in os.pread(gate.err.fileno(), 4096, 0))
    assert (too_large(bounds.GATE_RESOLV_CONF_MAX) in gate.kill().err) == over


@pytest.mark.parametrize("over", [0, 1])
def test_nsswitch_conf(lab, over):
    (lab.etc / "nsswitch.conf").write_bytes(
        padded(b"hosts: files mdns dns\n", bounds.SANDBOX_CONFIG_MAX + over))
    assert ("mdns" in lab.run("grep ^hosts /etc/nsswitch.conf").out) == over


@pytest.mark.parametrize("over", [0, 1])
def test_repositorys_config(lab, over):
    assert lab.spawn("git", "init", "-q").wait().status == 0
    config = (lab.work / ".git/config").read_bytes()
    lab.write("config", padded(config + b"[pull]\nff = only\n", bounds.GIT_FILE_MAX + over))
    assert ("are held" in lab.run("cat config >.git/config").err) == over


@pytest.mark.parametrize("over", [0, 1])
def test_repositorys_index(lab, over):
    lab.write("hidden", "decoy-content")
    assert lab.spawn("sh", "-ec", "git init -q; git add hidden").wait().status == 0
    os.truncate(lab.work / ".git/index", bounds.GIT_INDEX_MAX + over)
    run = lab.run("true", policy='fs: {deny: "${CWD}/hidden"}')
    assert (run.status, "git tracks" in run.err) == (0, not over)


# Answers and requests

def test_package_tools_answer(lab):
    npm = lab.write(lab.folder("bin") / "npm", '#!/bin/sh\ncat "$0.answer"\n', 0o755)
    for over in 0, 1:
        lab.write(Path(f"{npm}.answer"),
                  padded(b"https://mirror.example.test/\n", bounds.SETTINGS_ANSWER_MAX + over))
        result = lab.keymoat("check", "-p", "npm", env={"PATH": f"{npm.parent}:/usr/bin"})
        is_told = f"more than {bounds.SETTINGS_ANSWER_MAX} bytes" in result.err
        assert bool(result.status) == is_told == over


def assert_lease(lab, box, over, words):
    response = box.get(API, {"X-Api-Key": box.placeholder})
    assert response.failed == [(200, None), (502, "secret_unavailable")][over]
    assert (words in response.text, "/" in lab.origin.targets) == (over, not over)


@pytest.mark.parametrize("over", [0, 1])
def test_helpers_output(lab, over):
    output = lab.write(lab.home / "output", "made-up-token".ljust(bounds.SOURCE_MAX + over))
    box = lab.start(policy=with_credential(**{"from": {"command": ["cat", str(output)]}}))
    assert_lease(lab, box, over, f"more than {bounds.SOURCE_MAX} bytes")


@pytest.mark.parametrize("over", [0, 1])
def test_issuers_answer(lab, over):
    lab.origin.reply("/token", b'{"access_token": "made-up"}'.ljust(bounds.CALL_REPLY_MAX + over))
    box = lab.start(policy=with_credential(type="oauth2", token_url=TOKEN_URL, client_id="app"))
    assert_lease(lab, box, over, bounds.CALL_REPLY_TEXT)


def test_request_for_a_login(lab):
    def post(size):
        body = b'{"grant_type": "authorization_code", "code": "the-code", "client_id": "cli"}'
        return box.request("POST", TOKEN_URL, {"Content-Type": "application/json"},
                           body.ljust(size))

    OAuth(lab)
    box = lab.start(policy=with_credential(type="login", token_url=TOKEN_URL, optional=True)
                    + "  auth: {hosts: auth.example.test, allow: all}\n")
    refusal = post(bounds.LOGIN_REQUEST_MAX + 1)
    assert refusal.denied == (400, "bad_request") and bounds.LOGIN_REQUEST_TEXT in refusal.text
    assert lab.origin.connections == 0 and post(bounds.LOGIN_REQUEST_MAX).status == 200
