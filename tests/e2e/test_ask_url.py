"""--ask-url: questions go to a receiver, and only its well-formed answer lets a request through."""
import base64
import hmac
import json
import pwd
import queue
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from lab import bounds
from lab.gateway import Gateway, basic, identity_of, mint
from lab.process import children_of, eventually
from lab.server import WAIT_S

HOST, URL = "cdn.example.test", "https://chat.example.test/hook"
REFUSED = (403, "approval_refused")
TENANT = """
name: %s
session: {user: "*"}
services:
  cdn: {hosts: "http://cdn.example.test", allow: [], ask: PUT /**}
  api: {hosts: api.example.test, allow: all, credential: {env: EXAMPLE_TOKEN}}
"""
TENANTS = [TENANT % name for name in ("red", "blue")]


def token(lab, policy="red", client="s1", user="ann"):
    return mint(lab, policy, "--client", client, "--set", f"user={user}")


def send(gateway, token, target="/merge"):
    client = gateway.connect(f"{HOST}:80", basic(token))[1]
    client.send(client.head("PUT", target))
    return client


def receive(lab):
    """Each question that comes, with a queue for the arguments of its reply."""
    questions, stopping = queue.Queue(), threading.Event()
    lab.callback(stopping.set)

    @lab.origin.on("/hook")
    def _(request):
        reply = queue.Queue()
        questions.put((request, json.loads(request.body), reply))
        while not stopping.is_set():
            try:
                return request.reply(*reply.get(timeout=0.2))
            except queue.Empty:
                pass
        request.close()

    return lambda: questions.get(timeout=WAIT_S)


def answer(word, by="bob"):
    return [json.dumps({"answer": word, "by": by}).encode()]


def merges(lab):
    return [target for target in lab.origin.targets if "merge" in target]


def test_signed_question_and_an_answer_for_its_own_session_alone(lab):
    next_question = receive(lab)
    keys = [b"a" * 24, b"b" * 64]
    ann = token(lab)
    lab.write(identity_of(lab) / "ask.key", "\ufeff" + "\r\n".join(
        "whsec_" + base64.b64encode(key).decode() for key in keys))
    gateway = Gateway(lab, TENANTS, args=["--ask-url", URL])
    others = []
    for other in token(lab, "blue"), token(lab, client="s2"), token(lab, user="eve"):
        others.append((send(gateway, other, "/merge-other"), next_question()[2]))

    client = send(gateway, ann)
    request, question, reply = next_question()
    name, time = request.headers["webhook-id"], request.headers["webhook-timestamp"]
    assert request.headers["webhook-signature"].split() == [
        "v1," + base64.b64encode(hmac.digest(key, f"{name}.{time}.".encode() + request.body,
                                             "sha256")).decode() for key in keys]
    assert question.items() >= {"id": name, "policy": "red", "client": "s1", "rule": "PUT /**",
                                "session": {"user": "ann"}}.items()
    assert ann.encode() not in request.body and not merges(lab)
    listed = json.loads(lab.keymoat("approve", "--state", gateway.state, "--json").out)
    assert listed[-1]["session"] == {"user": "ann"}
    reply.put(answer("run", "bob\n\x1b"))
    assert client.response().status == 200 and send(gateway, ann).response().status == 200

    for other, reply in others[:2]:
        reply.put(answer("no"))
        assert other.response().denied == REFUSED

    # The first answer counts, wherever it is given, and the post is then given up.
    assert lab.keymoat("approve", "--state", gateway.state, "--no").status == 0
    assert others[2][0].response().denied == REFUSED and merges(lab) == ["/merge"] * 2
    eventually(lambda: all(child["Name"] != "keymoat-ask"
                           for child in children_of(gateway.process.pid).values()))

    names = {f"uid {lab.machine.uid}", *(user.pw_name for user in pwd.getpwall()
                                         if user.pw_uid == lab.machine.uid)}
    *records, last = gateway.stop().records("approval")
    assert [(r["answer"], r["by"], r["policy"], r["client"]) for r in records] == [
        ("run", "bob\n\x1b", "red", "s1"), ("earlier", "bob\n\x1b", "red", "s1"),
        ("no", "bob", "blue", "s1"), ("no", "bob", "red", "s2")]
    assert last["by"] in names


def test_anything_but_an_answer_refuses(lab):
    next_question = receive(lab)
    gateway, ann = Gateway(lab, TENANTS, args=["--ask-url", URL]), token(lab)
    good = answer("once")[0]
    replies = [
        [good, 500], [good, 202], [good, 307, {"Location": URL}], [b""], [b"once"], [good[:-1]],
        [good + good], answer("yes"), answer("ONCE"), answer("once\0"), answer("once\nx"),
        answer(True), answer("once", ""), answer("once", None), answer("once", "\0x"),
        [b'{"answer": "once"}'], [b'{"answer": "no", "answer": "once", "by": "bob"}'],
        [b"[" + good + b"]"]]
    for each in replies:
        client = send(gateway, ann)
        next_question()[2].put(each)
        assert client.response().denied == REFUSED, each
    client = send(gateway, ann, f"/merge?key={lab.secret}")
    assert client.response().status == 403 and not merges(lab)
    assert not any(lab.secret.encode() in request.body for request in lab.origin.requests)

    client = send(gateway, ann)
    next_question()[2].put([b' {"by": "bob", "answer": "once", "note": [1]}\n'])
    assert client.response().status == 200
    lab.origin.reply_raw("/hook", b"")
    assert send(gateway, ann).response().denied == REFUSED
    run = gateway.stop()
    assert "--ask-url: it answered with status 500" in run.err
    assert {r["answer"] for r in run.records("approval")[:len(replies)]} == {"failed"}


def test_silent_receiver_times_out(lab):
    receive(lab)
    gateway = Gateway(lab, TENANTS, args=["--ask-url", URL, "--ask-timeout", "100ms"])
    assert send(gateway, token(lab)).response().denied == REFUSED
    assert [r["answer"] for r in gateway.stop().records("approval")] == ["timeout"]


def test_example_receiver(lab):
    example = Path(__file__).parents[2] / "deploy/examples/ask_receiver.py"
    gateway = Gateway(lab, TENANTS, args=["--ask-url", "http://127.0.0.1:8099/"])
    key = identity_of(lab) / "ask.key"
    assert key.stat().st_mode & 0o777 == 0o600
    ann = token(lab)
    assert send(gateway, ann).response().denied == REFUSED  # it is not running yet
    lab.spawn("/usr/bin/python3", lab.write("receiver.py", example.read_text()), key, 8099,
              stdin=lab.enter_context(open(lab.write("answers", "y\nn\n"))),
              stdout=subprocess.DEVNULL)

    def is_listening():
        with socket.socket() as sock:
            return sock.connect_ex(("127.0.0.1", 8099)) == 0

    eventually(is_listening)
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(urllib.request.Request("http://127.0.0.1:8099/", b"{}", {
            "webhook-id": "x", "webhook-timestamp": "1", "webhook-signature": "v1,x"}))
    assert [send(gateway, ann).response().status for _ in "yn"] == [200, 403]
    assert [r.get("by") for r in gateway.stop().records("approval")] == [None, "console", "console"]


@pytest.mark.parametrize("url, key, message", [
    ("chat", None, "takes a URL"), ("http://chat.example.test/", None, "anyone on the way"),
    (URL, "", "must hold a key"), (URL, "whsec_c2hvcnQ=", "must hold a key"),
    (URL, "\n" * (bounds.ASK_KEY_FILE_MAX + 1), "ask.key")], ids=range(5))
def test_bad_url_or_key(lab, url, key, message):
    if key is not None:
        lab.write(lab.state / "ask.key", key)
    run = lab.keymoat("serve", "--listen", "127.0.0.1:3128", "--allow", HOST, "--ask-url", url)
    assert run.status in (1, 2) and message in run.err
