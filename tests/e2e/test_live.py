"""A live run's owner widens it from outside: allow, approve, --ask and ps."""
import json
import os
import signal

from lab import bounds
from lab.process import eventually
from lab.project import Project

API, DOCS = "https://api.example.test", "https://docs.example.test"
UNLISTED, NO_RULE = (403, "host_not_allowed"), (403, "request_not_allowed")
POLICY = """
services:
  api:
    hosts: [api.example.test]
    allow: [GET /**, POST /stream]
    deny: /admin/**
    quiet: POST /telemetry
    credential: {env: EXAMPLE_TOKEN}
    scan: block
"""


def live(lab, *args, policy=POLICY, **options):
    return lab.start(policy=policy, args=["--live", *args], **options)


def questions(lab, count):
    def listed():
        found = json.loads(lab.keymoat("approve", "--json").out)
        return [found] if len(found) == count else None
    return eventually(listed)[0]


def succeed(lab, *words, **options):
    result = lab.keymoat(*words, **options)
    assert result.status == 0, result.err
    return result


def refused(lab, *words, **options):
    result = lab.keymoat(*words, **options)
    assert result.status == 1, result.out + result.err
    return result.err


def send(box, url, method="GET", headers={}):
    client = box.connect(url)
    client.send(client.head(method, url.partition(client.host)[2] or "/", headers))
    return client


def test_allow_widens_the_run_and_disturbs_nothing_under_way(lab):
    box = live(lab)
    key = {"X-Api-Key": box.placeholder}
    upload = box.connect(API)
    upload.send(upload.head("POST", "/stream", {"Content-Length": 8, **key}) + b"half")
    assert box.get(f"{API}/warm").status == 200
    denial = box.get(f"{DOCS}/guide")
    assert denial.denied == UNLISTED
    assert b"keymoat allow 'GET docs.example.test/guide'" in denial.body

    succeed(lab, "allow", "GET", "docs.example.test")
    succeed(lab, "allow", "api: PUT api.example.test/notes/*")
    succeed(lab, "allow", "api.example.test/admin/**")
    assert box.get(f"{API}/pooled").status == 200 and lab.origin.connections == 1
    assert box.get(f"{DOCS}/guide").status == 200
    assert box.request("POST", f"{DOCS}/guide").denied == NO_RULE
    assert box.get(f"{DOCS}/guide", key).denied == (403, "misplaced_credential")
    assert box.get(f"{API}/admin/x").denied == (403, "denied_by_rule")
    assert box.request("PUT", f"{API}/notes/1", key).status == 200
    assert lab.origin.last.headers["x-api-key"] == lab.secret
    upload.send(b"more")
    assert upload.response().status == 200 and lab.origin.last.body == b"halfmore"

    run = box.stop()
    assert "GET docs.example.test/guide: host_not_allowed\nkeymoat:         you then" in run.err
    assert len(run.records("live")) == 1
    assert [(each["rule"], each["for"]) for each in run.records("allow")] == [
        ("GET docs.example.test", "run"), ("api: PUT api.example.test/notes/*", "run"),
        ("api.example.test/admin/**", "run")]
    assert "GET docs.example.test" in succeed(lab, "audit", "show", run.log).out


def test_rule_that_is_unsound_changes_nothing_and_says_why(lab):
    box = live(lab)
    for rule, cause in [("/guide", "expected '[SERVICE: ]"), ("a.test b.test", "with one host"),
                        ("apj: docs.example.test", "did you mean 'api'"),
                        ("api: http://docs.example.test", "unencrypted"),
                        ("api: *.github.io", "anyone can get a name"),
                        ("tls://api.example.test", "both inspected and passed through")]:
        assert cause in refused(lab, "allow", "--save", rule), rule
    assert box.get("http://docs.example.test/").denied == UNLISTED
    assert box.get(API).status == 200
    assert not box.stop().records("allow") and not (lab.work / "keymoat.yaml").exists()


def test_rule_that_is_seldom_meant_names_the_likely_one(lab):
    live(lab)
    assert "-p npm" in refused(lab, "allow", "npm")
    for server in "localhost:5432", "localhost:3000", "db.example.test:5432", "git.example.test:22":
        assert f"allow tcp://{server}" in refused(lab, "allow", server)
    succeed(lab, "allow", "tcp://db.example.test:5432")
    for rule in "tcp://localhost:5432", "https://localhost:8443", "https://npm", "a.test:8443":
        succeed(lab, "allow", rule)


def test_added_rules_outlast_the_worker_and_take_away_no_read(lab):
    box = live(lab, "--secret", "EXAMPLE_TOKEN@api.example.test", policy=None)
    succeed(lab, "allow", "POST api.example.test/notes")
    succeed(lab, "allow", "tcp://cdn.example.test:8080")
    eventually(lambda: b"tcp://cdn" in box.log.read_bytes())
    first = box.worker
    os.kill(first, signal.SIGKILL)
    eventually(lambda: b"worker_lost" in box.log.read_bytes())
    assert box.request("POST", f"{API}/notes").status == 200 and box.worker != first
    assert box.get(API).status == box.get("http://cdn.example.test:8080/").status == 200
    run = box.stop()
    assert len(run.records("allow")) == 2 and len(run.records("connect")) == 1


def test_run_with_no_terminal_is_sealed_and_waits_for_nobody(lab):
    box = lab.start(policy=POLICY, args=["--ask"])
    denial = box.get(DOCS)
    assert denial.denied == UNLISTED and b"--allow" in denial.body
    assert "--live" in refused(lab, "allow", "docs.example.test")
    assert json.loads(succeed(lab, "ps", "--json").out) == [] == questions(lab, 0)
    assert box.get(DOCS).denied == UNLISTED and not box.stop().records("live")
    for both in ["--live", "--sealed"], ["--ask", "--sealed"], ["--ask", "--learn", "x.yaml"]:
        assert "contradict" in lab.keymoat("run", *both, "--", "true").err


def test_commands_find_the_run_of_their_project(lab):
    Project(lab)
    elsewhere, below = lab.folder("elsewhere"), lab.write("app/file", "").parent
    first, other = live(lab), live(lab, cwd=elsewhere)
    succeed(lab, "allow", "docs.example.test", cwd=below)
    assert (first.get(DOCS).status, other.get(DOCS).status) == (200, 403)

    second = live(lab)
    runs = {each["pid"]: each for each in json.loads(succeed(lab, "ps", "--json").out)}
    assert runs[other.process.pid]["folder"] == str(elsewhere) and len(runs) == 3
    assert str(elsewhere) in succeed(lab, "ps").out
    assert "several live runs" in refused(lab, "allow", "www.example.test")
    succeed(lab, "allow", "--run", runs[second.process.pid]["id"][:8], "www.example.test")
    assert [box.get("https://www.example.test/").status for box in (first, second)] == [403, 200]


def test_run_outside_a_repository_is_found_from_its_subfolders(lab):
    below, nested = (lab.write(f"{name}/file", "").parent for name in ("app/deep", "clone"))
    lab.spawn("git", "init", "-q", cwd=nested).wait()
    box = live(lab)
    assert succeed(lab, "exec", "--", "pwd", cwd=below).out == f"{below}\n"
    assert "--run ID" in refused(lab, "allow", "docs.example.test", cwd=nested)
    succeed(lab, "allow", "--save", "docs.example.test", cwd=below)
    assert box.get(DOCS).status == 200 and (lab.work / "keymoat.yaml").exists()


def test_suspended_run_is_named_and_is_in_nobody_elses_way(lab):
    elsewhere = lab.folder("elsewhere")
    stopped, other = live(lab), live(lab, cwd=elsewhere)
    eventually(lambda: len(json.loads(succeed(lab, "ps", "--json").out)) == 2)
    os.kill(stopped.process.pid, signal.SIGSTOP)
    try:
        succeed(lab, "allow", "--save", "docs.example.test", cwd=elsewhere)
        assert "suspended" in refused(lab, "allow", "--save", "docs.example.test")
    finally:
        os.kill(stopped.process.pid, signal.SIGCONT)
    assert (stopped.get(DOCS).status, other.get(DOCS).status) == (403, 200)
    assert not (lab.work / "keymoat.yaml").exists()


def test_no_workload_reaches_a_live_runs_socket(lab):
    box = live(lab)
    keymoat, shared = lab.machine.keymoat, lab.folder("shared")
    [socket] = (lab.state / "control").iterdir()
    (shared / "control").mkdir()
    os.link(socket, shared / "control" / socket.name)
    allow = f"{keymoat} allow --state {shared} --run {socket.name} docs.example.test"
    other = lab.run(f"! {keymoat} allow docs.example.test; test -S {shared}/control/*; ! {allow}",
                    args=["--write", shared, "--read", keymoat])
    assert other.status == 0 and "from inside" in other.err and "no live run" in other.err
    assert box.get(DOCS).denied == UNLISTED
    succeed(lab, *allow.split()[1:])
    assert box.get(DOCS).status == 200


def test_denial_is_offered_in_three_widths(lab):
    box = live(lab)
    key = {"X-Api-Key": box.placeholder}
    box.request("POST", f"{API}/telemetry")
    box.get(f"{API}/admin/x")
    box.get(f"{DOCS}/{lab.secret}")
    for _ in range(2):
        box.get(f"{DOCS}/a*b?q=1")
    [read] = questions(lab, 1)
    assert [read[f"allow_{each}"] for each in ("request", "reads", "host")] == [
        "GET docs.example.test/a%2Ab", "GET docs.example.test", "docs.example.test"]
    assert "add its id" in refused(lab, "approve", "--run")
    box.get(f"{DOCS}/other")
    questions(lab, 2)
    succeed(lab, "approve", read["id"], "--reads")
    questions(lab, 0)
    assert box.get(f"{DOCS}/third").status == 200

    assert box.request("DELETE", f"{API}/notes/1", key).denied == NO_RULE
    [write] = questions(lab, 1)
    assert write["credential_of"] == "api" and "allow_reads" not in write
    assert "with the credential" in succeed(lab, "approve", write["id"], "--once").out
    assert box.request("DELETE", f"{API}/notes/2", key).denied == NO_RULE
    assert box.request("DELETE", f"{API}/notes/1", key).status == 200
    assert lab.origin.last.headers["x-api-key"] == lab.secret
    assert box.request("DELETE", f"{API}/notes/1", key).denied == NO_RULE
    assert [each["for"] for each in box.stop().records("allow")] == ["run", "once"]


def test_no_ends_the_offers_for_a_host_and_a_busy_host_leaves_room(lab):
    box = live(lab)
    box.get("https://www.example.test/")
    for number in range(40):
        box.get(f"{DOCS}/{number}")
    newest, *_, oldest = questions(lab, 5)
    assert (newest["request"], oldest["request"]) == (
        "GET docs.example.test/39", "GET www.example.test/")
    succeed(lab, "approve", newest["id"], "--no")
    questions(lab, 1)
    assert box.get(f"{DOCS}/again").denied == UNLISTED
    box.sync()
    succeed(lab, "approve", "--host")
    assert box.request("POST", "https://www.example.test/x").status == 200


def test_ask_holds_a_request_to_an_unlisted_name_and_nothing_else(lab):
    lab.dns.answers["inner.example.test"] = ["127.0.0.1"]
    box = live(lab, "--ask")
    assert box.get(DOCS, {"X-Api-Key": box.placeholder}).denied == (403, "misplaced_credential")
    assert box.get(f"{DOCS}/{lab.secret}").denied == (403, "secret_detected")
    assert box.get(f"{API}/admin/x").denied == (403, "denied_by_rule")
    for url in "http://api.example.test/admin/x", "http://192.0.2.77/", "http://printer/":
        assert box.get(url).denied == UNLISTED
    for each in questions(lab, 3):
        succeed(lab, "approve", each["id"], "--no")

    once, inner = send(box, f"{DOCS}/1"), send(box, "https://inner.example.test/")
    held = questions(lab, 2)
    assert lab.origin.connections == 0 and not lab.dns.heard
    for each in held:
        succeed(lab, "approve", each["id"], "--once")
    assert once.response().status == 200
    assert inner.response().denied == (403, "private_address")

    reads = [send(box, f"{DOCS}/{number}") for number in range(3)]
    write = send(box, f"{DOCS}/form", "DELETE")
    first = next(each for each in questions(lab, 4) if "allow_reads" in each)
    succeed(lab, "approve", first["id"], "--reads")
    assert [each.response().status for each in reads] == [200] * 3
    questions(lab, 1)
    succeed(lab, "approve", "--no")
    assert write.response().denied == (403, "approval_refused")
    assert "/form" not in lab.origin.targets


def test_request_that_nobody_answered_for_is_offered_afterwards(lab):
    box = live(lab, "--ask", "--ask-timeout", "1ms")
    assert box.get(DOCS).denied == (403, "approval_refused")
    [offer] = eventually(lambda: [each for each in questions(lab, 1) if "denied" in each])
    succeed(lab, "approve", offer["id"], "--once")
    assert [box.get(DOCS).status for _ in range(2)] == [200, 403]


def test_request_that_found_the_queue_full_is_offered(lab):
    box = live(lab, "--ask")
    held = [send(box, f"{DOCS}/{number}") for number in range(bounds.APPROVALS_PER_CLIENT_MAX)]
    questions(lab, len(held))
    assert box.get("https://www.example.test/").denied == (403, "approval_refused")
    assert questions(lab, len(held) + 1)[-1]["allow_host"] == "www.example.test"


def test_score_rates_a_live_run_as_changeable(lab):
    def network(*args):
        card = json.loads(succeed(lab, "score", "--json", "--allow", "GET a.test/x", *args).out)
        return card["fingerprint"]["compact"].split("/")[3]

    assert (network(), network("--live")) == ("3", "2")


def test_saved_answer_serves_the_next_run(lab):
    Project(lab)
    box = live(lab)
    box.get(f"{DOCS}/guide")
    questions(lab, 1)
    succeed(lab, "approve", "--save", "--reads")
    succeed(lab, "allow", "--save", "POST www.example.test/form")
    assert box.get(DOCS).status == 200
    assert "held" not in box.stop().err
    assert "next run" in succeed(lab, "allow", "--save", "cdn.example.test").err
    for request in f"GET {DOCS}", "POST https://www.example.test/form", "PUT cdn.example.test":
        succeed(lab, "explain", *request.split())
    refused(lab, "explain", "POST", DOCS)
