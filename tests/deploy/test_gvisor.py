"""Under gVisor, with a firewall outside that allows only the gateway."""
import json
import os
import subprocess

import pytest

from lab import origin
from lab.gateway import ADDRESS, NAME, PORT, Gateway, mint
from lab.namespaces import PATH
from lab.pod import Pod
from lab.process import Process

FIREWALL = f"""table inet provider {{ chain input {{ type filter hook input priority 0;
    iif != lo ip daddr {ADDRESS} tcp dport {PORT} accept
    iif != lo reject with tcp reset
}}; }}"""


@pytest.fixture
def gvisor(lab):
    """Runs a script as root of a gVisor sandbox that sees the lab's files, read-only."""
    if os.getuid() != 0:
        pytest.fail("this test needs root", pytrace=False)
    pod, bundle = Pod(lab), lab.folder("bundle")
    subprocess.run(["nft", "-f", "-"], input=FIREWALL, text=True, env={"PATH": PATH}, check=True)
    lab.callback(subprocess.run, ["nft", "delete table inet provider"], env={"PATH": PATH})
    lab.write(lab.etc / "hosts", f"127.0.0.1 localhost\n{ADDRESS} {NAME}\n")

    def run(script, **env):
        capabilities = ["CAP_SETUID", "CAP_SETGID", "CAP_DAC_OVERRIDE"]
        env = {"PATH": f"{lab.machine.keymoat.parent}:{PATH}", "HOME": "/run", "TMPDIR": "/run",
               **env}
        lab.write(bundle / "config.json", json.dumps({
            "ociVersion": "1.0.0",
            "root": {"path": "/", "readonly": True},
            "process": {"args": ["bash", "-c", script], "cwd": "/", "user": {"uid": 0, "gid": 0},
                        "env": [f"{name}={value}" for name, value in env.items()],
                        "capabilities": dict.fromkeys(["bounding", "effective", "permitted"],
                                                      capabilities)},
            "mounts": [{"destination": "/run", "type": "tmpfs", "source": "tmpfs"}],
            "linux": {"namespaces": [{"type": "network",
                                      "path": f"/proc/{pod.workload.pid}/ns/net"}]}}))
        # Debian 12's runsc knows the machine's namespace by a sysctl that recent kernels show in
        # every one, and so refuses to put its own network stack in the pod's.
        process = Process(["runsc", "--root", str(bundle / "state"), "--ignore-cgroups",
                           "--network=host", "run", "--bundle", str(bundle), "agent"],
                          env={"PATH": PATH})
        lab.callback(process.kill)
        return process.wait()
    return run


def test_connect_is_the_way_in(lab, gvisor):
    gateway = Gateway(lab)
    result = gvisor(f"""
        keymoat doctor | tail -1
        mkdir /run/project; cd /run/project
        keymoat run --remote {gateway.url} -- true 2>&1 | tail -1
        exec keymoat connect --remote {gateway.url} -- sh -c '
            curl -sS -H "x-api-key: $EXAMPLE_TOKEN" https://api.example.test/
            setpriv --reuid 1000 curl -sS http://cdn.example.test/
            curl -s --noproxy "*" http://{origin.ADDRESS}/ || exit 7'
        """, KEYMOAT_TOKEN=mint(lab))
    assert len(result.out.splitlines()) == 4, result.out + result.err
    doctor, run, served, stranger = result.out.splitlines()
    assert "keymoat connect" in doctor and "keymoat connect" in run
    assert (result.status, served) == (7, "ok") and "--any-user" in stranger, result
    assert [each.headers["x-api-key"] for each in lab.origin.requests] == [lab.secret]
