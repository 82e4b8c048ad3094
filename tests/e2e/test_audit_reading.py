"""`keymoat audit show`, `replay` and `report`. tests/clients has the report in a browser."""
import json
import os
import pty
import re
from pathlib import Path

import pytest

from lab import audit
from lab.audit import decision, result
from lab.process import eventually

POLICY = """
services:
  api:
    hosts: [api.example.test]
    allow: [GET /v1/**, POST /v1/items, PUT /idle]
    deny: [/v1/admin/**]
    credential: {env: EXAMPLE_TOKEN}
  cdn:
    hosts: ["*.example.test:8443"]
    allow: all
"""

START = {"type": "start", "program": "agent"}
RECORDS = [
    START,
    decision(1, "GET api.example.test/v1/slow", credential="EXAMPLE_TOKEN", service="api"),
    decision(2, "POST evil.test/up", reason="host_not_allowed"),
    {"type": "continue"},
    {"type": "novelty", "flag": True, "nothing": None, "below": -1},
    decision(3, "GET api.example.test/v1/fast", tool="read file"),
    result(3),
    result(1, status=404, bytes_up=5),
]

NASTY = ("\n\r\x1b[31m\x1b]0;x\x07\x9b\x7f\0\u202e\u2028\"\\</script><!--<img src=x>{data}"
         "\ud800\U0001f600")

COMMANDS = [["show"], ["show", "--json"], ["show", "--format", "otlp"], ["report", "-o", "-"],
            ["replay", "--allow", "evil.test"], ["replay", "--allow", "evil.test", "--json"]]
each_command = pytest.mark.parametrize("command", COMMANDS, ids=" ".join)


def compose(lab, records=RECORDS, **options):
    return audit.compose(records, lab.write(lab.state / "audit.pub", ""), **options)


def save(lab, lines, name="log.jsonl"):
    return lab.write(name, "".join(lines))


def shown(lab, *args, **options):
    run = lab.keymoat("audit", "show", "--json", *args, **options)
    assert run.status == 0, run.err
    return [json.loads(line) for line in run.out.splitlines()]


def paths(lab, *args, **options):
    return [entry["path"] for entry in shown(lab, *args, **options) if "path" in entry]


def replay(lab, log, policy):
    run = lab.keymoat("audit", "replay", log, "--json", "-p", lab.write("p.yaml", policy))
    found = json.loads(run.out)
    assert run.status == bool(found["changed"])
    return found


@pytest.fixture
def log(lab):
    """Of a real run."""
    lab.dns.answers["inner.example.test"] = ["127.0.0.1"]
    lab.dns.answers["absent.example.test"] = []
    box = lab.start(policy=POLICY)
    key = {"Authorization": f"Bearer {box.placeholder}"}
    box.get("https://api.example.test/v1/a?q=1", key)
    box.get("https://api.example.test/v1/a", key)
    box.request("POST", "https://api.example.test/v1/items", body=b"hello")
    box.get("https://api.example.test/v1/admin/keys")
    box.get("https://other.test/x")
    box.get("https://cdn.example.test:8443/stolen", key)
    box.get("https://inner.example.test:8443/")
    box.get("https://absent.example.test:8443/")
    return box.stop().log


# show


def test_table(lab):
    assert lab.keymoat("audit", "show", save(lab, compose(lab)), env={"TZ": "UTC-2"}).out == """\
2026-01-01  OUTCOME STATUS       UP     DOWN     TOOK  REQUEST
02:00:00    start  program=agent run_id=run
02:00:02    denied                                     POST evil.test/up  host_not_allowed
02:00:03    continue  run_id=run
02:00:04    novelty  flag=true nothing=null below=-1
02:00:05    allowed    200      0 B   1.2 kB    56 ms  GET api.example.test/v1/fast  \
tool="read file"
02:00:01    allowed    404      5 B   1.2 kB    56 ms  GET api.example.test/v1/slow  \
[EXAMPLE_TOKEN]
"""


def test_real_log_is_shown_and_filtered(lab, log):
    table = lab.keymoat("audit", "show", log).out
    assert re.search(r"allowed +200 +5 B .* POST api.example.test/v1/items\n", table)
    assert re.search(r"failed .* GET absent.example.test:8443/  upstream_dns\n", table)
    assert [entry["reason"] for entry in shown(lab, log, "--denied")] == [
        "denied_by_rule", "host_not_allowed", "misplaced_credential", "private_address"]
    assert [entry["type"] for entry in shown(lab, log, "--host", "Other.Test.")] == [
        "dns", "request"]
    assert paths(lab, log, "--denied", "--host=*.example.test") == [
        "/v1/admin/keys", "/stolen", "/"]
    assert len(paths(lab, log, "--since", "1h")) == 8
    assert "nothing" in lab.keymoat("audit", "show", log, "--host", "example.test").err


@pytest.mark.parametrize("since, count", [
    ("2026-01-01T00:00:02Z", 2), ("2026-01-01T01:00:03+01:00", 1), ("2025-12-31", 3),
    ("2026-01-01", 0), ("1s", 0)])
def test_since(lab, since, count):
    log = save(lab, compose(lab))
    assert len(paths(lab, log, "--since", since, env={"TZ": "UTC+5"})) == count


def test_latest_run_is_the_default(lab):
    assert "there is no log" in lab.keymoat("audit", "show").err
    for program in "true", "false":
        lab.keymoat("run", "--", program)
    lab.write(lab.state / "logs/zz-notes.txt", "not a log\n")
    assert [entry.get("program") for entry in shown(lab)] == ["false", None]


def test_latest_run_is_found_wherever_its_log_is(lab):
    def latest():
        return shown(lab, cwd=lab.home)[0]["program"]

    lab.keymoat("run", "--", "true")
    lab.keymoat("run", "--audit", "../logs/named.jsonl", "--", "false")
    assert latest() == "false"
    lab.keymoat("run", "--", "env")
    assert latest() == "env"
    lab.keymoat("run", "--audit", lab.logs / "named.jsonl", "--", "id")
    assert latest() == "id"

    (lab.logs / "named.jsonl").unlink()
    gone = lab.keymoat("audit", "show")
    assert (gone.status, gone.out) == (2, "") and "no longer at" in gone.err
    lab.keymoat("run", "--audit", "/dev/null", "--", "true")
    assert "a pipe or a device" in lab.keymoat("audit", "show").err


def test_failure_before_the_decision_is_no_denial(lab):
    log = save(lab, compose(lab, [START, decision(1, "GET a.test/busy", reason="busy")]))
    assert re.search(r"failed .* busy\n", lab.keymoat("audit", "show", log).out)
    assert paths(lab, log, "--denied") == []


@pytest.mark.parametrize("env, is_coloured", [
    ({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colours_on_a_terminal(lab, env, is_coloured):
    ours, theirs = pty.openpty()
    lab.callback(os.close, ours)
    lab.callback(os.close, theirs)
    lab.keymoat("audit", "show", "--denied", save(lab, compose(lab)), stdout=theirs, env=env)
    text = b""
    while b"host_not_allowed" not in text:
        text += os.read(ours, 4096)
    assert (b"\x1b[31mdenied" in text, b"\x1b" in text) == (is_coloured, is_coloured)


def follow(lab, log):
    """The process, and a function that waits until it has printed something."""
    with open(lab.root / "followed", "wb") as out:
        process = lab.spawn(lab.machine.keymoat, "audit", "show", "-f", log, stdout=out)
    return process, lambda words: eventually(
        lambda: words in (text := (lab.root / "followed").read_text()) and text)


def test_follow_shows_a_live_run_and_ends_with_it(lab):
    box = lab.start()
    process, wait_for = follow(lab, box.log)
    wait_for("start")
    box.get("https://cdn.example.test/first")
    wait_for("cdn.example.test/first")
    box.stop()
    assert process.wait().status == 0 and wait_for("exit_status=0")


def test_follow_survives_a_torn_line_and_a_rotation(lab):
    lines = compose(lab)
    log = save(lab, lines[:2] + ['{"seq":2,"cut off again'])
    process, wait_for = follow(lab, log)
    assert re.search("open .*/v1/slow", wait_for("/v1/slow"))
    with open(log, "r+") as file:
        file.seek(file.truncate(len("".join(lines[:2]))))
        file.write(lines[2])
    log.rename(lab.work / "old.jsonl")
    save(lab, lines[3:])
    assert process.wait().status == 0
    assert wait_for("404").count("evil.test") == 1


def test_otlp_follows_the_http_conventions(lab):
    records = RECORDS + [decision(4, "PURGE a.test/", port=8443), result(4, upstream="192.0.2.1")]
    out = lab.keymoat("audit", "show", "--format=otlp", save(lab, compose(lab, records))).out
    batches = [json.loads(line)["resourceLogs"][0] for line in out.splitlines()]
    entries = [batch["scopeLogs"][0]["logRecords"][0] for batch in batches]
    _, denied, _, novelty, _, slow, purge = [
        {each["key"]: each["value"] for each in entry["attributes"]} for entry in entries]
    assert batches[0]["resource"]["attributes"] == [
        {"key": "service.name", "value": {"stringValue": "keymoat"}},
        {"key": "service.instance.id", "value": {"stringValue": "run"}}]
    assert entries[1] | {"attributes": []} == {
        "timeUnixNano": "1767225602000000000", "severityNumber": 13, "severityText": "WARN",
        "eventName": "keymoat.request", "attributes": [],
        "body": {"stringValue": "denied POST https://evil.test/up"}}
    assert slow.items() >= {
        "http.request.method": {"stringValue": "GET"},
        "url.full": {"stringValue": "https://api.example.test/v1/slow"},
        "server.address": {"stringValue": "api.example.test"},
        "server.port": {"intValue": "443"},
        "http.response.status_code": {"intValue": "404"},
        "http.request.body.size": {"intValue": "5"},
        "error.type": {"stringValue": "404"},
        "keymoat.credential": {"stringValue": "EXAMPLE_TOKEN"}}.items()
    assert denied["error.type"] == {"stringValue": "host_not_allowed"}
    assert [purge[key]["stringValue"] for key in (
        "http.request.method", "http.request.method_original", "url.full", "network.peer.address")
    ] == ["_OTHER", "PURGE", "https://a.test:8443/", "192.0.2.1"]
    assert novelty == {"keymoat.seq": {"intValue": "4"}, "keymoat.flag": {"boolValue": True},
                       "keymoat.below": {"intValue": "-1"}}


# replay


def test_same_policy_changes_nothing_and_unused_rule_is_named(lab, log):
    options = [word for name in ("upstream-1.json", "policy-1.yaml")
               for word in ("-p", lab.root / name)]
    found = json.loads(lab.keymoat("audit", "replay", log, "--json", *options).out)
    assert (found["changed"], found["same"], found["unknown"]) == (0, 6, 2)
    assert [(each["rule"], each["line"]) for each in found["unused"]] == [("PUT /idle", 5)]


def test_other_policy_changes_verdicts(lab, log):
    found = replay(lab, log, """
services:
  api: {hosts: [api.example.test], allow: [GET /**, GET /v1/a], ask: [POST /**], deny: [/never]}
  other: {hosts: ["tls://other.test"], allow: all}""")
    assert [(c["count"], c["was"], c["now"], c["request"], c["lost_credential"])
            for c in found["changes"]] == [
        (2, "allow", "allow", "GET https://api.example.test/v1/a", "EXAMPLE_TOKEN"),
        (1, "allow", "ask", "POST https://api.example.test/v1/items", None),
        (1, "deny", "allow", "GET https://api.example.test/v1/admin/keys", None),
        (1, "deny", "allow", "GET https://other.test/x", None),
        (1, "allow", "deny", "GET https://absent.example.test:8443/", None)]
    assert [(each["list"], each["rule"]) for each in found["unused"]] == [("deny", "* /never")]
    text = lab.keymoat("audit", "replay", log, "-p", "p.yaml").out
    for words in ("allow -> deny   GET https://absent.example.test:8443/  (host_not_allowed)",
                  "WITHOUT EXAMPLE_TOKEN", "deny '* /never' in api", "not content rules"):
        assert words in text


def test_replay_knows_what_was_asked_and_what_it_cannot_see(lab):
    log = save(lab, compose(lab, [
        START | {"revision": 1},
        {"type": "approval", "id": 1, "answer": "once"}, decision(1, "PUT a.test/asked"),
        decision(2, "POST a.test/graphql", reason="content_rule", operation="deleteRepo"),
        decision(3, "POST a.test/", reason="from_the_future"), result(1),
        {"type": "connect", "id": 4, "scheme": "tls", "host": "a.test", "port": 443,
         "verdict": "allow"}]))
    found = replay(lab, log, "services: {a: {hosts: [a.test], allow: all, ask: [/asked]}}")
    assert (found["changed"], found["same"], found["unknown"]) == (0, 1, 3)


NARROW = """
services:
  a: {hosts: a.test, allow: ["GET,POST /**"], json: [{request: POST /read, field: f, deny: x}]}
  keyed: {hosts: keyed.test, allow: all, credential: {env: EXAMPLE_TOKEN}}
  capped: {hosts: capped.test, allow: all, budget: {requests: 1}}
  open: {hosts: open.test, allow: all}
  places: {hosts: places.test, allow: all, credential_places: {query: key}}
  forge: {hosts: forge.test, allow: all, forge: {type: gitlab, host: forge.test, repositories: a/b}}
upstream: {allow_addresses: 192.0.2.10}
"""


@pytest.mark.parametrize("revision, request_line, members, expected", [
    (1, "GET a.test/", {}, "same"),
    (1, "POST a.test/read", {}, "body"),
    (1, "GET keyed.test/", {}, "credential"),
    (1, "GET capped.test/", {}, "budget"),
    (1, "GET a.test/", {"upstream": "192.0.2.11"}, "address"),
    (1, "GET a.test/\ufffd", {}, "unknown"),
    (1, "GET a.test/", {"reason": "denied_by_rule"}, "unknown"),
    (1, "GET a.test/", {"reason": "request_not_allowed"}, "allow"),
    (1, "GET a.test/", {"reason": "request_not_allowed", "added_methods": "POST,DELETE"}, "same"),
    (1, "GET a.test/", {"added_methods": "DELETE"}, "deny"),
    (1, "GET a.test/read", {}, "same"),
    (1, "GET a.test/read", {"added_methods": "POST"}, "body"),
    (1, "GET gone.test/", {"verdict": "allow", "status": 101, "reason": "content_rule"}, "deny"),
    (1, "GET places.test/", {}, "credential"),
    (1, "POST open.test/", {}, "encoding"),
    (1, "GET forge.test/a/b.git/info/refs", {}, "same"),
    (1, "GET forge.test/c/d.git/info/refs", {}, "body"),
    (1, "POST forge.test/api/v4/projects/c%2Fd/issues", {}, "deny"),
    (1, "GET a.test/[withheld]", {}, "unknown"),
    (1, "GET withheld.invalid", {"type": "connect", "scheme": "tls"}, "unknown"),
    (0, "GET a.test/", {"reason": "request_not_allowed"}, "methods"),
    (0, "GET a.test/", {}, "methods"),
    (0, "GET open.test/", {}, "same"),
    (0, "GET open.test/", {"reason": "request_not_allowed"}, "allow"),
    (0, "PUT a.test/", {}, "deny"),
])
def test_replay_says_only_what_the_record_settles(lab, revision, request_line, members, expected):
    record = decision(1, request_line, **{"upstream": "192.0.2.10", **members})
    start = {"type": "start"} | ({"revision": revision} if revision else {})
    found = replay(lab, save(lab, compose(lab, [start, record])), NARROW)
    assert [*(each["now"] for each in found["changes"]), *found["unknown_for"],
            *(word for word in ("same", "unknown") if found[word])][0] == expected


def test_method_that_a_form_added_late_is_replayed(lab):
    log = save(lab, compose(lab, [START, decision(1, "POST a.test/", added_methods="GET"),
                                  result(1, added_methods="GET,DELETE")]))
    assert [(each["now"], each["added_methods"])
            for each in replay(lab, log, NARROW)["changes"]] == [("deny", "GET,DELETE")]


def test_method_that_a_real_run_added_is_replayed(lab):
    box = lab.start(policy="services: {a: {hosts: a.test, allow: GET /a}}")
    box.get("https://a.test/b")
    box.get("https://a.test/c", {"X-HTTP-Method-Override": "DELETE"})
    found = replay(lab, box.stop().log, NARROW)
    assert [each["request"] for each in found["changes"]] == ["GET https://a.test/b"]
    assert (found["same"], found["unknown"]) == (1, 0)


def test_replay_trusts_its_own_policy_only_until_a_reload(lab):
    policy = lab.write("p.yaml", NARROW)
    digest = json.loads(lab.keymoat("check", "--json", "-p", policy).out)["hash"]
    found = replay(lab, save(lab, compose(lab, [
        {"type": "start", "policy_hash": digest}, decision(1, "POST a.test/read"), result(1),
        decision(2, "GET open.test/", reason="request_not_allowed"),
        {"type": "reload", "policy_hash": "0" * 64}, decision(3, "POST a.test/read")])), NARROW)
    assert (found["changed"], found["same"], found["unknown"]) == (0, 1, 2)
    assert found["unknown_for"] == {"body": 1}


# report


def test_report_says_how_the_log_stands(lab):
    def standing(lines, *args):
        run = lab.keymoat("audit", "report", save(lab, lines), "-o", "page.html", *args)
        return run.status, re.findall(r'"result":"(\w+)"', (lab.work / "page.html").read_text())

    lines = compose(lab)
    assert standing(lines) == (0, ["sealed"])
    assert (lab.work / "page.html").stat().st_mode & 0o777 == 0o600
    assert standing(lines[:-1]) == (0, ["unsealed"])
    assert standing(lines[:2] + lines[3:]) == (1, ["altered"])
    (lab.state / "audit.pub").rename(lab.work / "theirs.pub")
    assert standing(lines) == (0, ["other_key"])
    assert standing(lines, "--key", "theirs.pub") == (0, ["sealed"])


def test_report_gives_the_remedy_that_would_work(lab):
    by_rule = {"reason": "denied_by_rule"}
    page = lab.keymoat("audit", "report", "-o", "-", save(lab, compose(lab, [
        START, decision(1, "GET a.test/socket", reason="request_not_allowed", added_methods="POST"),
        decision(2, "POST a.test/repos/a/b/issues", rule="forge", **by_rule),
        decision(3, "POST a.test/form", rule="all"), result(3, **by_rule)]))).out
    assert "--allow 'GET,POST a.test/socket'" in page and "=OWNER/REPO" in page
    assert "from the deny rules" not in page


def test_report_never_replaces_a_log(lab):
    logs = [save(lab, compose(lab), name) for name in ("a.jsonl", "b.jsonl")]
    before = [log.read_bytes() for log in logs]
    for log in logs:
        assert "is an audit log" in lab.keymoat("audit", "report", logs[0], "-o", log).err
    assert [log.read_bytes() for log in logs] == before


# All of them


@each_command
def test_rotated_set_in_any_order_reads_as_one_file(lab, command):
    lines = compose(lab)
    whole = lab.keymoat("audit", *command, save(lab, lines))
    parts = [save(lab, lines[3:]), save(lab, lines[:3], "log.jsonl.1")]
    assert whole.status in (0, 1) and "/v1/slow" in whole.out
    assert lab.keymoat("audit", *command, *parts, parts[0]) == whole


def test_committed_log_of_format_1_opens_whole(lab):
    files = [lab.write(path.name, path.read_bytes())
             for path in Path(__file__).with_name("format-1").glob("*.jsonl*")]
    assert len(paths(lab, *files)) == 10
    assert all(lab.keymoat("audit", *command, *files).status == 0 for command in COMMANDS[:4])
    found = json.loads(lab.keymoat("audit", "replay", *files, "--json", "--allow",
                                   "denied.example.test").out)
    assert (found["changed"], found["unknown"]) == (10, 0)


def test_results_do_not_cross_runs(lab):
    killed = compose(lab, [START, decision(1, "GET a.test/killed")], run_id="a")[:-1]
    whole = compose(lab, [START, decision(1, "GET a.test/whole"), result(1)], run_id="b")
    with open(save(lab, killed + whole)) as file:
        entries = [entry for entry in shown(lab, "-", stdin=file) if "path" in entry]
    assert [(entry["path"], entry.get("status")) for entry in entries] == [
        ("/whole", 200), ("/killed", None)]


def test_copy_with_bom_crlf_or_a_torn_end_reads_alike(lab):
    lines = compose(lab)[:-1]
    clean = shown(lab, save(lab, lines))
    for text in ("\ufeff" + "".join(lines).replace("\n", "\r\n") + "\r\n", "".join(lines).rstrip(),
                 "".join(lines) + '{"seq":8,"pr'):
        assert shown(lab, save(lab, [text])) == clean


@each_command
def test_no_text_adds_a_line_or_an_escape_or_breaks_the_json(lab, command):
    def output(text):
        records = [START | {"program": text}, {"type": text, "odd": text},
                   decision(1, "GET a.test/" + re.sub("[\0\ud800]", "", text), credential=text),
                   result(1),
                   decision(2, "GET a.test/", reason=text, host=text, method=text, extra=text),
                   decision(3, "GET a.test/" + text, reason="host_not_allowed"),
                   decision(4, "GET evil.test/", reason=text)]
        lines = [line.replace("odd", "odd" + "\x9b\u202e" * (text == NASTY))
                 for line in compose(lab, records)]
        run = lab.keymoat("audit", *command, save(lab, lines))
        assert run.status in (0, 1)
        return run.out

    plain, nasty = output("plain"), output(NASTY)
    assert "</script><!--" in nasty.replace("\\u003c", "<")
    assert nasty.count("\n") == plain.count("\n") and nasty.replace("\n", "").isprintable()
    if command[0] == "report":
        assert nasty.count("<") == plain.count("<")
    elif command[-1] in ("--json", "otlp"):
        assert all(json.loads(line) for line in nasty.splitlines())


def test_json_keeps_the_text_exactly(lab):
    log = save(lab, compose(lab, [START, decision(1, f"GET a.test/{NASTY}\t\b\fé€")]))
    assert paths(lab, log) == [f"/{NASTY}\t\b\fé€".replace("\ud800", "\ufffd")]


@each_command
def test_damaged_line_is_reported_and_the_rest_is_read(lab, command):
    lines = compose(lab)
    run = lab.keymoat("audit", *command, save(lab, lines[:2] + ["garbage\n"] + lines[2:]).name)
    assert run.status != 0 and "log.jsonl:3: this line was skipped" in run.err
    assert "/v1/fast" in run.out


@pytest.mark.parametrize("args, content, words", [
    (["show", "absent"], b"", "No such file"),
    (["show", "."], b"", "is a folder"),
    (["show", "log"], b"", "is empty"),
    (["show", "log"], b"services:\n", "not an audit log"),
    (["show", "log"], b"\x1f\x8b\x08", "gunzip"),
    (["show", "log"], '{"type":"start"}\n'.encode("utf-16"), "UTF-16"),
    (["show", "log"], b'{"type":"start","format":2}\n', "newer format"),
    (["show", "--since", "yesterday"], b"", "such as 10m"),
    (["show", "--host", "https://a.test/"], b"", "no scheme"),
    (["show", "--format", "csv"], b"", "table, json or otlp"),
    (["replay", "log"], b"", "name the policy"),
    (["report", "log"], b"", "-o report.html"),
    (["report", "-", "-o", "page"], b"", "save it in a file"),
    (["report", "log", "-o", "page"], b"junk\n", "not an audit log"),
])
def test_mistake_is_explained(lab, args, content, words):
    lab.write("log", content)
    run = lab.keymoat("audit", *args)
    assert (run.status, run.out) == (2, "") and words in run.err
    assert not (lab.work / "page").exists()
