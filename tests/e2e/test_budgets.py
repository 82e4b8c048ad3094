"""A service is used no more than its budget says."""
import os
import signal

import pytest

from lab import http1, http2, origin
from lab.process import eventually
from lab.server import WAIT_S

API = "https://api.example.test/"
OVER = (429, "budget")


def policy(budget, more=""):
    return f"""
services:
  api: {{hosts: [api.example.test], allow: all, deny: /admin, budget: {budget}}}
  cdn: {{hosts: [cdn.example.test], allow: all}}
{more}"""


def start(lab, budget, more=""):
    return lab.start(policy=policy(budget, more), wrapper=lab.clock.wrapper)


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_curl_is_refused_past_the_budget_and_the_server_hears_no_more(lab, version):
    run = lab.run(f"for i in 1 2 3; do curl -sw '%{{http_code}} ' -o /dev/null {version} {API}; "
                  "done", policy=policy("{requests: 2/hour}"))
    assert run.out == "200 200 429 " and len(lab.origin.requests) == 2
    refused = run.records("request")[-1]
    assert (refused["verdict"], refused["reason"], refused["service"]) == ("deny", "budget", "api")


def test_retry_after_says_when_there_is_room_again(lab):
    box = start(lab, "{requests: 2/min}")
    assert box.get(API).status == 200
    lab.clock.advance(20)
    assert box.get(API).status == 200
    refused = box.get(API)
    assert refused.denied == OVER and "requests: 2/min in service api" in refused.text
    assert (refused.headers["retry-after"], refused.headers["x-should-retry"]) == ("41", None)
    assert box.get("https://cdn.example.test/").status == 200

    lab.clock.advance(40)
    assert box.get(API).denied == OVER
    lab.clock.advance(1)
    assert [box.get(API).status for _ in range(2)] == [200, 429]


def test_spending_outlives_the_worker(lab):
    box = start(lab, "{requests: 2/min, upload: 5}")
    assert box.request("PUT", API, body=b"1234").status == 200
    for statuses in [429, 200, 429], [429, 429, 429]:
        worker = box.worker
        os.kill(worker, signal.SIGKILL)
        eventually(lambda: box.worker != worker)
        assert [box.request("PUT", API, body=b).status for b in (b"12", b"", b"")] == statuses
    lab.clock.advance(61)
    assert box.get(API).status == 200 and len(lab.origin.requests) == 3


def test_each_run_has_its_budgets_to_itself(lab):
    script = f"for i in 1 2; do curl -sw '%{{http_code}} ' -o /dev/null {API}; done"
    for _ in range(2):
        assert lab.run(script, policy=policy("{requests: 1/day, per: client}")).out == "200 429 "
    assert not (lab.state / "budgets").exists()


def test_denied_request_costs_nothing(lab):
    box = start(lab, "{requests: 1}")
    assert [box.get(API + path).status for path in ("admin", "", "")] == [403, 200, 429]


def test_budget_binds_what_another_service_allows_and_is_not_charged_in_part(lab):
    box = start(lab, "{requests: 2}",
                "  cap: {hosts: ['*.example.test'], allow: [], budget: {requests: 1/min}}")
    assert [box.get(API).status for _ in range(3)] == [200, 429, 429]
    lab.clock.advance(61)
    assert box.get(API).status == 200


def test_upload_of_known_length_is_refused_before_any_of_it_is_sent(lab):
    box = start(lab, "{upload: 1KiB}")
    assert box.request("PUT", API, body=bytes(1000)).status == 200
    refused = box.request("PUT", API, body=bytes(25))
    assert refused.denied == OVER and "waiting will not help" in refused.text
    assert refused.headers["retry-after"] is None and len(lab.origin.requests) == 1
    assert box.request("PUT", API, body=bytes(24)).status == box.get(API).status == 200


@pytest.mark.parametrize("version", [1, 2])
def test_streamed_upload_is_cut_at_the_budget(lab, version):
    received = []
    lab.origin.on("/")(lambda request: received.extend(request.pieces))
    box = start(lab, "{upload: 1KiB/min}")
    if version == 1:
        client = box.connect(API)
        response = client.exchange(client.head("PUT", "/", {"Transfer-Encoding": "chunked"})
                                   + http1.chunk(bytes(1000)) * 2 + http1.chunk(b""))
    else:
        response = http2.Client(box, "api.example.test").open("PUT", "/")
        response.send(bytes(2000))
    assert response.denied == OVER
    assert box.stop().records("result")[0]["reason"] == "budget"
    assert len(b"".join(received)) <= 1024


def test_streamed_upload_that_is_held_is_refused_before_any_of_it_is_sent(lab):
    box = start(lab, "{upload: 1KiB}, scan: block")
    for size, status in (1025, 429), (1024, 200), (1, 429):
        client = box.connect(API)
        assert client.exchange(client.head("PUT", "/", {"Transfer-Encoding": "chunked"})
                               + http1.chunk(bytes(size)) + http1.chunk(b"")).status == status
    assert [len(each.body) for each in lab.origin.requests] == [1024]


def test_tunnel_counts_as_a_request_and_is_cut_at_its_upload(lab):
    lab.dns.answers["db.example.test"] = ["192.0.2.30"]
    listener = lab.enter_context(origin.listen("192.0.2.30", 5432))
    listener.settimeout(WAIT_S)
    box = start(lab, "{}", "  db: {hosts: ['tcp://db.example.test:5432'], allow: all, "
                "budget: {requests: 1, upload: 5}}")
    client = box.dial("db.example.test", 5432)
    server = lab.enter_context(listener.accept()[0])
    client.sendall(b"12345")
    assert server.recv(9) == b"12345"
    client.sendall(b"6")
    for sock in server, box.dial("db.example.test", 5432):
        with pytest.raises(ConnectionError):
            sock.recv(9)
    assert [record.get("reason") for record in box.stop().records("connect")] == [None, "budget"]


@pytest.mark.parametrize("budget", ["{requests: lots}", "{requests: 5/fortnight}",
                                    "{requests: 5/10ms}", "{upload: -1}", "{upload: 5/}"])
def test_bad_amount_is_refused_with_an_example(lab, budget):
    result = lab.keymoat("check", "-p", lab.write("p.yaml", policy(budget)))
    assert result.status == 2 and "p.yaml:3:" in result.err and "such as" in result.err


@pytest.mark.parametrize("budget, complaint", [("{requests: 1, per: user}", "client or policy"),
                                               ("{per: client}", "needs 'requests' or 'upload'")])
def test_bad_per_is_refused(lab, budget, complaint):
    result = lab.keymoat("check", "-p", lab.write("p.yaml", policy(budget)))
    assert result.status == 2 and "p.yaml:3:" in result.err and complaint in result.err
