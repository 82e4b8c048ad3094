"""What the tests of deploy/docker share."""
import json
import re
import shutil
import socket
from contextlib import suppress

from engine import SOURCE
from lab import namespaces

FETCH = 'curl -sS -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/user'
CLONE = "git clone -q git@github.com:acme/app.git $(mktemp -d)"
SERVER = ["python3", "-c", """import socket
server = socket.create_server(("127.0.0.1", 3000))
while True:
    with server.accept()[0] as caller: caller.sendall(b"inside")"""]


def write_policy(lab, path, text):
    """With what makes keymoat trust the lab's servers."""
    path.with_name("lab.pem").write_bytes(lab.ca.pem)
    upstream = {"ca_files": ["lab.pem"], "allow_addresses": namespaces.NETWORKS}
    path.write_text(f"{text}\nupstream: {json.dumps(upstream)}\n")


def copy_source(lab):
    """A user's copy of the source tree. Only its policy is changed."""
    tree = lab.root / "source"
    shutil.copytree(SOURCE, tree, ignore=shutil.ignore_patterns("build", ".git"))
    policy = tree / "deploy/docker/policy/policy.yaml"
    write_policy(lab, policy, policy.read_text())
    return tree


def published():
    """What SERVER says on the host's port 8080, or nothing while it cannot be reached."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", 8080), timeout=10) as connection:
        return connection.recv(64)
    return b""


def read_examples(page):
    """For each heading, its blocks of sh and YAML: (language, text)."""
    examples, heading = {}, None
    for found in re.finditer(r"^```(\w*)\n(.*?)^```|^#+ (.*?)$", page.read_text(), re.M | re.S):
        heading = found[3] or heading
        if found[1]:
            examples.setdefault(heading, []).append((found[1], found[2]))
    return examples
