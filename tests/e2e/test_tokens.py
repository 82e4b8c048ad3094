"""Tokens: who may use a gateway, under which policy, for how long and how much."""
import json
import os
import re
import signal
import threading
from pathlib import Path

import pytest

from lab import EXAMPLE, bounds
from lab.gateway import Gateway, basic, identity_of, mint
from lab.process import eventually, worker_of
from lab.server import WAIT_S

API, PLAIN = "https://api.example.test/", "cdn.example.test:80"
UNAUTHORIZED, OVER_LIMIT = (407, "unauthorized"), (429, "client_limit")


def tenant(name):
    return f"""
name: {name}
services:
  api:
    hosts: [api.example.test]
    allow: ["GET /{name}"]
    credential: {{env: EXAMPLE_TOKEN, from: {{env: SECRET_{name}}}}}
"""


def hold(lab):
    """Have the origin begin an answer to /slow, and finish it only when the test ends."""
    done = threading.Event()
    lab.callback(done.set)

    @lab.origin.on("/slow")
    def _(request):
        request.send(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")
        done.wait(WAIT_S)


def begin_slow(gateway, token):
    _, tunnel = gateway.connect(PLAIN, basic(token))
    tunnel.send(tunnel.head("GET", "/slow"))
    assert tunnel.response().status == 200
    return tunnel


def test_each_token_has_its_own_policy_and_secret(lab):
    gateway = Gateway(lab, [tenant("a"), tenant("b")], args=["--allow", "cdn.example.test"],
                      env={"SECRET_a": "made-up-for-a", "SECRET_b": "made-up-for-b"})
    for own, other in "ab", "ba":
        token = mint(lab, own, "--client", f"agent-{own}")
        key = ["-H", f"Authorization: Bearer {gateway.placeholder(token)}"]
        assert "request_not_allowed" in gateway.curl(*key, API + other, token=token).out
        assert gateway.curl("https://cdn.example.test/", token=token).out == "ok\n"
        assert gateway.curl(*key, API + own, token=token).out == "ok\n"
        assert lab.origin.last.headers["authorization"] == f"Bearer made-up-for-{own}"
        assert "foreign_credential" in gateway.curl("-H", f"Authorization: Bearer {token}",
                                                    API + own, token=token).out
    assert lab.origin.targets == ["/", "/a", "/", "/b"]
    assert [each["client"] for each in gateway.stop().records("request")] == \
        ["agent-a"] * 4 + ["agent-b"] * 4


def test_policy_that_loses_its_name_is_not_shared_out(lab):
    gateway = Gateway(lab, [tenant("a"), "name: b"], env={"SECRET_a": "made-up-for-a"})
    record = gateway.change(gateway.policies[0], tenant("a").replace("name: a", ""))
    assert "lost its 'name'" in json.dumps(record)
    assert "host_not_allowed" in gateway.curl(API + "a", token=mint(lab, "b")).out
    assert lab.origin.connections == 0


def test_bad_tokens_get_nothing(lab):
    gateway = Gateway(lab, ["name: a\n" + EXAMPLE, "name: b"])
    fields = mint(lab, "b").split("~")
    foreign = lab.keymoat("token", "--policy", "a").out.strip()
    altered = ["~".join([*fields[:at], text, *fields[at + 1:]])
               for at, text in enumerate(["keymoat1", "a", "eA", "9" * 12, "0" * 16, "9" * 10,
                                          "YT1iCg", "A" * 43])]
    for headers in [{}, {"Proxy-Authorization": "Basic !"}, {"Proxy-Authorization": "Bearer"},
                    *map(basic, [foreign, mint(lab, "absent"), "", *altered])]:
        response, _ = gateway.connect(PLAIN, headers)
        assert response.denied == UNAUTHORIZED
        assert response.headers["proxy-authenticate"] == 'Basic realm="keymoat"'
        for target in "/briefing", f"http://{PLAIN}/":
            connection = gateway.open()
            connection.host = PLAIN
            assert connection.get(target, headers).denied == UNAUTHORIZED
    assert lab.origin.connections == 0
    assert {each["reason"] for each in gateway.stop().records("connect")} == {"unauthorized"}


def test_every_forwarded_request_needs_a_token(lab):
    connection = Gateway(lab).open()
    connection.host = PLAIN
    bearer = {"Proxy-Authorization": f"Bearer {mint(lab)}"}
    assert connection.get(f"http://{PLAIN}/with", bearer).status == 200
    assert connection.get(f"http://{PLAIN}/without").denied == UNAUTHORIZED
    assert lab.origin.targets == ["/with"]


def test_replicas_share_a_read_only_identity(lab):
    token = mint(lab)
    identity_of(lab).chmod(0o500)
    replicas = [Gateway(lab, address=f"192.0.2.{host}") for host in (51, 52)]
    key = f"x-api-key: {replicas[0].placeholder(token)}"
    for replica in replicas:
        replica.url = f"https://{replica.address}:3128"
        assert replica.curl("-H", key, API, token=token).out == "ok\n"
        assert lab.origin.last.headers["x-api-key"] == lab.secret
        assert len(replica.stop().records("request")) == 1
    identity_of(lab).chmod(0o700)


@pytest.mark.parametrize("line", ["{id}", "{token}", "\ufeff# lost\r\nclient  laptop # stolen\r\n"])
def test_revocation_ends_what_is_open_and_spares_others(lab, line):
    hold(lab)
    gateway = Gateway(lab)
    made, other = json.loads(mint(lab, "default", "--client", "laptop", "--json")), mint(lab)
    busy, idle = begin_slow(gateway, made["token"]), gateway.connect(PLAIN, basic(made["token"]))[1]
    spared = gateway.connect(PLAIN, basic(other))[1]

    gateway.change(identity_of(lab) / "revoked", line.format(**made))
    assert busy.rest() == b""
    assert idle.get("/idle").denied == UNAUTHORIZED and idle.rest() == b""
    assert gateway.connect(PLAIN, basic(made["token"]))[0].denied == UNAUTHORIZED
    assert spared.get("/spared").status == 200
    assert lab.origin.targets == ["/slow", "/spared"]


def test_mistake_in_the_revoked_list_is_located_and_restores_nobody(lab):
    token = mint(lab, "default", "--client", "laptop")
    revoked = lab.write(identity_of(lab) / "revoked", "client laptop\n")
    gateway = Gateway(lab)
    assert "revoked:2: expected" in json.dumps(gateway.change(revoked, "\nlaptop\n"))
    assert gateway.connect(PLAIN, basic(token))[0].denied == UNAUTHORIZED


@pytest.mark.parametrize("broken", ["policy", "certificate"])
@pytest.mark.parametrize("name", ["revoked", "token.key"])
def test_revocation_does_not_wait_for_a_broken_file_to_be_mended(lab, broken, name):
    hold(lab)
    gateway = Gateway(lab)
    busy = begin_slow(gateway, token := mint(lab))
    gateway.change(gateway.policies[0] if broken == "policy" else gateway.certificate, "bad: [")
    record = gateway.change(identity_of(lab) / name, token if name == "revoked" else "5a" * 32)
    assert (record["part"], record.get("error")) == ("tokens", None) and busy.rest() == b""
    for _ in range(2):
        assert gateway.connect(PLAIN, basic(token))[0].denied == UNAUTHORIZED
        assert gateway.connect(PLAIN, basic(mint(lab)))[1].get("/spared").status == 200
        lost = len(gateway.records("worker_lost"))
        os.kill(worker_of(gateway.process.pid), signal.SIGKILL)
        eventually(lambda: gateway.records("worker_lost")[lost:])
    assert lab.origin.targets == ["/slow", "/spared", "/spared"]


def test_mistake_in_the_revoked_list_is_not_hidden_by_a_broken_policy(lab):
    gateway = Gateway(lab)
    gateway.change(gateway.policies[0], "bad: [")
    assert "revoked:1: expected" in gateway.change(identity_of(lab) / "revoked", "laptop")["error"]


def test_keys_and_revocations_are_read_as_windows_saves_them(lab):
    listed, piped, kept = (mint(lab) for _ in range(3))

    def saved(text):
        return f"\r\n{text.strip()} \r\n\r\n".encode("utf-16")

    lab.write(key := identity_of(lab) / "token.key", saved(key.read_text()))
    lab.write(identity_of(lab) / "revoked", saved(listed))
    gateway = Gateway(lab)
    assert lab.spawn("sh", "-c", '"$0" revoke --state "$1" < "$2"', lab.machine.keymoat,
                     gateway.state, lab.write("token", saved(piped))).wait().status == 0
    eventually(lambda: [gateway.open().get("/env", basic(token)).status
                        for token in (listed, piped, kept)] == [407, 407, 200])


def test_new_key_revokes_every_token(lab):
    hold(lab)
    gateway = Gateway(lab)
    busy = begin_slow(gateway, old := mint(lab))
    gateway.change(identity_of(lab) / "token.key", "5a" * 32)
    assert busy.rest() == b""
    assert gateway.connect(PLAIN, basic(old))[0].denied == UNAUTHORIZED
    assert gateway.connect(PLAIN, basic(mint(lab)))[0].status == 200


def test_token_of_the_first_format_is_still_good(lab):
    token = ("keymoat1~default~build-42~4102444800~3f9c0d21a7b45e68~"
             "bef9f2e4e0570fbb64ca021f0707dec58d63759eed7df6ca1c564cd36f29b501")
    gateway = Gateway(lab)
    gateway.change(identity_of(lab) / "token.key", "5a" * 32)
    assert gateway.connect(PLAIN, basic(token))[1].get("/").status == 200
    assert gateway.connect(PLAIN, basic(token.replace("-42", "-43")))[0].denied == UNAUTHORIZED
    assert [each["client"] for each in gateway.stop().records("request")] == ["build-42"]


def test_keys_overlap_by_the_manuals_steps(lab):
    page = (Path(__file__).parents[2] / "docs/tokens.md").read_text()
    accept, sign, drop = re.findall(r"^\| \d\. .*? \| `(.*?)`", page, re.MULTILINE)
    gateway, key_file = Gateway(lab), identity_of(lab) / "token.key"

    def step(command):
        before = len(gateway.records("reload"))
        assert lab.spawn("sh", "-c", command, cwd=key_file.parent).wait().status == 0
        assert "error" not in eventually(lambda: gateway.records("reload")[before:])[0]

    def status(token):
        return gateway.connect(PLAIN, basic(token))[0].status

    tunnel = gateway.connect(PLAIN, basic(old := mint(lab)))[1]
    step(accept)
    also_old, lagging = mint(lab), key_file.read_text()
    step(sign)
    new, ahead = mint(lab), key_file.read_text()
    for text in lagging, "\ufeff# both\r\n" + ahead.replace("\n", " # one\r\n"), lagging, ahead:
        assert "error" not in gateway.change(key_file, text)
        assert [status(old), status(new), tunnel.get("/").status] == [200] * 3
    step(drop)
    assert [status(old), status(also_old), status(new)] == [407, 407, 200]
    assert tunnel.get("/").denied == UNAUTHORIZED

    most = key_file.read_text() * bounds.TOKEN_KEYS_MAX
    assert "error" not in gateway.change(key_file, most)
    for text, why in (most + ahead, "more than"), (ahead + "5a", "token.key:3"), ("", "64 hex"):
        assert why in gateway.change(key_file, text)["error"] and status(new) == 200


def test_token_carries_long_names_and_values_with_no_quoting(lab):
    gateway = Gateway(lab, ['session: {repo: "**", note: "**"}\n' + EXAMPLE])
    names = ["alice@acme.example/run-1", "system:serviceaccount:ns:name",
             "x" * bounds.CLIENT_NAME_MAX]
    for name in names:
        made = json.loads(mint(lab, "default", "--client", name, "--json", "--set", "repo=acme/web",
                               "--set", "note=a=b ~'$@"))
        assert made["session"] == {"repo": "acme/web", "note": "a=b ~'$@"}
        assert re.fullmatch(r"[\w~.-]+", made["token"])
        assert len(made["token"]) <= 255 or name == names[-1]
        assert gateway.curl(API, token=made["token"]).out == "ok\n"
    assert [each["client"] for each in gateway.stop().records("request")] == names


def test_expiry_ends_what_is_open(lab):
    hold(lab)
    gateway = Gateway(lab, wrapper=lab.clock.wrapper)
    brief, long = (mint(lab, "default", "--ttl", ttl) for ttl in ("5m", "1h"))
    busy = begin_slow(gateway, brief)
    lab.clock.advance(400)
    assert b"expired" in gateway.open().get("/env", basic(brief)).body
    assert busy.rest() == b""
    assert gateway.connect(PLAIN, basic(long))[0].status == 200


def test_one_client_has_only_its_share_of_connections(lab):
    gateway = Gateway(lab, args=["--client-limit", 2])
    first, second = (basic(mint(lab, "default", "--client", "greedy")) for _ in "12")
    held = [gateway.connect(PLAIN, first) for _ in "12"]
    assert [response.status for response, _ in held] == [200, 200]
    assert gateway.connect(PLAIN, second)[0].denied == OVER_LIMIT
    assert gateway.connect(PLAIN, basic(mint(lab)))[1].get("/").status == 200
    held[0][1].close()
    eventually(lambda: gateway.connect(PLAIN, second)[0].status == 200)


def test_one_client_has_only_its_share_of_streams(lab):
    gateway = Gateway(lab, args=["--client-limit", 2])
    refused = threading.Event()

    @lab.origin.on("/wait")
    def _(request):
        refused.wait(WAIT_S)
        request.reply()

    def release():
        eventually(lambda: len(gateway.records("request")) == 5)
        refused.set()

    threading.Thread(target=release, daemon=True).start()
    result = gateway.curl("--http2", "--parallel", "-w", "%{http_code}\n", "-o", "#1",
                          API + "wait[1-5]", token=mint(lab))
    assert sorted(result.out.split()) == ["200"] * 2 + ["429"] * 3
    assert len(lab.origin.requests) == 2


def test_silent_strangers_crowd_out_only_themselves(lab):
    gateway = Gateway(lab, wrapper=["prlimit", "--nofile=256"])
    early = gateway.dial("192.0.2.61")
    flood = [gateway.dial("192.0.2.66") for _ in range(300)]
    token = basic(mint(lab))
    assert gateway.connect(PLAIN, token)[1].get("/").status == 200
    assert gateway.open(early).get("/env", token).status == 200
    with pytest.raises(ConnectionResetError):
        flood[0].recv(1)


def test_strangers_cannot_fill_the_log(lab):
    gateway = Gateway(lab, address="127.0.0.1", args=["--tokens"], wrapper=lab.clock.wrapper)
    for _ in range(bounds.PROXY_PORT_RECORDS_PER_MINUTE + 1):
        assert gateway.connect(PLAIN)[0].denied == UNAUTHORIZED
    assert gateway.connect(PLAIN, basic(mint(lab)))[1].get("/").status == 200
    clients = [each["client"] for each in gateway.records("connect")]
    assert clients == ["127.0.0.1"] * bounds.PROXY_PORT_RECORDS_PER_MINUTE


@pytest.mark.parametrize("arguments, advice", [
    ([], "--policy takes"), (["-p", "./team.yaml"], "not its file"),
    (["-p", "a", "--client", "a~b"], "--client takes"), (["-p", "a", "--ttl", "soon"], "--ttl"),
    (["-p", "a", "--client", "x" * (bounds.CLIENT_NAME_MAX + 1)], "--client takes"),
    (["-p", "a", "--set", "repo"], "KEY=VALUE"), (["-p", "a", "--set", "a=b\nc=d"], "printable")])
def test_mistaken_token_options_make_nothing(lab, arguments, advice):
    result = lab.keymoat("token", *arguments)
    assert (result.status, result.out) == (2, "") and advice in result.err
    assert not lab.state.exists()
