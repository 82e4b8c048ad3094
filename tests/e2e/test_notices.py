"""What is said where a client shows nothing: the file of recent denials, and a rejected CA."""
import os
import re
import shlex
import signal
import socket
import ssl

import pytest

from lab.process import eventually, pause, worker_of


def recent(box):
    return box.read(box.env["KEYMOAT_DENIALS"]).decode().splitlines()


def test_denial_is_in_the_file_by_the_time_it_is_answered(lab):
    box = lab.start()
    assert box.get("https://cdn.example.test/").status == 200 and recent(box) == []
    box.get("https://denied.example.test/x?key=hidden")
    [line] = recent(box)
    assert "host_not_allowed" in line and "--allow 'GET denied.example.test/x'" in line
    assert "hidden" not in line


def test_file_keeps_the_latest_denials_in_whole_lines(lab):
    box = lab.start()
    client = box.connect("https://denied.example.test")
    for number in range(300):
        client.get(f"/{number}/{'x' * 200}")
    lines = recent(box)
    assert 50 < len(lines) < 150 and "/299/" in lines[-1]
    assert all(line.split()[1:3] == ["keymoat", "refused"] for line in lines)


@pytest.mark.parametrize("attempt", ["echo x >>$F", "chmod 644 $F", "rm -f $F", "truncate -s0 $F"])
def test_workload_cannot_change_the_file(lab, attempt):
    box = lab.start()
    box.get("https://denied.example.test/")
    before = recent(box)
    assert box.sh(f"F=$KEYMOAT_DENIALS; {attempt}").status != 0
    assert recent(box) == before


def test_client_with_its_own_roots_is_reported_with_the_host_and_the_fix(lab):
    certificate, _ = lab.ca.issue("other.example.test").pem.split(b"-----BEGIN PRIVATE")
    roots = lab.write("roots.pem", certificate)
    run = lab.run(f"! curl -sS --cacert {roots} --capath /none https://cdn.example.test/;"
                  'until grep client_tls "$KEYMOAT_DENIALS"; do sleep 0.01; done')
    for text in run.out, run.err:
        assert "cdn.example.test" in text and "SSL_CERT_FILE" in text and "tls://" in text
    assert [(record["host"], record["reason"]) for record in run.records("connect")] == [
        ("cdn.example.test", "client_tls")]
    assert lab.origin.connections == 0


def test_client_that_hangs_up_is_reported_only_if_it_has_read_the_certificate(lab):
    box = lab.start()

    def greet(host, before=lambda: None):
        hello = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            box.trust.wrap_bio(ssl.MemoryBIO(), hello, False, host).do_handshake()
        sock = box.dial(host, 443)
        before()
        sock.sendall(hello.read())
        return sock

    worker = worker_of(box.process.pid)
    greet("gone.example.test", lambda: pause(worker)).close()
    os.kill(worker, signal.SIGCONT)
    with greet("unread.example.test") as sock:
        assert sock.recv(1)
    with greet("cdn.example.test") as sock:
        assert sock.recv(65536)
    eventually(lambda: "client_tls" in "".join(recent(box)))
    assert [record["host"] for record in box.stop().records("connect")] == ["cdn.example.test"]


def test_quiet_run_says_nothing_and_a_verbose_one_explains_its_hash(lab):
    quiet, verbose = lab.keymoat("run", "--", "true"), lab.run("true", args=["-v"])
    assert (quiet.err, quiet.head) == ("", None)
    assert verbose.head and "audit verify --head" in verbose.err


def test_summary_suggests_reads_on_a_new_host_and_nothing_wider_for_writes(lab):
    script = """curl -s https://new.example.test/{a,b,c}; curl -sd x https://new.example.test/form
                curl -s 'https://git.example.test/app.git/info/refs?service=git-upload-pack'"""
    summary = lab.run(script).err
    assert "3 x GET new.example.test/a and others: host_not_allowed" in summary
    suggested = re.findall("to permit it: (.*)", summary)
    assert suggested == [
        "--allow 'GET new.example.test'",
        "--allow 'GET git.example.test' --allow 'POST git.example.test/app.git/git-upload-pack'",
        "--allow 'POST new.example.test/form'"]
    assert lab.run(script, args=shlex.split(" ".join(suggested))).err == ""


def test_cached_address_of_a_tcp_name_survives_the_worker(lab):
    with socket.create_server(("192.0.2.10", 5432)) as server:
        lab.dns.answers["db.example.test"] = ["192.0.2.10"]
        box = lab.start(args=["--allow", "tcp://db.example.test:5432"])
        address, worker = box.resolve("db.example.test"), box.worker
        os.kill(worker, signal.SIGKILL)
        eventually(lambda: "worker_lost" in box.log.read_text())
        box.dial(address, 5432).sendall(b"hello")
        with server.accept()[0] as accepted:
            assert accepted.recv(5) == b"hello"
