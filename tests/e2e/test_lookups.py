"""SRV and TXT records, and names that the host resolves in its own way."""
import socket
import struct
from pathlib import Path

from lab import dns, origin, preload
from lab.server import WAIT_S

DB = "db.example.test"
MX, SERVFAIL, TRUNCATED = 15, 2, 0x200


def wire(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def query(name, kind):
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + wire(name) + struct.pack("!HH", kind, 1)


def ask(box, name, kind):
    """The reply's flags, its count of answers, and all that follows its question."""
    box.asker.send(query(name, kind))
    reply = box.asker.recv(4096)
    assert reply[12:].startswith(query(name, kind)[12:])
    return *struct.unpack("!H2xH", reply[2:8]), reply[len(query(name, kind)):]


def target(name):
    return struct.pack("!3H", 0, 0, 27017) + wire(name)


def test_records_of_an_allowed_name_are_relayed_once(lab):
    lab.dns = lab.enter_context(dns.Resolver(port=5300, has_tcp=True))
    shards = [target(f"shard-{number}.{DB}") for number in range(20)]
    lab.dns.records = {(f"_mongodb._tcp.{DB}", dns.SRV): shards[:1],
                       (DB, dns.TXT): [b"\x10authSource=admin"],
                       (f"_own._tcp.{DB}", dns.SRV): shards}
    box = lab.start(args=["--allow", f"tcp://{DB}:27017", "--allow", f"tcp://_own._tcp.{DB}:1"],
                    upstream={"dns": f"{dns.ADDRESS}:5300"})
    assert lab.dns.heard == []
    for name in f"_MongoDB._tcp.{DB}", f"_mongodb._tcp.{DB}":
        # The real address, which came beside it, is left out.
        assert ask(box, name, dns.SRV)[1:] == (1, lab.dns.record(dns.SRV, shards[0]))
    assert ask(box, DB, dns.TXT)[2].endswith(b"authSource=admin")

    sock, long = box.dial("192.0.0.8", 53), query(f"_own._tcp.{DB}", dns.SRV)
    sock.sendall(struct.pack("!H", len(long)) + long)
    sock.shutdown(socket.SHUT_WR)
    assert sock.makefile("rb").read().count(b"shard-") == 20
    assert ask(box, f"_own._tcp.{DB}", dns.SRV)[0] & TRUNCATED

    run = box.stop()
    asked = [(f"_mongodb._tcp.{DB}", "SRV"), (DB, "TXT"), (f"_own._tcp.{DB}", "SRV")]
    assert [(record["name"], record["query"]) for record in run.records("lookup")] == asked
    assert lab.dns.heard == [name for name, _ in [*asked, asked[-1]]]  # that one by TCP too
    assert run.err == ""


def test_no_other_question_leaves_and_each_is_explained(lab):
    box = lab.start(args=["--allow", f"tcp://{DB}:5432", "--allow", f"tcp://*.{DB}:27017"])
    remedies = {(f"_mongodb._tcp.data.{DB}", dns.SRV): f"--allow tcp://data.{DB}:27017",
                (f"_data._tcp.{DB}", dns.SRV): f"--allow tcp://_data._tcp.{DB}:PORT",
                (f"_ldap._tcp.{DB}", dns.SRV): f"--allow tcp://{DB}:389",
                (f"data.{DB}", dns.TXT): f"--allow tcp://data.{DB}:PORT",
                ("cdn.example.test", dns.TXT): "--allow tcp://cdn.example.test:PORT",
                (DB, MX): "only addresses, SRV and TXT"}
    for name, kind in *remedies, ("_http._tcp.cdn.example.test", dns.SRV):
        assert ask(box, name, kind)[1:] == (0, b"")
    denials, run = box.read(box.env["KEYMOAT_DENIALS"]).decode(), box.stop()
    for remedy in remedies.values():
        assert remedy in denials and remedy in run.err
    assert lab.dns.heard == [] and "_http" not in run.err


def test_failed_lookup_is_servfail(lab):
    box = lab.start(args=["--allow", f"tcp://{DB}:27017"], upstream={"dns": "127.0.0.1:5300"})
    assert ask(box, DB, dns.TXT)[0] & 0xf == SERVFAIL


def test_run_ends_while_lookups_wait(lab):
    silent = lab.enter_context(origin.bind("192.0.2.54", 53, socket.SOCK_DGRAM))
    silent.settimeout(WAIT_S)
    lab.write(lab.etc / "resolv.conf", "nameserver 192.0.2.54\noptions timeout:30 attempts:5\n")
    box = lab.start(args=["--allow", f"tcp://{DB}:27017", "--allow", "tcp://short:5432"])
    box.asker.send(query(DB, dns.TXT))
    assert wire(DB) in silent.recv(512)
    box.dial("short", 5432)
    while wire("short") not in silent.recv(512):
        continue
    assert box.stop().status == 0


def test_names_resolve_as_on_the_host(lab):
    lab.write(lab.etc / "resolv.conf", f"nameserver {dns.ADDRESS}\nsearch corp.test\n")
    lab.write(lab.etc / "hosts", f"{origin.ADDRESS} filed\n127.0.0.1 app.test\n")
    lab.write(lab.etc / "nsswitch.conf", "passwd: files\ngroup: files\nhosts: files lab dns\n")
    module = preload.build(Path(preload.__file__).with_name("nss.c"),
                           lab.folder("nss") / "libnss_lab.so.2")
    unknown = ["wiki", "wiki.team", "printer.local", "guest.lab", "data.wild.test", "gone.test",
               "gone.test.corp.test"]
    lab.dns.answers |= {name: [] for name in unknown}
    found = ["filed", "wiki", "wiki.team", "printer.local", "guest.lab"]
    box = lab.start(env={"LD_LIBRARY_PATH": str(module.parent)}, args=[
        f"--allow=http://{name}" for name in [*found, "*.wild.test", "gone.test", "app.test"]])
    for name in found:
        assert box.get(f"http://{name}/").status == 200, name
    assert {"wiki.corp.test", "wiki.team.corp.test"} <= set(lab.dns.heard)
    assert b"own resolver" in box.get("http://gone.test/").body
    assert b"allow_addresses" in box.get("http://app.test/").body
    assert b"with no wildcard" in box.get("http://data.wild.test/").body
    assert not {"data.wild.test.corp.test", "printer.local"} & set(lab.dns.heard)


def test_machines_name_and_domain_do_not_capture_an_allowed_name(lab):
    rename = ["unshare", "-cu", "--keep-caps", "sh", "-ec",
              'hostname desk.corp.test; setpriv --inh-caps=-all --ambient-caps=-all "$@"', "-"]
    lab.dns.answers["desk.corp.test"] = [origin.ADDRESS]
    run = lab.run("curl -sS http://wiki/ http://desk.corp.test/; getent hosts wiki", wrapper=rename,
                  args=["--allow", "http://wiki", "--allow", "http://desk.corp.test"])
    assert run.out.startswith("ok\nok\n") and run.out.endswith(" wiki\n"), run.err
