"""A one-node Kubernetes cluster in the lab: etcd, the control plane, kube-proxy, a kubelet and
containerd."""
import json
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from lab import dns, namespaces
from lab.process import Process

NODE, PODS, BRIDGE = "203.0.113.1", "203.0.113.0/24", "pods"
SERVICES, API = "10.96.0.0/24", "10.96.0.1"
ISSUER = "https://kubernetes.default.svc.cluster.local"
TOKEN = "made-up-admin-token"
WAIT_S = 300

# The kubelet would set these for the whole machine. It is shown copies, and told to change none.
SETTINGS = {"vm/overcommit_memory": 1, "vm/panic_on_oom": 0, "kernel/panic": 10,
            "kernel/panic_on_oops": 1, "kernel/keys/root_maxkeys": 1000000,
            "kernel/keys/root_maxbytes": 25000000}

# Its mounts, and with its PID namespace every container, end when it does.
WORKER = """
for folder in /run /opt /var/lib /var/log /usr/libexec; do mount -t tmpfs lab $folder; done
for setting in $(cd settings && find . -type f); do
    mount --bind settings/$setting /proc/sys/$setting
done
mount --make-rshared /
containerd --config containerd.toml &
for image; do ctr --address containerd.sock --namespace k8s.io images import $image; done
kubelet --config kubelet.json --kubeconfig kubeconfig --hostname-override node --node-ip $NODE &
wait
"""

CONTAINERD = """
version = 2
grpc.address = "{root}/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:latest"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{root}/cni"}}
"""


class Cluster(ExitStack):
    def __init__(self, machine, programs, images):
        """`images` are archives, one of them of `pause`."""
        super().__init__()
        self.root = Path(tempfile.mkdtemp(prefix="cluster-", dir=machine.root))
        self.callback(shutil.rmtree, self.root)
        self.env = {"PATH": f"{namespaces.PATH}:{programs}", "HOME": str(self.root), "NODE": NODE,
                    "KUBECONFIG": str(self.root / "kubeconfig")}
        self.programs, self.daemons = programs, []
        # With no address of its own, it would change to a pod's, and cut the others off a while.
        namespaces.ip(f"link add {BRIDGE} address 02:00:00:00:00:01 type bridge")
        self.callback(namespaces.ip, f"link delete {BRIDGE}")
        namespaces.ip(f"address add {NODE}/24 dev {BRIDGE}")
        namespaces.ip(f"link set {BRIDGE} up")
        self.images = images

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def spawn(self, *command):
        daemon = Process(["setpriv", "--pdeathsig=KILL", *map(str, command)], env=self.env,
                         cwd=self.root)
        self.daemons.append(daemon)
        self.callback(daemon.kill)

    def start_control_plane(self):
        self.write("tokens", f"{TOKEN},admin,admin,system:masters\n")
        self.write("kubeconfig", {
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": f"https://{NODE}:6443",
                                                     "insecure-skip-tls-verify": True}}],
            "users": [{"name": "lab", "user": {"token": TOKEN}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}]})
        subprocess.run(["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out",
                        self.root / "accounts.key"], env=self.env, check=True)
        self.spawn("etcd", "--data-dir=etcd")
        self.spawn("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=api",
                   f"--bind-address={NODE}", f"--advertise-address={NODE}",
                   "--token-auth-file=tokens", "--authorization-mode=RBAC", "--allow-privileged",
                   f"--service-cluster-ip-range={SERVICES}", f"--service-account-issuer={ISSUER}",
                   "--service-account-key-file=accounts.key",
                   "--service-account-signing-key-file=accounts.key",
                   "--kubelet-preferred-address-types=InternalIP")
        self.until(lambda: self.attempt("get", "--raw=/readyz").returncode == 0)
        options = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]
        self.spawn("kube-controller-manager", *options, "--root-ca-file=api/apiserver.crt")
        self.spawn("kube-scheduler", *options)

    def start_services(self):
        """Every setting that is touched here belongs to the lab's network namespace."""
        for name in "ipv4/ip_forward", "bridge/bridge-nf-call-iptables":
            Path("/proc/sys/net", name).write_text("1")
        # The Docker engine shares that namespace, and drops what is forwarded.
        subprocess.run(["iptables", "--insert", "FORWARD", "--in-interface", BRIDGE, "--jump",
                        "ACCEPT"], env=self.env, check=True)
        self.spawn("kube-proxy", "--kubeconfig=kubeconfig", "--hostname-override=node",
                   "--proxy-mode=nftables", "--conntrack-max-per-core=0", "--oom-score-adj=0",
                   "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
                   "--healthz-bind-address=127.0.0.1:10256")

    def start_node(self):
        for name, value in SETTINGS.items():
            self.write(f"settings/{name}", f"{value}\n")
        self.write("containerd.toml", CONTAINERD.format(root=self.root))
        self.write("cni/pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": [
            {"type": "bridge", "bridge": BRIDGE,
             "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0",
                                                                        "gw": NODE}]}}]})
        self.write("kubelet.json", {
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{self.root}/containerd.sock",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"}, "address": NODE,
            "clusterDNS": [dns.ADDRESS], "clusterDomain": "cluster.local", "syncFrequency": "1s",
            "protectKernelDefaults": True, "cgroupsPerQOS": False, "enforceNodeAllocatable": [],
            "failSwapOn": False, "failCgroupV1": False, "makeIPTablesUtilChains": False,
            "evictionHard": {"memory.available": "0%"}, "imageGCHighThresholdPercent": 100})
        self.spawn("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec",
                   WORKER, "node", *self.images)
        self.until(lambda: any(condition["type"] == "Ready" and condition["status"] == "True"
                               for node in self.get("nodes")["items"]
                               for condition in node["status"]["conditions"]))

    def processes(self, command, parent=None):
        """The pids, among this node's own, whose command lines start so. Parents come first."""
        for task in Path(f"/proc/{parent or self.daemons[-1].pid}/task").glob("*/children"):
            for child in map(int, task.read_text().split()):
                if Path(f"/proc/{child}/cmdline").read_text().startswith(command):
                    yield child
                yield from self.processes(command, child)

    def until(self, condition):
        """The first true value of `condition`."""
        deadline = time.monotonic() + WAIT_S
        while not (value := condition()):
            for daemon in self.daemons:
                assert daemon.popen.poll() is None, daemon.kill().err[-4000:]
            assert time.monotonic() < deadline, (self.attempt("events", "--all-namespaces").stdout,
                                                 self.daemons[-1].kill().err[-4000:])
            time.sleep(0.25)
        return value

    def attempt(self, *arguments, input="", program="kubectl"):
        return subprocess.run([self.programs / program, *map(str, arguments)], env=self.env,
                              input=input, capture_output=True, text=True, timeout=WAIT_S)

    def kubectl(self, *arguments, **options):
        """The output of a command that must succeed."""
        done = self.attempt(*arguments, **options)
        assert done.returncode == 0, f"{arguments}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def helm(self, *arguments):
        return self.kubectl(*arguments, program="helm")

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments))
