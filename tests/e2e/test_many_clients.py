"""Telling a gateway's clients apart: in its records, in merged logs, and in its metrics."""
import json
import os
import re
import signal
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from lab import audit, bounds
from lab.audit import decision, result
from lab.gateway import Gateway, basic, identity_of, mint
from lab.process import eventually, worker_of

HOST = "cdn.example.test"
TENANT = """
name: %s
session: {repo: "*", verdict: "*"}
services: {cdn: {hosts: "http://cdn.example.test", allow: "GET /{session:repo}/**"}}
"""
TENANTS = [TENANT % name for name in ("red", "blue")]
ODD = "a\"}, <b>"


def token(lab, policy, repo="web", verdict="allow"):
    return mint(lab, policy, "--client", "s1", "--set", f"repo={repo}",
                "--set", f"verdict={verdict}")


def get(gateway, token, path):
    return gateway.connect(f"{HOST}:80", basic(token))[1].get(path)


def shown(lab, *args):
    run = lab.keymoat("audit", "show", "--json", *args)
    assert run.status == 0, run.err
    return [entry for entry in map(json.loads, run.out.splitlines()) if "path" in entry]


def merge(lab, *logs):
    lines = [line for log in logs for line in log]
    return lab.write("merged.jsonl", "".join(sorted(lines, key=lambda x: json.loads(x)["time"])))


def test_records_say_whose_they_are_and_replicas_logs_merge(lab):
    replicas = [Gateway(lab, TENANTS, address=f"192.0.2.{50 + n}",
                        args=["--label", f"replica={n}", "--label", "k8s.io/zone=eu \x1b"])
                for n in range(2)]
    red, blue = token(lab, "red"), token(lab, "blue", "app", ODD)
    lab.origin.reply("/app", status=404)
    assert get(replicas[0], red, "/web/x").status == 200
    assert get(replicas[1], blue, "/app/x").status == 404
    assert get(replicas[1], blue, "/web/x").status == 403
    runs = [replica.stop() for replica in replicas]

    request = runs[1].records("request")[0]
    assert request.items() >= {
        "policy": "blue", "client": "s1", "session.repo": "app", "session.verdict": ODD,
        "label.replica": "1", "label.k8s.io/zone": "eu \x1b"}.items()
    assert re.fullmatch("[0-9a-f]{16}", request["token"]) and request["peer"].startswith("192.0.2.")
    for run in runs:
        assert {record["run"] for record in run.records() if "sig" not in record} == {
            run.records("start")[0]["run_id"]}

    merged = merge(lab, *(replica.log.read_text().splitlines(True) for replica in replicas))
    assert [(e["policy"], e["path"], e.get("status")) for e in shown(lab, merged)] in (
        [("red", "/web/x", 200), ("blue", "/app/x", 404), ("blue", "/web/x", None)],
        [("red", "/web/x", 200), ("blue", "/web/x", None), ("blue", "/app/x", 404)])
    assert len(shown(lab, merged, "--client", "s1")) == 3
    assert not shown(lab, merged, "--client", "s")
    assert [(e["session.repo"], e["session.verdict"]) for e in shown(
        lab, merged, "--policy", "red", "--client", "s1")] == [("web", "allow")]
    table = lab.keymoat("audit", "show", merged).out
    assert "policy=red client=s1" in table and "session.repo=web" in table and "\x1b" not in table
    assert '"key":"keymoat.session.repo"' in lab.keymoat(
        "audit", "show", "--format", "otlp", merged).out

    # Each request is judged again with its own session's values.
    policy = lab.write("again.yaml", TENANTS[0] + "# changed\n")
    assert json.loads(lab.keymoat("audit", "replay", "--json", "-p", policy, merged).out)[
        "changed"] == 0

    keys = [word for replica in replicas for word in ("--key", replica.state / "audit.pub")]
    verified = lab.keymoat("audit", "verify", *keys, merged)
    assert verified.status == 0 and verified.out.count("merged with others: intact and sealed") == 2
    assert lab.keymoat("audit", "verify", *keys[:2], merged).status == 4
    assert lab.keymoat("audit", "report", *keys, merged, "-o", "page.html").status == 0


def test_fullest_record_is_flat_and_within_format_1(lab):
    keys = [f"k{n}" for n in range(bounds.SESSION_KEYS_MAX)]
    policy = {"name": "full", "session": dict.fromkeys(keys, "*"),
              "services": {"api": {"hosts": [f"http://{HOST}"], "allow": "all"}}}
    gateway = Gateway(lab, [json.dumps(policy)],
                      args=[f"--label=l{n}=x" for n in range(bounds.LABELS_COUNT_MAX)])
    mint = ["token", "--policy", "full", "--identity", identity_of(lab),
            *(f"--set={key}=v" for key in keys)]
    assert "up to 16 keys" in lab.keymoat(*mint, "--set=more=v").err
    assert get(gateway, lab.keymoat(*mint).out.strip(), "/").status == 200
    record, = gateway.stop().records("request")
    assert record["session.k15"] == "v" and record["label.l15"] == "x"
    assert len(record) <= bounds.AUDIT_MEMBERS_MAX
    assert not any(isinstance(value, (dict, list)) for value in record.values())


def test_run_with_no_gateway_has_none_of_it(lab):
    members = {name for record in lab.run(f"curl http://{HOST}/").records() for name in record}
    assert not members & {"run", "policy", "client", "token", "peer"}


def test_logs_that_name_no_run_are_told_apart_by_their_chains(lab):
    def at(second, record):
        return record | {"time": f"2026-01-01T00:00:{second:02}Z"}

    def log(name, start, status):
        """Its result has an earlier time than the record before it."""
        return audit.compose([
            at(start, {"type": "start"}), at(start + 2, decision(1, f"GET {name}.test/")),
            at(20, {"type": "dns"}), at(10 - start, result(1, status=status)),
            at(30, {"type": "end"})], lab.work / f"{name}.pub", name)

    # A seal has the time of its number here, so it is put last by hand.
    logs = log("a", 0, 201), log("b", 1, 202)
    lines = merge(lab, *(each[:-1] for each in logs)).read_text().splitlines(True)
    lines += [each[-1] for each in logs]

    def verify(lines):
        return lab.keymoat("audit", "verify", "--key", "a.pub", "--key", "b.pub", "--json",
                           lab.write("merged.jsonl", "".join(lines)))

    def pairs():
        return {entry["host"]: entry.get("status") for entry in shown(lab, "merged.jsonl")}

    logs_found = json.loads(verify(lines).out)["logs"]
    assert [(each["merged_run"], each["result"]) for each in logs_found] == [
        ("a", "sealed"), ("b", "sealed")]
    assert pairs() == {"a.test": 201, "b.test": 202}

    # Nor can text be added to the end of a file from which a chain goes on.
    for added, status in ("", 0), (logs[0][1].strip(), 1):
        assert lab.keymoat("audit", "verify", "--key", "a.pub", "--key", "b.pub",
                           lab.write("1", "".join(logs[0][:2]) + added),
                           lab.write("2", "".join(logs[1] + logs[0][2:]))).status == status

    # No record can go, change or come twice unnoticed, and none then gets another's result.
    for number, changed in [(2, []), (3, [lines[3].replace("GET", "PUT")]), (4, lines[4:5] * 2)]:
        assert verify(lines[:number] + changed + lines[number + 1:]).status == 1
        found = pairs()
        assert found.get("a.test") != 202 and found.get("b.test") != 201


@pytest.mark.parametrize("labels, message", [
    (["region"], "KEY=VALUE"), (["a b=1"], "KEY=VALUE"), (["a=1\nb=2"], "KEY=VALUE"),
    (["a=1", "A=2"], "given twice"),
    ([f"a{n}=1" for n in range(bounds.LABELS_COUNT_MAX + 1)], "in every record"),
    (["a=" + "x" * bounds.LABELS_MAX], "in every record")])
def test_bad_labels(lab, labels, message):
    run = lab.keymoat("serve", "--listen", "127.0.0.1:1", *(f"--label={each}" for each in labels))
    assert run.status == 2 and message in run.err


def metrics():
    with urllib.request.urlopen("http://127.0.0.1:9464/metrics") as page:
        return {(sample.name.removeprefix("keymoat_"), *sample.labels.values()): sample.value
                for family in text_string_to_metric_families(page.read().decode())
                for sample in family.samples}


def test_metrics_by_tenant_outlast_a_worker_and_go_with_their_tenant(lab):
    gateway = Gateway(lab, TENANTS, args=["--admin", "127.0.0.1:9464"])
    red, blue = token(lab, "red"), token(lab, "blue")
    assert [get(gateway, *each).status for each in (
        (red, "/web/x"), (red, "/web/y"), (red, "/no"), (blue, "/web/x"))] == [200, 200, 403, 200]
    eventually(lambda: metrics()["requests_active",] == 0)
    os.kill(worker_of(gateway.process.pid), signal.SIGKILL)
    eventually(lambda: gateway.records("worker_lost"))
    gateway.change(gateway.policies[0], TENANTS[0] + "# changed\n")
    assert get(gateway, red, "/web/z").status == 200
    eventually(lambda: metrics()["requests_active",] == 0)

    found = metrics()
    assert found.items() >= {
        ("requests_total", "allowed"): 4, ("tenant_requests_total", "red", "allowed"): 3,
        ("tenant_requests_total", "red", "denied"): 1,
        ("tenant_requests_total", "blue", "allowed"): 1,
        ("tenant_refusals_total", "red", "request_not_allowed"): 1,
        ("tenant_body_bytes_total", "red", "down"): 9,
        ("tenant_response_seconds_count", "red"): 3,
        ("tenant_duration_seconds_bucket", "red", "+Inf"): 3}.items()
    assert 0 < found["tenant_response_seconds_sum", "red"] <= found[
        "tenant_duration_seconds_sum", "red"]
    buckets = [count for key, count in found.items()
               if key[:2] == ("tenant_response_seconds_bucket", "red")]
    assert buckets == sorted(buckets)

    # A shared file changes while blue does not load, so blue is left out.
    gateway.change(gateway.policies[1], "name: blue\nnonsense: 1\n")
    lab.write(gateway.policies[2], gateway.policies[2].read_text() + "\n# changed\n")
    eventually(lambda: not any("blue" in key for key in metrics()))
    assert metrics()["tenant_requests_total", "red", "allowed"] == 3
    gateway.stop()
