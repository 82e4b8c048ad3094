"""Valkey as a gateway's store. tests/e2e/test_store.py tries Redis, and at length."""
from lab import http1
from lab.gateway import Gateway, basic, mint
from lab.process import eventually
from lab.redis import Redis

POLICY = """
name: a
services:
  api: {hosts: ['http://api.example.test'], allow: all,
        budget: {requests: 3/day, upload: 1MiB, per: client}}
"""


def upload(gateway, token):
    response, connection = gateway.connect("api.example.test:80", basic(token))
    if response.status != 200:
        return response.status
    return connection.exchange(connection.head("PUT", "/", {"Transfer-Encoding": "chunked"})
                               + http1.chunk(b"body") + http1.chunk(b"")).status


def test_replicas_share_budgets_and_revocations_and_outlast_its_loss(lab, user):
    store = Redis(lab, program=user.tools / "valkey/conda/bin/valkey-server")
    assert "server_name:valkey" in store.ask("INFO", "server")
    one, two = (Gateway(lab, [POLICY], address, ["--store", store.url])
                for address in ("192.0.2.50", "192.0.2.51"))
    token, revoked = mint(lab, "a"), mint(lab, "a")
    assert [upload(one, token), upload(two, token), upload(one, revoked)] == [200] * 3
    assert lab.keymoat("revoke", "--store", store.url, revoked).status == 0
    eventually(lambda: upload(one, revoked) == upload(two, revoked) == 407)

    store.process.kill()
    assert upload(one, token) == 503
    store.start()
    eventually(lambda: upload(one, token) == 200)
    assert [upload(two, token), upload(two, revoked)] == [429, 407]
    assert len(lab.keymoat("revoke", "--store", store.url, "--list").out.splitlines()) == 1
