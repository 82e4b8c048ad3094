"""deploy/docker, as shipped, under Docker Compose."""
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine import AGENT, IMAGE
from lab import audit, origin
from lab.process import children_of, eventually
from recipes import CLONE, FETCH, SERVER, copy_source, published, write_policy


class Project:
    def __init__(self, lab, engine, store):
        self.lab, self.engine, self.program = lab, engine, store / "conda/bin/docker-compose"
        self.folder = copy_source(lab) / "deploy/docker"
        self.policy = self.folder / "policy/policy.yaml"

    def compose(self, *arguments, env={}):
        return self.engine.run(self.program, *arguments, cwd=self.folder,
                               env={"GH_TOKEN": self.lab.secret} | env)

    def up(self, command=("sleep", "infinity"), **services):
        """Start it with another command for the agent."""
        services["agent"] = {"command": command, "init": True, **services.get("agent", {})}
        (self.folder / "compose.override.yaml").write_text(json.dumps({"services": services}))
        self.compose("up", "--detach", "--wait")

    def sh(self, script, user="0"):
        return self.engine.attempt("docker", "exec", "--user", user, "keymoat-agent-1", "sh", "-ec",
                                   script)

    def inspect(self, service):
        return json.loads(self.engine.docker("inspect", f"keymoat-{service}-1"))[0]

    def records(self, kind):
        """From the logs of all starts, each of which must verify."""
        self.compose("stop")
        state = self.lab.root
        for name in "logs", "audit.pub":
            self.compose("cp", f"keymoat:/var/lib/keymoat/{name}", state)
        logs = sorted(state.glob("logs/*"))
        assert logs
        for log in logs:
            audit.verify(log, state / "audit.pub")
            assert self.lab.secret not in log.read_text()
        return [record for log in logs for record in audit.read(log) if record["type"] == kind]


@pytest.fixture
def project(lab, engine, store):
    yield Project(lab, engine, store)
    for service in "gate", "keymoat", "agent":
        done = engine.attempt("docker", "logs", f"keymoat-{service}-1")
        print(f"{service}:\n{done.stdout}{done.stderr}")
    engine.clear()


def test_up_builds_the_image_and_the_example_gets_the_real_key(lab, engine, project):
    image = engine.docker("images", "--quiet", IMAGE).strip()
    engine.docker("tag", IMAGE, "kept")
    engine.docker("rmi", IMAGE)
    lab.origin.reply("/user", b"the answer\n")
    try:
        assert "the answer" in project.compose("up", "--exit-code-from", "agent")
    finally:
        engine.docker("tag", image, IMAGE)
        engine.docker("rmi", "kept")
    assert lab.origin.last.headers["authorization"] == f"Bearer {lab.secret}"
    assert [(r["host"], r["verdict"]) for r in project.records("request")] == [
        ("api.github.com", "allow")]
    assert len(project.records("seal")) == 1


def test_agent_is_filtered_whoever_it_is(lab, project):
    project.up()
    for user in "0", "65532":
        for url, reason in [("https://denied.example.test/", "host_not_allowed"),
                            ("https://api.github.com/other", "request_not_allowed"),
                            (f"http://{origin.ADDRESS}/", "host_not_allowed")]:
            assert f"keymoat-denied: {reason}" in project.sh(f"curl -si {url}", user).stdout.lower()
    assert lab.origin.connections == 0 and lab.dns.heard == []


@pytest.mark.ipv6
@pytest.mark.parametrize("disabled, outcome", [(0, "host_not_allowed"), (1, "curl: (7)")])
def test_ipv6_is_no_way_out_whether_or_not_the_engine_disables_it(lab, project, disabled, outcome):
    project.up(gate={"sysctls": {"net.ipv6.conf.all.disable_ipv6": disabled}})
    assert outcome in project.sh(f"curl -sSi http://[{origin.ADDRESS6}]/ 2>&1").stdout
    assert lab.origin.connections == 0


def test_with_the_rules_gone_a_direct_connection_fails(lab, engine, project):
    project.up()
    direct = ["curl", "-sS", "--max-time", "2", f"http://{origin.ADDRESS}/"]
    engine.docker("run", "--rm", "--network", "container:keymoat-gate-1", "--user", "0",
                  "--cap-add", "NET_ADMIN", "--entrypoint", "/usr/sbin/nft", AGENT, "flush ruleset")
    assert project.sh(" ".join(direct)).returncode in (7, 28)
    assert lab.origin.connections == 0
    assert engine.docker("run", "--rm", AGENT, *direct) == "ok\n"


def test_dockers_resolver_is_no_way_out(lab, project):
    project.up()
    answer = project.sh("echo nameserver 127.0.0.11 >/etc/resolv.conf; getent hosts leak.test")
    assert answer.stdout.startswith("198.18.") and lab.dns.heard == []


def test_search_domains_cause_no_false_denial(project):
    project.up(gate={"dns_search": ["a.corp.test", "b.corp.test", "corp.test"],
                     "dns_opt": ["ndots:5"]})
    assert project.sh(f"grep -q ndots:5 /etc/resolv.conf; {FETCH}").stdout == "ok\n"
    assert [record["verdict"] for record in project.records("request")] == ["allow"]
    assert project.records("dns") == []


def test_secret_is_nowhere_in_the_agents_container(lab, engine, project):
    project.up()
    assert project.sh(FETCH).stdout == "ok\n"
    seen = project.sh("env; cat /proc/[0-9]*/environ /run/keymoat/env* /run/keymoat/*.pem").stdout
    assert "GH_TOKEN=placeholder-" in seen and lab.secret not in seen and "PRIVATE" not in seen
    assert [each["Destination"] for each in project.inspect("agent")["Mounts"]] == ["/run/keymoat"]
    for service in "agent", "gate", "keymoat":
        assert (lab.secret in json.dumps(project.inspect(service))) == (service == "keymoat")
    archive = lab.root / "agent.tar"
    engine.docker("export", "--output", archive, "keymoat-agent-1")
    assert tarfile.is_tarfile(archive) and lab.secret.encode() not in archive.read_bytes()
    assert "Read-only" in project.sh("touch /run/keymoat/ca.pem").stderr


def descendants(pid):
    return [each for child, status in children_of(pid).items()
            for each in [status, *descendants(child)]]


def test_no_keymoat_process_keeps_a_capability(engine, project):
    project.up()
    assert {(each["Name"], each["Uid"].split()[0], int(each["CapPrm"], 16), each["NoNewPrivs"])
            for each in descendants(engine.daemon.pid) if each["Name"].startswith("keymoat")} == {
        ("keymoat", "0", 0, "1"), ("keymoat", "65532", 0, "1"),
        ("keymoat-fork", "65532", 0, "1"), ("keymoat-worker", "65532", 0, "1")}


def test_agent_waits_for_a_proxy_that_starts_late(lab, engine, project):
    engine.docker("build", "--tag", "slow", "-",
                  input=f"FROM {IMAGE}\nCOPY --from={AGENT} /bin/sh /bin/sleep /usr/bin/")
    late = {"image": "slow", "entrypoint": ["sh", "-c", 'sleep 5; exec keymoat "$$@"', "sh"]}
    project.up(["sh", "-c", FETCH.replace("$", "$$") + " && sleep infinity"], keymoat=late)
    eventually(lambda: engine.docker("logs", "keymoat-agent-1") == "ok\n")
    assert [record["verdict"] for record in project.records("request")] == ["allow"]


def test_agent_carries_on_across_a_restart_of_the_proxy(lab, engine, project):
    project.up()
    project.sh("cp -r /run/keymoat /tmp/loaded").check_returncode()
    started = project.inspect("agent")["State"]["StartedAt"]
    project.compose("rm", "--stop", "--force", "keymoat")
    engine.docker("exec", "--detach", "keymoat-agent-1", "sh", "-c",
                  f". /tmp/loaded/env.sh; {FETCH} --cacert /tmp/loaded/ca.pem >/tmp/answer 2>&1")
    project.compose("up", "--detach", "--wait", "keymoat")
    assert eventually(lambda: project.sh("cat /tmp/answer").stdout) == "ok\n"
    assert lab.origin.last.headers["authorization"] == f"Bearer {lab.secret}"
    assert project.inspect("agent")["State"]["StartedAt"] == started


def test_restart_of_the_gate_takes_the_agent_along(project):
    project.up()
    project.compose("restart", "gate")
    assert project.sh(FETCH).stdout == "ok\n"


def test_edited_policy_takes_effect(project):
    project.up()
    draft = project.policy.with_name("draft")
    draft.write_text(project.policy.read_text().replace("GET /user", "GET /other"))
    draft.rename(project.policy)
    eventually(lambda: project.sh("curl -s https://api.github.com/other").stdout == "ok\n")


def test_variables_can_come_from_a_file_in_place_of_the_entry_point(lab, engine, project):
    printed = project.compose("run", "--rm", "-T", "keymoat", "env", "-p",
                              "/etc/keymoat/policy.yaml")
    project.up(agent={"entrypoint": [], "env_file": str(lab.write("agent.env", printed))})
    assert project.compose("exec", "-T", "agent", "sh", "-c", FETCH) == "ok\n"
    assert lab.origin.last.headers["authorization"] == f"Bearer {lab.secret}"


def test_compose_reads_back_the_dotenv_that_keymoat_prints(lab, project):
    values = {"SPACED": "a b", "DOLLAR": "$HOME #1", "QUOTED": "it's \"$x\" \\", "EMPTY": ""}
    policy = lab.write("set.json", json.dumps({"env": {"set": values}}))
    project.up(agent={"env_file": str(lab.write("env", lab.keymoat("env", "-p", policy).out))})
    found = dict(item.split("=", 1) for item in project.inspect("agent")["Config"]["Env"])
    assert values.items() <= found.items()


@pytest.mark.parametrize("agent, home", [
    ({}, "/root"), ({"user": "12345"}, "/tmp/home-12345"),
    ({"user": "games", "environment": {"HOME": "/var/tmp/a b"}}, "/var/tmp/a b")])
def test_home_files_take_effect_whatever_the_user(lab, project, agent, home):
    repository = lab.repository("acme/app.git")
    write_policy(lab, project.policy, "include: [github-read, codex]")
    project.up(["sh", "-c", "cp ~/.codex/auth.json /tmp/seen; exec sleep infinity"], agent=agent,
               keymoat={"environment": {"CODEX_API_KEY": "made-up-key-of-openais"}})
    assert "apikey" in eventually(lambda: project.sh("cat /tmp/seen").stdout)
    project.sh(f"test -s '{home}/.codex/config.toml'").check_returncode()
    project.compose("exec", "-T", "agent", "sh", "-c", CLONE)
    assert lab.origin.last.basic_auth[1] == repository.password


def test_published_port_leads_to_the_agent_and_gives_it_no_network(lab, project):
    shipped = project.folder / "compose.yaml"
    shipped.write_text(shipped.read_text().replace("# ports:", "ports:").replace("# - --", "- --"))
    project.up(SERVER)
    assert eventually(published) == b"inside"
    assert project.sh("ls /sys/class/net/*/carrier | xargs grep -ls 1 || :").stdout == (
        "/sys/class/net/lo/carrier\n")
    project.compose("restart", "gate")
    assert eventually(published) == b"inside"


def test_more_sessions_run_at_once_than_the_engine_has_networks(lab, engine, project):
    names = [f"session-{number}" for number in range(32)]
    networks = engine.docker("network", "ls", "--quiet")
    # So many health checks would otherwise take most of a small machine.
    (project.folder / "compose.override.yaml").write_text(json.dumps({"services": {
        "agent": {"command": ["sleep", "infinity"],
                  "depends_on": {"keymoat": {"condition": "service_started"}},
                  "entrypoint": []},
        "keymoat": {"healthcheck": {"disable": True}}}}))
    fetch = f"until test -e /run/keymoat/env.sh; do sleep 0.1; done; {FETCH}"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: project.compose("-p", name, "up", "--detach"), names))
        assert set(pool.map(
            lambda name: engine.docker("exec", f"{name}-agent-1", "sh", "-c", fetch), names)) == {
                "ok\n"}
    assert engine.docker("network", "ls", "--quiet") == networks
