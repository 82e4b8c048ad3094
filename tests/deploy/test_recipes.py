"""The examples of docs/docker.md as they stand there, keymoat-docker, and the dev container."""
import json
import shutil

import pytest

from engine import AGENT, SOURCE
from lab import origin
from lab.process import Process, eventually
from recipes import CLONE, FETCH, SERVER, copy_source, published, read_examples, write_policy

EXAMPLES = read_examples(SOURCE / "docs/docker.md")


@pytest.fixture
def tree(lab, engine):
    yield copy_source(lab)
    engine.clear()


def follow(lab, engine, tree, heading):
    """A block of YAML names its file in its first line. Three dots stand for a secret."""
    env = {"PATH": f"{engine.env['PATH']}:{lab.machine.keymoat.parent}", "HOME": str(lab.home)}
    for language, text in EXAMPLES[heading]:
        if language == "sh":
            engine.run("bash", "-ec", text.replace("=...", f"={lab.secret}"), cwd=tree, env=env)
        elif (path := tree / text.split()[1]).name == "policy.yaml":
            write_policy(lab, path, text)
        else:
            path.write_text(text)


def assert_key_arrived(lab):
    assert lab.origin.requests
    for request in lab.origin.requests:
        assert lab.secret in (request.headers["authorization"] or request.headers["x-api-key"])


# The fixture `engine` has built the image by the first one's command.
@pytest.mark.parametrize("heading", [h for h in EXAMPLES if h not in ("The image", "Podman")])
def test_examples_run_on_docker(lab, engine, tree, heading):
    follow(lab, engine, tree, heading)
    assert_key_arrived(lab)


def test_example_runs_on_podman(lab, podman, tree):
    follow(lab, podman, tree, "Podman")
    assert_key_arrived(lab)
    assert podman.docker("ps", "--all", "--quiet") == ""
    podman.clear()


def try_detached(lab, engine, tree, program):
    script = [tree / "deploy/docker/keymoat-docker", "--engine", program]
    folder = tree / "deploy/docker/policy"
    awkward = "it's \"$x\" # \\"
    repository = lab.repository("acme/app.git")
    write_policy(lab, folder / "policy.yaml",
                 f"include: [github-read]\nenv: {json.dumps({'set': {'AWKWARD': awkward}})}")
    start = [*script, "--name", "dev", "--policy", folder, "--secret", "GH_TOKEN", "--publish",
             "8080:3000", "--", "-d", "--init", "--user", "12345", AGENT, *SERVER]
    engine.run(*start, env={"GH_TOKEN": lab.secret}, cwd=tree)
    assert "exists" in engine.attempt(*start, env={"GH_TOKEN": "other"}, cwd=tree).stderr

    def sh(text):
        return engine.docker("exec", "dev", "sh", "-ec", text)

    assert "host_not_allowed" in sh(f"curl -s http://{origin.ADDRESS}/")
    assert lab.origin.connections == 0
    assert sh(f'{FETCH}; printf %s "$AWKWARD"') == f"ok\n{awkward}"
    sh(CLONE)
    assert lab.origin.last.basic_auth[1] == repository.password
    assert lab.secret not in engine.docker("inspect", "dev")
    assert eventually(published) == b"inside"
    engine.run(*script, "--stop", "dev", cwd=tree)
    assert engine.docker("ps", "--all", "--quiet") == ""
    assert engine.docker("volume", "ls", "--quiet") == "dev-state\n"
    engine.clear()


def test_detached_container_on_docker(lab, engine, tree):
    try_detached(lab, engine, tree, "docker")


def test_detached_container_on_podman(lab, podman, tree):
    try_detached(lab, podman, tree, "podman")


def test_script_passes_on_the_status_and_starts_nothing_without_keymoat(lab, engine, tree):
    start = [tree / "deploy/docker/keymoat-docker", "--policy", tree / "deploy/docker/policy"]
    command = ["--", "-i", AGENT, "sh", "-c", "cat; exit 7"]
    done = engine.attempt(*start, "--secret", "GH_TOKEN", *command, input="typed",
                          env={"GH_TOKEN": lab.secret})
    assert (done.returncode, done.stdout) == (7, "typed")
    for options, words in [([], "GH_TOKEN is not set"), (["--secret", "A=b"], "just a variable"),
                           (["--publish", "0.0.0.0:1:2"], "OUTER:PORT"), (["-e", "A"], "after --")]:
        done = engine.attempt(*start, *options, *command)
        assert done.returncode == 125 and words in done.stderr
    assert engine.docker("ps", "--all", "--quiet") == ""


def test_compose_file_runs_on_podman(lab, podman, engine, tree):
    def has_fetched():
        podman.attempt("podman", "healthcheck", "run", "keymoat-keymoat-1", cwd="/")  # for systemd
        assert up.popen.poll() in (None, 0), up.kill().err
        return lab.origin.requests

    path = podman.root / "run/podman.sock"
    service = Process(["podman", "system", "service", "--time", "0", f"unix://{path}"],
                      env=podman.env, cwd="/")
    lab.callback(service.kill)
    eventually(path.exists)
    up = Process(["docker", "compose", "up", "--detach"], cwd=tree / "deploy/docker",
                 env=engine.env | {"DOCKER_HOST": f"unix://{path}", "GH_TOKEN": lab.secret})
    lab.callback(up.kill)
    eventually(has_fetched)
    assert_key_arrived(lab)
    assert up.wait().status == 0
    podman.clear()


def test_dev_containers_are_apart_and_cannot_change_their_policy(lab, engine, tree):
    def devcontainer(project, verb, *arguments):
        return engine.attempt("devcontainer", verb, "--workspace-folder", project, *arguments,
                              env={"GH_TOKEN": lab.secret, "CODEX_API_KEY": "made-up-other-key"})

    repository = lab.repository("acme/app.git")
    first, second = lab.root / "first", lab.root / "second"
    for project in first, second:
        shutil.copytree(tree / "deploy/docker", project / ".devcontainer")
    write_policy(lab, first / ".devcontainer/policy/policy.yaml", "include: [github-read, codex]")
    for name, old, new in [("compose.yaml", "[GH_TOKEN]", "[GH_TOKEN, CODEX_API_KEY]"),
                           ("devcontainer.json", '"service"', '"remoteUser": "dev", "service"')]:
        path = first / ".devcontainer" / name
        path.write_text(path.read_text().replace(old, new))
    for project in first, second:
        done = devcontainer(project, "up")
        assert done.returncode == 0, done.stderr

    seen = devcontainer(first, "exec", "sh", "-ec", f"{CLONE}; id -un; echo $CODEX_API_KEY; "
                        "cat ~/.codex/auth.json")
    assert seen.returncode == 0, seen.stderr
    user, placeholder, login = seen.stdout.splitlines()
    assert user == "dev" and placeholder.startswith("sk-") and placeholder in login
    assert lab.origin.last.basic_auth[1] == repository.password
    assert "host_not_allowed" in devcontainer(second, "exec", "curl", "https://github.com/").stdout
    for change in "touch .devcontainer/policy/policy.yaml", "mv .devcontainer aside":
        assert devcontainer(second, "exec", "sh", "-c", change).returncode == 1
    assert devcontainer(second, "exec", "touch", "work").returncode == 0
