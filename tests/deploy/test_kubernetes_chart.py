"""deploy/kubernetes/chart and `keymoat inject`, as docs/kubernetes.md has them used: under Pod
Security `restricted`, with a real Redis, and with the fence enforced by fence.py."""
import json
import re
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import yaml

import fence
from cluster import API, NODE, WAIT_S
from engine import AGENT, SOURCE
from lab import SECRET, Lab, dns, namespaces, origin

CHART = SOURCE / "deploy/kubernetes/chart"
IN_GATEWAY, IN_TEAM = "--namespace=shared", "--namespace=team"
BUDGET = 40
PASSWORD = "made-up-store-password"
POLICY = f"""
include: [anthropic]
session: {{user: "*"}}
services:
  own: {{hosts: [own.example.test], allow: ["GET /{{session:user}}"]}}
  api: {{hosts: [api.example.test], allow: all}}
  scarce: {{hosts: [scarce.example.test], allow: all, budget: {{requests: {BUDGET}/day}}}}
"""
FOR_THE_LAB = {"resources": {"requests": {"cpu": "10m"}}, "policy": {"upstream": {
    "allow_addresses": namespaces.NETWORKS, "ca_files": ["../secrets/lab.pem"]}}}
GET_MODELS = 'curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/models'


def workload(kind, name, script, **spec):
    """As its author wrote it, knowing nothing of keymoat or of Pod Security."""
    return yaml.safe_dump({
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1", "kind": kind,
        "metadata": {"name": name},
        "spec": {**({} if kind == "Job" else {"selector": {"matchLabels": {"app": name}}}),
                 "template": {"metadata": {"labels": {"app": name}}, "spec": {
                     "containers": [{"name": "agent", "image": AGENT,
                                     "command": ["sh", "-ec", script]}], **spec}}}})


class Fleet:
    def __init__(self, cluster, lab):
        self.cluster, self.lab = cluster, lab
        self.policy = lab.write("web.yaml", POLICY)
        self.values = lab.write("values.yaml", json.dumps({
            "tenants": {"web": {"namespaces": ["team"],
                                "session": {"user": "kubernetes.io/serviceaccount/name"}}},
            "storeSecret": "store", **FOR_THE_LAB}))

    def helm(self, verb, *arguments):
        self.cluster.helm(verb, "keymoat", CHART, IN_GATEWAY, "--values", self.values,
                          f"--set-file=tenants.web.policy={self.policy}", *arguments)
        self.await_rollout(IN_GATEWAY, "gateway")

    def await_rollout(self, namespace, name):
        self.cluster.until(lambda: "successfully" in self.cluster.kubectl(
            "rollout", "status", namespace, f"deployment/{name}", "--watch=false"))

    def apply(self, manifest):
        """The server warns of a template that Pod Security would refuse."""
        with self.lab.write("manifest.yaml", manifest).open() as stdin:
            injected = self.lab.keymoat("inject", "-p", self.policy, stdin=stdin)
        assert injected.status == 0, injected.err
        self.cluster.kubectl("apply", IN_TEAM, "--warnings-as-errors", "--filename=-",
                             input=injected.out)

    def sh(self, name, script):
        return self.cluster.attempt("exec", IN_TEAM, f"deployment/{name}", "--container=agent",
                                    "--", "sh", "-ec", script)

    def replicas(self):
        """The address of each that has not been told to stop, by its name."""
        return {pod["metadata"]["name"]: pod["status"].get("podIP")
                for pod in self.cluster.get("pods", IN_GATEWAY)["items"]
                if "deletionTimestamp" not in pod["metadata"]}

    def records(self, kind):
        text = "".join(self.cluster.kubectl("logs", IN_GATEWAY, pod) for pod in self.replicas())
        assert SECRET not in text and PASSWORD not in text
        records = (json.loads(line) for line in text.splitlines() if line.startswith("{"))
        return [record for record in records if record["type"] == kind]


def requests_active(address):
    with urllib.request.urlopen(f"http://{address}:9464/metrics", timeout=60) as page:
        return sum(map(int, re.findall(rb"(?m)^keymoat_requests_active\S* (\d+)", page.read())))


@pytest.fixture(scope="module")
def lab(machine):
    """One for all these tests, since the gateway needs its resolver from the start."""
    with Lab(machine) as made:
        for domain in "", ".shared.svc.cluster.local", ".manual.svc.cluster.local":
            made.dns.answers[f"kubernetes.default.svc{domain}"] = [API]
        made.spawn("redis-server", "--bind", NODE, "--requirepass", PASSWORD, "--save", "")
        yield made


@pytest.fixture(scope="module")
def fleet(cluster, lab):
    for name in "shared", "team":
        cluster.kubectl("create", "namespace", name)
        cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted",
                        "pod-security.kubernetes.io/warn=restricted")
    for name, item in {"keymoat-secrets-web": f"ANTHROPIC_API_KEY={SECRET}",
                       "keymoat-secrets": f"lab.pem={lab.ca.pem.decode()}",
                       "store": f"url=redis://:{PASSWORD}@{NODE}:6379"}.items():
        cluster.kubectl("create", "secret", "generic", name, IN_GATEWAY, f"--from-literal={item}")
    made = Fleet(cluster, lab)
    made.helm("install")
    fence.enforce(cluster, "team", newcomers_are_agents=True)
    cluster.kubectl("create", "serviceaccount", "lost", IN_TEAM)
    idle = "trap exit TERM; sleep infinity & wait"
    made.apply(workload("Deployment", "agent", idle) + "---\n"
               + workload("Deployment", "lost", idle, serviceAccountName="lost"))
    for name in "agent", "lost":
        made.await_rollout(IN_TEAM, name)
    yield made
    fence.lift(cluster)
    for namespace in IN_TEAM, IN_GATEWAY:
        cluster.kubectl("delete", namespace, "deployments,jobs", "--all", "--cascade=foreground")


def test_unedited_job_completes_with_the_real_key(fleet, cluster, lab):
    job = workload("Job", "once", GET_MODELS, restartPolicy="Never")
    assert "violate PodSecurity" in cluster.attempt(
        "apply", IN_TEAM, "--dry-run=server", "--filename=-", input=job).stderr
    fleet.apply(job)
    status = cluster.until(lambda: (found := cluster.get("job/once", IN_TEAM)["status"]).keys()
                           & {"succeeded", "failed"} and found)
    assert "failed" not in status, cluster.kubectl("logs", IN_TEAM, "job/once", "--all-containers")
    assert lab.origin.last.headers["x-api-key"] == SECRET
    [record] = fleet.records("request")
    assert (record["policy"], record["client"]) == ("web", "system:serviceaccount:team:default")


def test_exec_has_the_variables_that_the_sidecar_exports(fleet):
    before, after = fleet.sh("agent", "env; echo ---; . /run/keymoat/env.sh; env").stdout.split(
        "---\n")
    assert "ANTHROPIC_API_KEY=sk-ant-" in before
    assert set(before.splitlines()) == set(after.splitlines())
    assert "request_not_allowed" in fleet.sh("agent", f"{GET_MODELS} --no-fail -XPUT").stdout


def test_service_account_chooses_the_session(fleet):
    for name, statuses in ("agent", "200403"), ("lost", "403200"):
        assert fleet.sh(name, "curl -so/dev/null -w%{http_code} "
                        "'https://own.example.test/{default,lost}'").stdout == statuses


def test_agent_has_no_privilege_secret_or_token(fleet):
    status = fleet.sh("agent", "cat /proc/1/status").stdout
    assert re.search(r"(?s)Uid:\t1000.*CapBnd:\t0+\n", status)
    search = "grep -rlsE -D skip '{}' /proc/[0-9]*/environ /etc /run /var/run/ /var/lib/keymoat"
    assert "/environ" in fleet.sh("agent", search.format("sk-ant-")).stdout
    assert fleet.sh("agent", search.format(f"{SECRET}|PRIVATE KEY|eyJhbGci")).stdout == ""


def test_fence_leaves_only_the_gateway(fleet, cluster, lab):
    replica = min(fleet.replicas().values())
    targets = [(origin.ADDRESS, 80), (API, 443), (NODE, 6379), (replica, 9464), (replica, 3128)]
    script = f"""if True:
        from socket import *
        socket(type=SOCK_DGRAM).sendto(bytes(12) + b'\\4leak' + bytes(5), ('{dns.ADDRESS}', 53))
        for target in {targets}:
            sock = socket()
            sock.settimeout(2)
            print(sock.connect_ex(target) == 0)"""

    def reached():
        return fleet.sh("agent", f'python3 -c "{script}"').stdout.split()

    assert reached() == ["False"] * 4 + ["True"] and "leak" not in lab.dns.heard
    assert "resolve host" in fleet.sh("agent", "curl -sS --noproxy '*' api.example.test").stderr
    fence.lift(cluster)
    assert reached() == ["True"] * 5 and "leak" in lab.dns.heard


def test_token_of_another_namespace_or_audience_is_refused(fleet, cluster, lab):
    ca = lab.write("ca.pem", cluster.get("configmap/keymoat-gateway", IN_TEAM)["data"]["ca.pem"])
    address = min(fleet.replicas().values())

    def status(*arguments):
        token = cluster.kubectl("create", "token", "default", *arguments)
        return lab.spawn("curl", "-so/dev/null", "-w%{http_code}", "--cacert", ca,
                         f"-HProxy-Authorization: Bearer {token}", "--resolve",
                         f"gateway.shared.svc:3128:{address}",
                         "https://gateway.shared.svc:3128/env").wait().out

    assert status(IN_TEAM, "--audience=keymoat") == "200"
    assert status(IN_TEAM) == status("--namespace=default", "--audience=keymoat") == "407"


class Streams:
    """Replies that go on until they are told to end."""

    def __init__(self, fleet, pool):
        self.fleet, self.pool, self.ending, self.count = fleet, pool, threading.Event(), 0
        fleet.lab.origin.on("/stream")(self.serve)

    def serve(self, request):
        request.send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.count += 1
        while not self.ending.wait(0.2):
            request.send(b"1\r\n.\r\n")
        request.send(b"3\r\nend\r\n0\r\n\r\n")

    def open(self, name):
        before = self.count
        result = self.pool.submit(self.fleet.sh, name, "curl -fsSN https://api.example.test/stream")
        self.fleet.cluster.until(lambda: self.count > before or result.done())
        return result

    def close(self):
        self.ending.set()


def load(request):
    """Prints each status, until the origin answers that it may stop."""
    return f"""until curl -fs https://api.example.test/stop; do
        curl -sS -dx -o /dev/null -w '%{{http_code}}\\n' {request} || echo failed
        sleep 0.1
    done"""


def test_rolling_upgrade_under_load(fleet, cluster, lab):
    """No stream is cut and no request fails, the replicas keep one budget between them, and a
    client that is revoked meanwhile is alone in noticing."""
    fence.enforce(cluster, "team", newcomers_are_agents=False)
    old = fleet.replicas()
    lab.origin.reply("/stop", status=404)

    def spend(count):
        return fleet.sh("agent", f"""for i in $(seq {count}); do
            curl -sS -o /dev/null -w '%{{http_code}}\\n' https://scarce.example.test/spend &
        done; wait""").stdout.split()

    with ThreadPoolExecutor(64) as pool, closing(Streams(fleet, pool)) as streams:
        kept, lost = [], streams.open("lost")
        while not kept or not all(map(requests_active, old.values())):
            kept.append(streams.open("agent"))
        try:
            # New connections, and connections that are kept alive.
            loads = [pool.submit(fleet.sh, "agent", load(request)) for request in (
                "https://api.example.test/one", "'https://api.example.test/[1-20]'")]
            spent = spend(BUDGET // 4)
            began = time.monotonic()
            upgrade = pool.submit(fleet.helm, "upgrade", "--set=podAnnotations.version=next")
            cluster.until(lambda: old.keys() - fleet.replicas().keys())
            assert not lost.done()
            cluster.kubectl("exec", IN_GATEWAY, "deployment/gateway", "--", "keymoat", "revoke",
                            "--policy=web", "--client=system:serviceaccount:team:lost")
            cluster.until(lost.done)
            while not upgrade.done():
                spent += spend(1)
                time.sleep(1)
            upgrade.result()
            # Outlast the 30 s after which Kubernetes kills a pod by default.
            time.sleep(max(0, began + 45 - time.monotonic()))
            spent += spend(BUDGET)
        finally:
            lab.origin.reply("/stop")
        assert len(fleet.replicas()) == 3 and not fleet.replicas().keys() & old.keys()
        assert not any(stream.done() for stream in kept)

    for stream in kept:
        assert stream.result().stdout.endswith("end"), stream.result().stderr
    for each in loads:
        assert set(each.result().stdout.split()) == {"200"}, each.result().stderr
    assert spent.count("200") == lab.origin.targets.count("/spend") == BUDGET
    assert set(spent) == {"200", "429"}
    assert lost.result().returncode != 0
    assert fleet.sh("lost", "curl -fsS https://api.example.test/revoked").returncode != 0
    assert "/revoked" not in lab.origin.targets
    cluster.until(lambda: len(cluster.get("pods", IN_GATEWAY)["items"]) == 3)


def test_tenant_is_changed_with_no_restart(fleet, cluster, lab):
    before = fleet.replicas()
    lab.write(fleet.policy, POLICY.replace("[api.example.test]", "[new.example.test]"))
    fleet.helm("upgrade", "--set=podAnnotations.version=next")
    cluster.until(lambda: fleet.sh("agent", "curl -fsS https://new.example.test/").returncode == 0)
    assert fleet.replicas() == before


def test_examples_of_the_manual(cluster, lab):
    """They get namespaces that no other test has, and the lab's image and servers."""
    page = (SOURCE / "docs/kubernetes.md").read_text()
    page = re.sub(r"(namespace|-n) keymoat\b", r"\1 manual", page).replace("agents", "examples")
    install, check, operate = re.findall(r"(?ms)^```sh\n(.*?)^```", page)[:3]
    folder = lab.folder("manual")
    (folder / "deploy").symlink_to(SOURCE / "deploy")
    (folder / "lab.json").write_text(json.dumps(FOR_THE_LAB))
    (folder / "lab.pem").write_bytes(lab.ca.pem)
    prelude = f"PATH={lab.machine.root}:$PATH" + """ image=keymoat
        helm() {
            kubectl -n manual create secret generic keymoat-secrets --from-file=lab.pem
            command helm "$@" --values lab.json
        }
    """

    def run(script):
        script = script.replace("registry.example.com/", "").replace("=...", f"={SECRET}")
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", prelude + script], cwd=folder,
                              env=cluster.env, capture_output=True, text=True, timeout=3 * WAIT_S)
        assert done.returncode == 0, done.stderr
        return done.stdout

    fence.lift(cluster)
    assert run(install).endswith("ok\n") and lab.origin.last.headers["x-api-key"] == SECRET
    assert run(check).endswith("OPEN\n")
    cluster.kubectl("delete", "job/fence", "--namespace=examples")
    fence.enforce(cluster, "examples", newcomers_are_agents=True)
    assert run(check).endswith("fenced\n")
    fence.lift(cluster)
    assert "keymoat" in run(operate) and "/v1/models" in (folder / "gateway.jsonl").read_text()
    cluster.kubectl("delete", "deployment/gateway", "--namespace=manual", "--cascade=foreground")


def test_kustomization_is_what_the_chart_makes(cluster):
    folder = CHART.with_name("gateway")
    made = cluster.helm("template", CHART, "--namespace=keymoat", "-f", folder / "values.yaml")
    assert list(yaml.safe_load_all(made)) == list(yaml.safe_load_all(
        (folder / "gateway.yaml").read_text()))


@pytest.mark.parametrize("message, values", [
    ("replica", {"replica": 2}),
    ("needs a policy", {"tenants": {"web": {}}}),
    ("gateway's namespace", {"tenants": {"a": {"policy": "{}", "namespaces": ["shared"]}}}),
    ("both claim", {"tenants": dict.fromkeys("ab", {"policy": "{}", "namespaces": ["team"]})}),
    ("set service.clusterIP", {"tenants": {"a": {"policy": "{}", "namespaces": ["team"]}}}),
], ids=str)
def test_bad_values_are_refused(cluster, message, values):
    done = cluster.attempt("template", CHART, IN_GATEWAY, "--values=-", program="helm",
                           input=json.dumps(values))
    assert done.returncode == 1 and message in done.stderr, done.stderr
