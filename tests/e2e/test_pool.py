"""Connections are kept and shared wherever that is safe, and only there."""
import threading
from pathlib import Path

import pytest

from lab import bounds, http1
from lab.process import eventually
from lab.server import WAIT_S

CDN = "https://cdn.example.test"


def connections_used(lab):
    return [request.connection for request in lab.origin.requests]


@pytest.mark.parametrize("url", [CDN, "http://cdn.example.test"])
def test_keep_alive_uses_one_connection_on_each_side(lab, url):
    run = lab.run(f"curl -sS -w '%{{num_connects}} ' {url}/1 {url}/2 {url}/3")
    assert run.out == "ok\n1 ok\n0 ok\n0 "
    assert connections_used(lab) == [1, 1, 1]


def test_upstream_connection_outlives_its_client(lab):
    assert lab.nginx
    box = lab.start()
    serials = {int(box.get("https://www.example.test/connection").text) for _ in range(5)}
    assert len(serials) == 1


def test_names_that_share_an_address_do_not_share_a_connection(lab):
    box = lab.start()
    for url in CDN, "https://api.example.test", "http://cdn.example.test", CDN:
        box.get(url)
    assert connections_used(lab) == [1, 2, 3, 1]


@pytest.mark.parametrize("method, status", [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_response_without_a_body_leaves_the_connection_usable(lab, method, status):
    length = {} if status == 204 else {"Content-Length": 100}
    lab.origin.reply_raw("/empty", http1.head(f"HTTP/1.1 {status} Empty", length), close=False)
    client = lab.start().connect(CDN)
    assert client.request(method, "/empty").status == status
    assert (client.get("/").text, connections_used(lab)) == ("ok\n", [1, 1])


def test_connection_that_the_server_said_it_would_close_is_not_reused(lab):
    lab.origin.reply("/last", headers={"Connection": "close"})
    box = lab.start()
    assert [box.get(f"{CDN}{path}").status for path in ("/last", "/")] == [200, 200]
    assert connections_used(lab) == [1, 2]


def test_pooled_connection_that_the_server_closed_is_replaced(lab):
    lab.origin.reply_raw("/first", b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", close=True)
    box = lab.start()
    client = box.connect(CDN)
    client.get("/first")
    lab.origin.settle()
    box.sync()
    assert client.request("POST", "/second", body=b"hello").status == 200
    assert (lab.origin.last.body, connections_used(lab)) == (b"hello", [1, 2])


def hang_up_on_the_first_connection(request):
    request.body
    request.close() if request.connection == 1 else request.reply()


def test_get_is_retried_when_a_pooled_connection_closes_under_it(lab):
    lab.origin.on("/second")(hang_up_on_the_first_connection)
    box = lab.start()
    box.get(f"{CDN}/first")
    assert box.get(f"{CDN}/second").status == 200
    assert connections_used(lab) == [1, 1, 2]


@pytest.mark.parametrize("size, status, connections", [
    (bounds.HTTP_STALE_ACKED_MAX * 15 // 16, 200, [1, 1, 2]),  # TLS adds a little
    (bounds.HTTP_REPLAY_MAX, 502, [1, 1]),  # sockets' buffers hold less
])
def test_put_is_kept_until_the_connection_has_shown_that_it_is_not_stale(lab, size, status,
                                                                         connections):
    lab.origin.on("/second")(hang_up_on_the_first_connection)
    box = lab.start()
    box.get(f"{CDN}/first")
    assert box.request("PUT", f"{CDN}/second", body=bytes(size)).status == status
    assert (len(lab.origin.last.body), connections_used(lab)) == (size, connections)


def test_table_of_descriptors_need_not_grow_under_load(lab):
    """Once the worker has a second thread, each growth would stop its loop."""
    box = lab.start(wrapper=["prlimit", "--nofile=1024:1024"])
    box.get(CDN)
    assert "FDSize:\t1024\n" in Path(f"/proc/{box.worker}/status").read_text()


def test_post_that_the_server_may_have_acted_on_is_never_sent_twice(lab):
    lab.origin.on("/pay")(hang_up_on_the_first_connection)
    box = lab.start()
    box.get(f"{CDN}/first")
    assert box.request("POST", f"{CDN}/pay", body=b"100").failed == (502, "upstream_protocol")
    assert lab.origin.targets == ["/first", "/pay"]


@pytest.mark.parametrize("answered", [False, True], ids=["before the head", "in the body"])
def test_client_that_leaves_takes_its_upstream_connection_along(lab, answered):
    hung_up = threading.Event()

    @lab.origin.on("/slow")
    def stall(request):
        if answered:
            request.send(http1.head("HTTP/1.1 200 OK", {"Content-Length": 100}))
        try:
            request.reader.read(1)
        finally:
            hung_up.set()

    box = lab.start()
    client = box.connect(CDN)
    client.send(client.head("GET", "/slow"))
    client.response() if answered else eventually(lambda: lab.origin.requests)
    client.close()
    assert hung_up.wait(WAIT_S / 2)
    assert (box.get(CDN).text, connections_used(lab)) == ("ok\n", [1, 2])


def test_hop_by_hop_headers_stop_at_keymoat_and_others_pass(lab):
    lab.origin.reply("/", headers={"Connection": "X-Hop", "X-Hop": 1, "X-End": 2})
    response = lab.start().get(CDN, {"Connection": "X-Hop", "X-Hop": 1, "X-End": 2})
    for message in lab.origin.last, response:
        assert (message.headers["x-hop"], message.headers["x-end"]) == (None, "2")
