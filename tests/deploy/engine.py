"""Docker and Podman engines of the lab's own, with no registry."""
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from lab import namespaces
from lab.process import Process, children_of, eventually

SOURCE = Path(__file__).resolve().parents[2]

# The names that the shipped files use. Here they are made from `base.tar`.
BASE, AGENT = "debian:bookworm-slim", "buildpack-deps:bookworm-curl"
IMAGE = "keymoat"

# Its mounts, and with its PID namespace every container, end when it does.
DAEMON = """
mount -t tmpfs lab /run
mount -t tmpfs lab /etc/docker
mount -t tmpfs lab /opt
dockerd "$@" & wait
"""


class Client(ExitStack):
    """Runs commands with the `env` that leads them to an engine."""

    def attempt(self, *command, env={}, **options):
        return subprocess.run(list(map(str, command)), env=self.env | env, capture_output=True,
                              **({"text": True, "timeout": 1200, "input": ""} | options))

    def run(self, *command, **options):
        """The output of a command that must succeed."""
        done = self.attempt(*command, **options)
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout


class Engine(Client):
    """`store` keeps images from run to run, so that only what has changed is built again."""

    def __init__(self, machine, store):
        super().__init__()
        self.store = store
        self.root = Path(tempfile.mkdtemp(prefix="docker-", dir=machine.root))
        self.env = {"PATH": f"{namespaces.PATH}:{store}/conda/bin:{store}/npm/node_modules/.bin",
                    "HOME": str(self.root), "DOCKER_BUILDKIT": "0",
                    "DOCKER_CONFIG": str(self.root / "config"),
                    "DOCKER_HOST": f"unix://{self.root}/docker.sock"}
        self.callback(shutil.rmtree, self.root)
        (plugins := self.root / "config/cli-plugins").mkdir(parents=True)
        (plugins / "docker-compose").symlink_to(store / "conda/bin/docker-compose")
        Path("/etc/docker").mkdir(exist_ok=True)
        self.daemon = Process(
            ["setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--fork", "--kill-child",
             "--mount-proc", "sh", "-ec", DAEMON, "dockerd", "--host", self.env["DOCKER_HOST"],
             "--data-root", str(store / "docker"), "--exec-opt", "native.cgroupdriver=cgroupfs",
             "--group", "root"],
            env={"PATH": namespaces.PATH})
        self.callback(self.daemon.kill)
        eventually(self.answers)
        self.clear()

    def answers(self):
        assert self.daemon.popen.poll() is None, self.daemon.kill().err
        return self.attempt("docker", "version").returncode == 0

    def docker(self, *arguments, **options):
        return self.run("docker", *arguments, **options)

    def clear(self):
        """Remove all but the images."""
        if containers := self.docker("ps", "--all", "--quiet").split():
            self.docker("rm", "--force", *containers)
        self.docker("network", "prune", "--force")
        if volumes := self.docker("volume", "ls", "--quiet").split():
            self.docker("volume", "rm", *volumes)

    def build(self):
        base = self.store / "base/base.tar"
        stamped = f"base:{base.stat().st_mtime_ns}"
        if not self.docker("images", "--quiet", stamped):
            self.docker("import", base, stamped)
        self.docker("tag", stamped, BASE)
        self.docker("build", "--tag", AGENT, "-", input=f"""
            FROM {BASE}
            RUN apt-get update && apt-get install -y curl git nftables python3-minimal && \\
                rm -r /archive
            RUN useradd --create-home dev""")
        self.docker("build", "--tag", IMAGE, "--file", SOURCE / "deploy/Dockerfile", SOURCE)

    def save(self, image):
        """An archive of the image, for another runtime to import."""
        archive = self.root / f"{image.partition(':')[0]}.tar"
        self.docker("save", "--output", archive, image)
        return archive


# Podman has no daemon, so this holds the namespaces that each command enters. Its containers'
# monitors are orphans, and need an init. The lab's /etc lacks what Podman's packages put there.
HOLDER = """
for folder in /run /var/lib /var/tmp /dev/shm /dev/net; do mount -t tmpfs lab $folder; done
mknod -m 666 /dev/net/tun c 10 200
cp -a /etc "$0/etc" && mount --bind "$0/etc" /etc
echo user:200000:65536 | tee /etc/subuid >/etc/subgid
mkdir /etc/containers
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json
cat >/etc/containers/containers.conf <<END
[containers]
default_ulimits = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_backend = "cni"
END
mount --make-rshared /
echo
exec catatonit -P
"""


class Podman(Client):
    """As root, or as the lab's user."""

    def __init__(self, machine, archives, is_rootless):
        super().__init__()
        root = self.root = Path(tempfile.mkdtemp(prefix="podman-", dir=machine.root))
        self.callback(root.rmdir)
        self.enter_context(machine.tmpfs(root))
        holder = Process(["setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--fork",
                          "--kill-child", "--mount-proc", "sh", "-ec", HOLDER, str(root)],
                         env={"PATH": namespaces.PATH}, stdout=subprocess.PIPE)
        self.callback(holder.kill)
        assert self.enter_context(holder.popen.stdout).readline(), holder.kill().err
        [init] = children_of(holder.pid)
        for name in "bin", "home", "run":
            (root / name).mkdir(mode=0o700)
            machine.give(root / name)
        user = f"HOME={root}/home XDG_RUNTIME_DIR={root}/run {' '.join(machine.as_user())}"
        (root / "bin/podman").write_text(
            f'#!/bin/sh\nexec nsenter --target {init} --mount --pid --wd="$PWD" '
            f'env {user if is_rootless else ""} /usr/bin/podman "$@"\n')
        (root / "bin/podman").chmod(0o755)
        self.env = {"PATH": f"{root}/bin:{namespaces.PATH}", "HOME": str(root),
                    "STORAGE_DRIVER": "overlay"}
        for archive in archives:
            with open(archive, "rb") as file:
                self.docker("load", stdin=file, input=None)

    def docker(self, *arguments, **options):
        return self.run("podman", *arguments, cwd="/", **options)

    def clear(self):
        for container in self.docker("ps", "--all", "--quiet").split():
            self.docker("rm", "--force", "--ignore", "--depend", "--time", "0", container)
        self.docker("volume", "rm", "--all")
