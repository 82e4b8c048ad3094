"""deploy/kubernetes/gateway, as docs/kubernetes.md has it applied, with a `run --remote` as its
client. The gateway's name leads to the Service's endpoints, as that of a headless one would."""
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine import SOURCE
from lab import SECRET, namespaces, origin
from lab.client import Connection
from lab.gateway import NAME, PORT
from lab.process import eventually

IN_KEYMOAT = "--namespace=keymoat"
USER = "https://api.github.com/user"


class Deployment:
    """With two replicas, and a policy that is edited to let the lab's servers be trusted."""

    def __init__(self, cluster, machine):
        self.cluster, self.keymoat = cluster, machine.keymoat
        folder, self.identity = cluster.root / "gateway", cluster.root / "identity"
        shutil.copytree(SOURCE / "deploy/kubernetes/gateway", folder)
        with (folder / "policy.yaml").open("a") as policy:
            policy.write("upstream: " + json.dumps(
                {"allow_addresses": namespaces.NETWORKS, "ca_files": ["../secrets/lab.pem"]}))
        cluster.kubectl("apply", "--kustomize", folder)
        cluster.kubectl("scale", IN_KEYMOAT, "deployment/gateway", "--replicas=2")
        self.token = self.mint("box")
        tls = machine.ca.issue(NAME).pem.decode()
        self.set_secret("tls", {"tls.crt": tls, "tls.key": tls})
        self.set_secret("secrets", {"GH_TOKEN": SECRET, "lab.pem": machine.ca.pem.decode()})
        self.share_identity()

    def mint(self, client):
        return subprocess.run([self.keymoat, "token", "--identity", self.identity, "--policy",
                               "agents", "--client", client],
                              env={}, capture_output=True, text=True, check=True).stdout.strip()

    def set_secret(self, name, files):
        self.cluster.kubectl("apply", IN_KEYMOAT, "--filename=-", input=json.dumps({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"keymoat-{name}"},
            "stringData": files}))

    def share_identity(self):
        self.set_secret("identity", {file.name: file.read_text()
                                     for file in self.identity.iterdir()})

    def replicas(self):
        """The address of each pod that the Service leads to, once both are ready."""
        def ready():
            found = {endpoint["targetRef"]["name"]: endpoint["addresses"][0]
                     for part in self.cluster.get("endpointslices", IN_KEYMOAT)["items"]
                     for endpoint in part["endpoints"] or [] if endpoint["conditions"]["ready"]}
            return len(found) == 2 and found
        return self.cluster.until(ready)

    def records(self, pod, kind):
        text = self.cluster.kubectl("logs", IN_KEYMOAT, pod)
        assert SECRET not in text
        records = (json.loads(line) for line in text.splitlines() if line.startswith("{"))
        return [record for record in records if record["type"] == kind]

    def kill(self, pod):
        """The container's first process takes the rest with it."""
        for pid in self.cluster.processes("keymoat\0serve\0--listen"):
            with open(f"/proc/{pid}/environ") as environment:
                if f"HOSTNAME={pod}\0" in environment.read():
                    return os.kill(pid, signal.SIGKILL)
        pytest.fail(f"{pod} is not running")


@pytest.fixture(scope="module")
def gateway(cluster, machine):
    return Deployment(cluster, machine)


def sandbox(lab, gateway, token):
    lab.dns.answers[NAME] = list(gateway.replicas().values())
    return lab.start(policy=None, args=["--remote", f"https://{NAME}:{PORT}"],
                     env={"KEYMOAT_TOKEN": token})


@pytest.fixture
def box(lab, gateway):
    return sandbox(lab, gateway, gateway.token)


def test_denied_requests_are_refused(box, lab):
    assert box.request("DELETE", USER).denied == (403, "request_not_allowed")
    assert box.get("https://denied.example.test/").denied == (403, "host_not_allowed")
    assert lab.origin.connections == 0


def test_direct_connection_fails(box, lab):
    assert box.get(f"http://{origin.ADDRESS}/").denied == (403, "host_not_allowed")
    with pytest.raises(OSError):
        box.open_socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"x", (origin.ADDRESS, 443))
    assert lab.origin.connections == 0


def test_no_secret_or_key_is_on_the_agents_side(box, lab):
    places = f"/proc/{box.process.pid}/environ /proc/{box.worker}/environ {lab.root}"
    assert box.env["GH_TOKEN"].startswith("ghp_")
    assert subprocess.run(f"grep -rlsF -D skip {SECRET} {places}", shell=True, text=True,
                          capture_output=True).stdout == ""
    search = "grep -rlsF -D skip {} /proc/[0-9]*/environ /etc /run /tmp ~ ."
    assert "/environ" in box.sh(search.format(box.env["GH_TOKEN"])).out
    assert box.sh(search.format(f"-e {SECRET} -e keymoat2~ -e 'PRIVATE KEY'")).out == ""


def test_revocation_reaches_every_replica(gateway, lab):
    box = sandbox(lab, gateway, gateway.mint("lost"))
    before = {pod: len(gateway.records(pod, "reload")) for pod in gateway.replicas()}
    (gateway.identity / "revoked").write_text("client lost\n")
    gateway.share_identity()
    gateway.cluster.until(lambda: all(gateway.records(pod, "reload")[count:]
                                      for pod, count in before.items()))
    with pytest.raises(OSError):
        box.get(USER)
    assert "unauthorized" in box.stop().err and lab.origin.connections == 0


def test_replica_is_killed_under_load(gateway, box, lab):
    """Only a request that the replica had already taken may be lost: one for each client."""
    clients, done, lock = 4, threading.Event(), threading.Lock()
    key, pods = {"Authorization": f"Bearer {box.env['GH_TOKEN']}"}, gateway.replicas()
    trust = box.trust
    lab.origin.reply("/user", headers={"Connection": "close"})  # or the lab would wait for that

    def load():
        lost = 0
        while not done.is_set():
            with lock:
                sock = box.dial("api.github.com", 443)
            try:
                with trust.wrap_socket(sock, server_hostname="api.github.com") as tls:
                    assert Connection(tls, "api.github.com").get("/user", key).status == 200
            except (OSError, EOFError):
                lost += 1
        return lost

    def allowed(pod):
        return sum(each["verdict"] == "allow" for each in gateway.records(pod, "request"))

    def await_more_requests():
        goal = len(lab.origin.requests) + 200
        eventually(lambda: len(lab.origin.requests) >= goal)

    with ThreadPoolExecutor(clients) as pool:
        losses = [pool.submit(load) for _ in range(clients)]
        try:
            await_more_requests()
            spare, serving = sorted(pods, key=allowed)
            assert allowed(spare) == 0
            gateway.kill(serving)
            await_more_requests()
        finally:
            done.set()
    assert all(lost.result() <= 1 for lost in losses) and allowed(spare) >= 200 - 2 * clients
    assert {each.headers["authorization"] for each in lab.origin.requests} == {f"Bearer {SECRET}"}


def test_replica_that_is_deleted_seals_its_log(gateway):
    pod = min(gateway.replicas())
    with ThreadPoolExecutor() as pool:
        log = pool.submit(gateway.cluster.kubectl, "logs", IN_KEYMOAT, "--follow", pod)
        gateway.cluster.kubectl("delete", IN_KEYMOAT, "pod", pod)
    assert '"type":"seal"' in log.result()
