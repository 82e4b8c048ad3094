"""deploy/kubernetes/sidecar and admission, as docs/kubernetes.md has them applied."""
import copy
import json
import os
import shutil
import signal
import socket

import pytest

from engine import AGENT, SOURCE
from lab import SECRET, namespaces, origin

SHIPPED = SOURCE / "deploy/kubernetes"
IN_AGENTS = "--namespace=agents"
GET_USER = 'curl -fsS -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/user'


class Agent:
    """The shipped Deployment. Only the policy is edited, to let the lab's servers be trusted."""

    def __init__(self, cluster, ca):
        self.cluster, self.folder = cluster, cluster.root / "sidecar"
        shutil.copytree(SHIPPED / "sidecar", self.folder)
        self.policy = (self.folder / "policy.yaml").read_text() + "upstream: " + json.dumps(
            {"allow_addresses": namespaces.NETWORKS, "ca_files": ["../secrets/lab.pem"]})
        self.ca = ca.pem.decode()
        self.set_policy(self.policy)
        self.set_secret(SECRET)
        cluster.until(lambda: cluster.get("deployment/agent", IN_AGENTS)["status"].get(
            "readyReplicas"))

    def set_policy(self, text):
        (self.folder / "policy.yaml").write_text(text)
        self.cluster.kubectl("apply", "--kustomize", self.folder)

    def set_secret(self, value):
        self.cluster.kubectl("apply", IN_AGENTS, "--filename=-", input=json.dumps({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keymoat-secrets"},
            "stringData": {"GH_TOKEN": value, "lab.pem": self.ca}}))

    @property
    def pod(self):
        [pod] = self.cluster.get("pods", IN_AGENTS)["items"]
        return pod

    def sh(self, script):
        return self.cluster.attempt("exec", IN_AGENTS, "deployment/agent", "--container=agent",
                                    "--", "sh", "-ec", script)

    def log(self, *options):
        text = self.cluster.kubectl("logs", IN_AGENTS, "deployment/agent", "--container=keymoat",
                                    *options)
        assert SECRET not in text
        return "".join(line for line in text.splitlines(True) if line.startswith("{"))

    def records(self, kind):
        return [r for r in map(json.loads, self.log().splitlines()) if r["type"] == kind]

    def await_reload(self, change):
        before = len(self.records("reload"))
        change()
        assert "error" not in self.cluster.until(lambda: self.records("reload")[before:])[0]

    @property
    def supervisor(self):
        """The pid of the sidecar's first process, which is found among this node's own."""
        return next(self.cluster.processes("keymoat\0serve\0--pod"))


@pytest.fixture(scope="module")
def agent(machine, cluster):
    cluster.kubectl("apply", "--kustomize", SHIPPED / "admission")
    return Agent(cluster, machine.ca)


def test_allowed_request_gets_the_real_key(agent, lab):
    done = agent.sh(f"grep ndots:5 /etc/resolv.conf; {GET_USER}")
    assert done.returncode == 0, done.stderr
    assert lab.origin.last.headers["authorization"] == f"Bearer {SECRET}"
    assert agent.records("request")[-1]["credential"] == "GH_TOKEN"
    assert agent.records("dns") == []


def test_denied_requests_are_refused(agent, lab):
    assert "request_not_allowed" in agent.sh("curl -si -XDELETE https://api.github.com/user").stdout
    assert "host_not_allowed" in agent.sh("curl -si https://denied.example.test/").stdout
    assert (lab.origin.connections, lab.dns.heard) == (0, [])


def test_direct_connection_fails(agent, lab):
    assert "host_not_allowed" in agent.sh(f"curl -si http://{origin.ADDRESS}/").stdout
    for attempt in (f"socket(type=SOCK_DGRAM).sendto(b'x', ('{origin.ADDRESS}', 443))",
                    "socket().setsockopt(SOL_SOCKET, SO_MARK, 0x6b6d)"):
        assert "PermissionError" in agent.sh(f'python3 -c "from socket import *; {attempt}"').stderr
    assert lab.origin.connections == 0


def test_no_secret_or_key_is_in_the_agents_container(agent):
    search = "grep -rlsF -D skip {} /proc/[0-9]*/environ /etc /run /var /tmp /home /root /dev/shm"
    assert "/environ" in agent.sh(search.format("ghp_placeholder")).stdout
    assert agent.sh(search.format(f"-e {SECRET} -e 'PRIVATE KEY'")).stdout == ""
    assert "keymoat" not in agent.sh("cat /proc/[0-9]*/comm").stdout


def test_shipped_variables_are_those_that_keymoat_exports(agent):
    assert set(agent.sh("cat /run/keymoat/env").stdout.splitlines()) == set(
        (SHIPPED / "sidecar/agent.env").read_text().splitlines()[1:])


def test_replies_to_the_node_pass(agent):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((agent.pod["status"]["podIP"], 8080), 60)


def test_configmap_and_secret_are_followed(agent, lab):
    agent.await_reload(lambda: agent.set_policy(agent.policy.replace("GET /user", "GET /zen")))
    assert "403" in agent.sh(GET_USER).stderr
    agent.await_reload(lambda: agent.set_policy(agent.policy))
    agent.await_reload(lambda: agent.set_secret("made-up-successor"))
    assert agent.sh(GET_USER).returncode == 0
    assert [r.headers["authorization"] for r in lab.origin.requests] == ["Bearer made-up-successor"]
    agent.await_reload(lambda: agent.set_secret(SECRET))


def test_sidecar_restarts_with_its_ca_and_leaves_a_sealed_log(agent, cluster, lab):
    assert agent.sh("cp /run/keymoat/ca.pem /tmp").returncode == 0
    # The pod was made before its Secret, and must have waited for that.
    assert agent.pod["status"]["initContainerStatuses"][0]["restartCount"] == 0
    os.kill(agent.supervisor, signal.SIGTERM)
    cluster.until(lambda: [status for status in agent.pod["status"]["initContainerStatuses"]
                           if status["restartCount"] and status["started"]])
    assert agent.sh(f"{GET_USER} --cacert /tmp/ca.pem").returncode == 0
    assert agent.pod["status"]["containerStatuses"][0]["restartCount"] == 0
    assert "intact and sealed" in cluster.kubectl(
        "exec", "--stdin", IN_AGENTS, "deployment/agent", "--container=keymoat", "--",
        "keymoat", "audit", "verify", "/dev/stdin", input=agent.log("--previous"))


def test_unedited_job_is_admitted_and_completes_with_a_preset(agent, cluster, lab):
    cluster.kubectl("patch", "secret/keymoat-secrets", IN_AGENTS, "--patch",
                    json.dumps({"stringData": {"ANTHROPIC_API_KEY": "sk-ant-api03-made-up"}}))
    job = cluster.kubectl(
        "create", "job", "once", f"--image={AGENT}", "--dry-run=client", "--output=yaml", "--",
        "curl", "-fsS", "-Hx-api-key: $(ANTHROPIC_API_KEY)", "https://api.anthropic.com/v1/models")
    with lab.write("job.yaml", job).open() as stdin:
        injected = lab.keymoat("inject", "--pod", "-p", lab.write("policy.yaml", agent.policy),
                               "-p", "anthropic", stdin=stdin)
    cluster.kubectl("apply", IN_AGENTS, "--filename=-", input=injected.out)
    cluster.until(lambda: cluster.get("job/once", IN_AGENTS)["status"].get("succeeded"))
    assert lab.origin.last.headers["x-api-key"] == "sk-ant-api03-made-up"
    cluster.kubectl("delete", "job/once", IN_AGENTS, "--cascade=foreground")


# Admission

SIDECAR, WORKLOAD = "initContainers/0", "containers/0"
SETUP = {"name": "setup", "image": AGENT}
CONFINED = SETUP | {"securityContext": {"capabilities": {"drop": ["ALL"]}}}


def mounting(**source):
    return {"volumes/+": {"name": "more", **source},
            f"{WORKLOAD}/volumeMounts/+": {"name": "more", "mountPath": "/more"}}


@pytest.fixture(scope="module")
def submit(agent, cluster):
    """Submit the shipped pod with some members changed. `+` appends to a list."""
    shipped = cluster.get("deployment/agent", IN_AGENTS)["spec"]["template"]["spec"]

    def attempt(changes):
        spec = copy.deepcopy(shipped)
        for path, value in changes.items():
            *steps, last = [int(step) if step.isdigit() else step for step in path.split("/")]
            parent = spec
            for step in steps:
                parent = parent[step]
            if last == "+":
                parent.append(value)
            else:
                parent[last] = value
        return cluster.attempt("create", IN_AGENTS, "--dry-run=server", "--filename=-",
                               input=json.dumps({"apiVersion": "v1", "kind": "Pod", "spec": spec,
                                                 "metadata": {"name": "trial"}}))
    return attempt


@pytest.mark.parametrize("changes", [
    {},
    {f"{SIDECAR}/image": "keymoat:1.0", "initContainers/+": CONFINED},
    {f"{WORKLOAD}/securityContext/capabilities/add": ["CHOWN", "SETUID"]},
    mounting(emptyDir={}),
    mounting(persistentVolumeClaim={"claimName": "work"}),
], ids=str)
def test_confined_pod_is_admitted(submit, changes):
    done = submit(changes)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("message, changes", [
    ("first init container", {"initContainers": []}),
    ("first init container", {SIDECAR: CONFINED}),
    ("first init container", {f"{SIDECAR}/image": AGENT}),
    ("first init container", {f"{SIDECAR}/image": "keymoat:5000/other"}),
    ("first init container", {f"{SIDECAR}/command": ["true"]}),
    ("first init container", {f"{SIDECAR}/args/1": "--sealed"}),
    ("first init container", {f"{SIDECAR}/startupProbe": None}),
    ("first init container", {f"{SIDECAR}/startupProbe/exec/command/2": "--help"}),
    *[("must be off", {name: True})
      for name in ("hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace")],
    ("privileged", {f"{WORKLOAD}/securityContext": CONFINED["securityContext"] | {
        "privileged": True}}),
    ("drop ALL", {f"{WORKLOAD}/securityContext": None}),
    ("drop ALL", {"initContainers/+": SETUP}),
    *[("drop ALL", {f"{WORKLOAD}/securityContext/capabilities/add": [name]})
      for name in ("NET_RAW", "NET_ADMIN", "net_admin", "ALL")],
    ("hostPath", mounting(hostPath={"path": "/run"})),
    ("no Secret", mounting(secret={"secretName": "keymoat-secrets"})),
    ("no Secret", mounting(projected={"sources": [{"secret": {"name": "keymoat-secrets"}}]})),
    ("no Secret", {"automountServiceAccountToken": True}),
    ("share no volume", {f"{WORKLOAD}/volumeMounts/0/name": "keymoat-state"}),
    ("share no volume", mounting(persistentVolumeClaim={"claimName": "state"}) | {
        "volumes/2": {"name": "keymoat-state", "persistentVolumeClaim": {"claimName": "state"}}}),
    ("read-only", {f"{WORKLOAD}/volumeMounts/0/readOnly": False}),
    ("from a Secret", {f"{WORKLOAD}/envFrom/+": {"secretRef": {"name": "keymoat-secrets"}}}),
    ("from a Secret", {f"{WORKLOAD}/env": [{"name": "KEY", "valueFrom": {
        "secretKeyRef": {"name": "keymoat-secrets", "key": "GH_TOKEN"}}}]}),
], ids=str)
def test_pod_with_a_way_round_is_refused(submit, message, changes):
    done = submit(changes)
    assert done.returncode == 1 and message in done.stderr, done.stderr


@pytest.mark.parametrize("container, message", [
    (SETUP, "drop ALL"), (CONFINED | {"targetContainerName": "keymoat"}, "may not target"),
    (CONFINED | {"targetContainerName": "agent"}, "")], ids=str)
def test_debug_containers_are_judged_too(agent, cluster, container, message):
    done = cluster.attempt("patch", "pod", agent.pod["metadata"]["name"], IN_AGENTS,
                           "--subresource=ephemeralcontainers", "--dry-run=server", "--patch",
                           json.dumps({"spec": {"ephemeralContainers": [container]}}))
    assert done.returncode == bool(message) and message in done.stderr, done.stderr
