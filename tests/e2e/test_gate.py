"""`keymoat gate` and `serve --gate`, with plain namespaces in place of containers."""
import json
import os
import re
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from lab import audit, namespaces, origin, preload
from lab.fixture import EXAMPLE
from lab.limits import is_quiet
from lab.process import eventually, status_of, worker_of
from lab.sandbox import DRIVEN_WORKLOAD, Sandbox

API = "https://api.example.test/"


class Site:
    """A network with only lo, as an engine makes one, and those who share it or serve it."""

    def __init__(self, lab, resolv_conf="nameserver 127.0.0.11\n"):
        self.lab, self.logs = lab, []
        holder = lab.spawn(
            "unshare", "--map-root-user", "--net", "--mount", "sh", "-ec",
            'mount --bind "$0" /etc/resolv.conf; echo; exec sleep infinity',
            lab.write("resolv.conf", resolv_conf), stdout=subprocess.PIPE)
        assert lab.enter_context(holder.popen.stdout).readline()
        self.inside = ["nsenter", "--target", holder.pid, "--user", "--net", "--mount",
                       "--preserve-credentials", f"--wd={lab.work}"]

    def sh(self, script):
        """With every capability."""
        result = self.lab.spawn(*self.inside, "sh", "-ec", script).wait()
        assert result.status == 0, result.err
        return result.out

    def gate(self, *wrapper):
        return self.lab.spawn(*self.inside, *wrapper, self.lab.machine.keymoat, "gate",
                              "--socket", "./gate.sock")

    def serve(self, policy=EXAMPLE, args=()):
        lab = self.lab
        self.logs.append(lab.logs / f"{len(self.logs)}.jsonl")
        self.admin = f"./admin{len(self.logs)}.sock"
        upstream = f"upstream: {json.dumps({'allow_addresses': namespaces.NETWORKS})}\n"
        server = lab.spawn(lab.machine.keymoat, "serve", "--gate", "./gate.sock", "--export", "out",
                           "-p", lab.write("policy.yaml", policy + upstream), "--admin", self.admin,
                           "--audit", self.logs[-1], *args, env={"EXAMPLE_TOKEN": lab.secret})
        eventually(lambda: lab.keymoat("probe", self.admin, "/healthz").status == 0)
        return server

    def is_ready(self):
        return self.lab.keymoat("probe", self.admin).status == 0

    def agent(self):
        """Root there, but without NET_ADMIN and NET_RAW."""
        eventually(self.is_ready)
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            process = self.lab.spawn(*self.inside, "setpriv", "--bounding-set=-net_admin,-net_raw",
                                     "sh", "-c", '. out/env.sh && exec "$@"', "sh",
                                     *DRIVEN_WORKLOAD,
                                     stdin=theirs)
        return self.lab.enter_context(Sandbox(process, ours, self.logs[-1], process.wait))

    def start(self, **options):
        self.keeper, self.server = self.gate(), self.serve(**options)
        return self.agent()

    def records(self, kind):
        return [record for log in self.logs for record in audit.read(log) if record["type"] == kind]


def stop(process):
    process.popen.send_signal(signal.SIGTERM)
    result = process.wait()
    assert result.status == 0, result.err
    return result


@pytest.fixture
def site(lab):
    return Site(lab)


def test_allowed_request_gets_the_real_key(lab, site):
    agent = site.start()
    assert agent.sh(f'curl -sS -H "x-api-key: $EXAMPLE_TOKEN" {API}').out == "ok\n"
    assert lab.origin.last.headers["x-api-key"] == lab.secret
    assert lab.secret not in json.dumps(agent.env) + stop(site.keeper).err + stop(site.server).err
    assert [record["credential"] for record in site.records("request")] == ["EXAMPLE_TOKEN"]
    assert lab.keymoat("audit", "verify", site.logs[0]).status == 0


@pytest.mark.parametrize("url", [
    "https://denied.example.test/", f"http://{origin.ADDRESS}/",
    pytest.param(f"http://[{origin.ADDRESS6}]/", marks=pytest.mark.ipv6)])
def test_root_is_filtered(lab, site, url):
    agent = site.start()
    assert "not permitted" in agent.sh("nft flush ruleset").err
    assert agent.get(url).denied == (403, "host_not_allowed")
    assert lab.origin.connections == 0 and lab.dns.heard == []


def test_java_trusts_the_exported_keystore(lab, site):
    program = lab.write("Fetch.java", Path(__file__).with_name("programs").joinpath(
        "Fetch.java").read_text())
    result = site.start().sh(f"java {program} {API}")
    assert result.status == 0, result.err
    assert lab.origin.targets == ["/"]


def test_search_domains_cause_no_false_denial(lab):
    site = Site(lab, "nameserver 127.0.0.11\nsearch a.corp.test b.corp.test corp.test\n"
                     "options ndots:5\n")
    agent = site.start(policy=EXAMPLE + '  raw: {hosts: ["tcp://raw.test:8080"], allow: all}\n')
    assert agent.sh(f"curl -sS {API} http://raw.test:8080/").out == "ok\nok\n"
    stop(site.server)
    assert {r["verdict"] for r in site.records("request") + site.records("connect")} == {"allow"}
    assert site.records("dns") == []


def test_server_is_unready_until_there_is_a_gate_and_after_it_goes(site):
    server = site.serve()
    assert not site.is_ready()
    gate = site.gate()
    agent = site.agent()
    assert agent.get(API).status == 200
    gate.kill()
    eventually(lambda: not site.is_ready())
    with pytest.raises(ConnectionRefusedError):
        agent.dial(origin.ADDRESS, 443)
    site.gate()
    eventually(site.is_ready)
    assert agent.get(API).status == 200
    stop(server)
    assert "waiting for the gate" in server.wait().err and len(site.records("result")) == 2
    assert site.lab.keymoat("audit", "verify", *site.logs).status == 0


@pytest.mark.parametrize("end", [stop, lambda server: server.kill()], ids=["stopped", "killed"])
def test_connection_made_between_two_servers_waits_and_trusts_the_same_ca(lab, site, end):
    agent = site.start()
    address, trust = agent.resolve("api.example.test"), agent.trust
    end(site.server)
    waiting = agent.dial(address, 443)
    site.serve()
    with trust.wrap_socket(waiting, server_hostname="api.example.test") as sock:
        sock.sendall(b"GET / HTTP/1.1\r\nHost: api.example.test\r\n\r\n")
        assert sock.recv(12) == b"HTTP/1.1 200"

    # The new server gives the remembered address to another name.
    assert agent.resolve("cdn.example.test") == address
    response = agent.connect(API, address).request("GET", "/", {"x-api-key": agent.placeholder})
    assert response.status == 200 and lab.origin.last.headers["x-api-key"] == lab.secret


def test_worker_that_is_replaced_finds_the_gate_again(site):
    agent = site.start()
    worker = worker_of(site.server.pid)
    os.kill(worker, signal.SIGKILL)
    eventually(lambda: worker_of(site.server.pid) != worker)
    assert agent.get(API).status == 200


def test_second_server_takes_over_only_when_the_first_has_gone(site):
    agent = site.start()
    site.serve()
    assert agent.get(API).status == 200 and not site.is_ready()
    stop(site.server)
    assert agent.get(API).status == 200 and site.is_ready()
    assert [sum(r["type"] == "request" for r in audit.read(log)) for log in site.logs] == [1, 1]


def test_gate_keeps_no_capability_and_leaves_others_rules_alone(lab, site):
    site.sh("nft add table inet theirs")
    site.start()
    assert int(status_of(site.keeper.pid)["CapPrm"], 16) == 0
    assert stat.S_IMODE((lab.work / "gate.sock").stat().st_mode) == 0o660
    assert site.sh("nft list tables").split()[2::3] == ["theirs", "keymoat"]


def test_rules_are_those_that_their_source_shows_however_often_they_are_put_in(site):
    source = (Path(__file__).parents[2] / "netns/firewall.c").read_text()
    shown = "\n".join(re.findall(r"^ \*     (.*)", source, re.MULTILINE))
    listing = "nft --debug=netlink list ruleset | sed -E 's/^(inet keymoat [a-z]+).*/\\1/'"
    site.lab.write("rules.nft", shown + "\n")
    due = site.sh(f"nft -f rules.nft; {listing}; nft flush ruleset")
    assert "dnat ip6" in due
    for _ in range(2):
        gate = site.gate()
        eventually(lambda: gate.popen.poll() is not None or (site.lab.work / "gate.sock").exists())
        eventually(lambda: int(status_of(gate.pid)["CapPrm"], 16) == 0)
        assert site.sh(listing) == due
        stop(gate)


def test_https_keeps_its_destination(lab, site):
    site.gate()
    site.serve()
    agent = site.agent()
    assert agent.get(f"https://{origin.ADDRESS}/").denied == (403, "host_not_allowed")
    assert [(r["host"], r["port"]) for r in site.records("request")] == [(origin.ADDRESS, 443)]
    assert agent.get(API).status == 200 and lab.origin.connections == 1


def test_workloads_own_https_server_gets_what_is_for_it_and_no_more(lab, site):
    agent = site.start()
    server = agent.open_socket(socket.AF_INET, socket.SOCK_STREAM)
    server.bind(("0.0.0.0", 443))
    server.listen()
    for address in "127.0.0.1", "127.1.2.3", "192.0.0.8":
        agent.dial(address, 443).sendall(b"hello")
        with server.accept()[0] as accepted:
            assert accepted.recv(5) == b"hello"
    assert agent.get(API).status == 200
    stop(site.keeper)
    eventually(lambda: not site.is_ready())
    with pytest.raises(ConnectionRefusedError):
        agent.dial(origin.ADDRESS, 443)
    assert is_quiet(server)


def test_network_that_is_added_later_is_no_way_round(site):
    site.gate()
    site.serve()
    agent = site.agent()
    earlier = agent.dial(origin.ADDRESS, 443)
    site.sh("ip link add eth0 type veth peer other; ip link set eth0 up; ip link set other up;"
            "ip address add 203.0.113.2/24 dev eth0; ip route replace default dev eth0;"
            f"ip neighbour add {origin.ADDRESS} lladdr 2:0:0:0:0:1 dev eth0;"
            "nft 'table ip watch { chain out { type filter hook postrouting priority 500;"
            f"  oif eth0 ip daddr {origin.ADDRESS} counter; }}; }}'")
    earlier.send(b"leak", socket.MSG_MORE)
    earlier.shutdown(socket.SHUT_WR)
    later = agent.open_socket(socket.AF_INET, socket.SOCK_STREAM)
    later.setblocking(False)
    later.connect_ex((origin.ADDRESS, 443))
    assert "packets 0 " in site.sh("nft list table ip watch")


def test_caller_on_a_network_that_is_added_later_gets_no_answer(lab, site):
    site.gate()
    site.serve()
    server = site.agent().open_socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind(("0.0.0.0", 5000))
    caller = lab.spawn(*site.inside, "unshare", "--net", "sh", "-c", "echo; exec sleep infinity",
                       stdout=subprocess.PIPE)
    assert lab.enter_context(caller.popen.stdout).readline()
    site.sh(f"ip link add eth0 up type veth peer other netns {caller.pid};"
            "ip address add 203.0.113.2/24 dev eth0;"
            f"nsenter --target {caller.pid} --net bash -ec 'ip link set other up;"
            "  ip address add 203.0.113.3/24 dev other; echo knock >/dev/udp/203.0.113.2/5000'")
    message, sender = server.recvfrom(16)
    assert message == b"knock\n"
    with pytest.raises(PermissionError):
        server.sendto(b"leak", sender)
    assert re.search(r"^UdpNoPorts +0 ", site.sh(f"nsenter --target {caller.pid} --net nstat -asz"),
                     re.MULTILINE)


def greet(lab, site, words, address):
    """Start a server on the loopback of `site`, which says `words` to every caller."""
    program = ("import socket\n"
               f"server = socket.create_server(('{address}', 80))\n"
               "print(flush=True)\n"
               "while True:\n"
               f"    with server.accept()[0] as caller: caller.sendall(b'{words}')")
    process = lab.spawn(*site.inside, "python3", "-c", program, stdout=subprocess.PIPE)
    assert lab.enter_context(process.popen.stdout).readline()


def hear(address):
    with socket.create_connection(address, timeout=60) as connection:
        return connection.recv(64)


def test_published_port_leads_in_also_after_a_new_worker_and_a_new_network(lab, site):
    everywhere, nearby = (origin.ADDRESS, 18080), ("127.0.0.1", 18081)
    site.start(args=["--publish", "0.0.0.0:18080:80", "--publish", "18081:80"])
    greet(lab, site, "first", "127.0.0.1")
    assert {hear(everywhere) for _ in range(100)} == {hear(nearby)} == {b"first"}
    with pytest.raises(ConnectionRefusedError):
        hear((origin.ADDRESS, nearby[1]))
    assert site.sh("ip -brief link show up").split()[::4] == ["lo"]

    worker = worker_of(site.server.pid)
    os.kill(worker, signal.SIGKILL)
    eventually(lambda: not Path(f"/proc/{worker}").exists())
    assert {hear(everywhere) for _ in range(100)} == {b"first"}

    stop(site.keeper)
    eventually(lambda: not site.is_ready())
    second = Site(lab)
    second.gate()
    eventually(site.is_ready)
    greet(lab, second, "second", "0.0.0.0")
    assert hear(everywhere) == b"second"
    stop(site.server)


def test_bad_publish_names_the_fix(lab):
    for args, words in [(["--gate", "./g", "--publish", text], "0.0.0.0:8080:3000")
                        for text in ("0", "80:", "a:1:2", "./a:1", "1:65536")] + [
                            (["--admin", "./a", "--publish", "80"], "needs --gate")]:
        result = lab.keymoat("serve", *args)
        assert result.status != 0 and words in result.err, args


def test_second_gate_fails_and_harms_nothing(site):
    agent = site.start()
    result = site.gate().wait()
    assert result.status == 1 and "already in use" in result.err
    assert agent.get(API).status == 200


def test_gate_refuses_a_namespace_that_has_a_network(site):
    site.sh("ip link add eth0 type veth peer other; ip link set eth0 up")
    result = site.gate().wait()
    assert result.status == 1 and "eth0 is up" in result.err and "network_mode" in result.err
    assert site.sh("nft list tables; ip route") == ""


def test_gate_names_the_capability_that_it_lacks(site):
    result = site.gate("setpriv", "--bounding-set=-net_admin").wait()
    assert result.status == 1 and "cap_add: [NET_ADMIN" in result.err


def test_socket_that_is_not_a_gates_leaves_the_server_unready(lab, site):
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(lab.work / "gate.sock"))
        lab.machine.give(lab.work / "gate.sock")
        other.listen()
        server = site.serve()
        for _ in range(2):
            with other.accept()[0] as visitor:
                visitor.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        assert not site.is_ready()
        assert stop(server).err.count("Protocol error") == 1


@pytest.mark.parametrize("args, words", [
    (["gate"], "--socket /run/gate/socket"),
    (["gate", "--socket", "127.0.0.1:80"], "is a path"),
    (["serve", "--gate", "socket"], "is a path"),
    (["serve", "--gate", "./socket", "--pod"], "not both"),
])
def test_bad_usage_names_the_fix(lab, args, words):
    result = lab.keymoat(*args)
    assert result.status == 2 and words in result.err


def test_gate_that_is_stopped_as_it_starts_ends_well(site):
    result = site.gate(*preload.wrapper("early_stop", site.lab.root)).wait()
    assert result.status == 0, result.err


def test_server_that_is_stopped_as_it_starts_seals_its_log(lab):
    log = lab.logs / "early.jsonl"
    result = lab.spawn(*preload.wrapper("early_stop", lab.root), lab.machine.keymoat, "serve",
                       "--gate", "./gate.sock", "--admin", "./admin.sock", "--audit", log,
                       "-p", lab.write("policy.yaml", EXAMPLE),
                       env={"EXAMPLE_TOKEN": lab.secret}).wait()
    assert result.status == 0, result.err
    assert audit.read(log)[-1]["type"] == "seal"
