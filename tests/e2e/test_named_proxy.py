"""A tool whose own settings name a proxy is judged by its target, and that proxy hears nothing."""
import base64

import pytest

from lab import parent
from lab.client import Connection
from lab.gateway import Gateway

PASSWORD = "made-up-proxy-password"
ENCODED = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
PLAIN = ["--allow", "GET http://plain.example.test/**"]


def curl(box, proxy, url, options=""):
    return box.sh(f"curl -sS -x {proxy} -U ann:{PASSWORD} --noproxy '' {options} {url}").out


def test_proxy_by_any_name_is_answered_in_its_place(lab):
    company = lab.enter_context(parent.Parent())
    box = lab.start(args=[*PLAIN, "--allow", "http://localhost:3129"])
    for proxy in (f"{parent.NAME}:3128", f"{parent.ADDRESS}:3128", "proxy:80", "localhost:3129",
                  "plain.example.test:80", f"https://{parent.NAME}"):
        assert curl(box, proxy, "https://api.example.test/",
                    '-H "Authorization: Bearer $EXAMPLE_TOKEN"') == "ok\n", proxy
        assert lab.origin.last.headers["authorization"] == f"Bearer {lab.secret}"
        assert curl(box, proxy, "http://plain.example.test/{a,b}") == "ok\nok\n"
        for url in "https://denied.example.test/", "http://denied.example.test/":
            assert "host_not_allowed" in curl(box, proxy, url)
    run = box.stop()
    assert not any(request.headers["proxy-authorization"] for request in lab.origin.requests)
    assert ENCODED not in run.err + run.log.read_text()
    assert {record["host"] for record in run.records("request")} == {
        "api.example.test", "plain.example.test", "denied.example.test"}
    assert company.targets == []
    assert set(lab.dns.heard) == {"api.example.test", "plain.example.test"}


def test_connect_gives_nothing_that_a_direct_connection_would_not(lab):
    box = lab.start(args=PLAIN)

    def connect(target):
        connection = Connection(box.dial(parent.NAME, 3128), target)
        return connection.exchange(connection.head("CONNECT", target), "HEAD").status, connection

    assert connect("no-port.example.test")[0] == 400
    status, tunnel = connect("denied.example.test:80")
    tunnel.host = "plain.example.test"
    assert status == 200 and tunnel.get("/").denied == (421, "name_mismatch")
    tunnel = connect("plain.example.test:80")[1]
    assert tunnel.request("CONNECT", "plain.example.test:80").status == 400
    tunnel = connect("api.example.test:22")[1]
    tunnel.send(b"SSH-2.0-client\r\n")
    assert tunnel.rest() == b""
    assert lab.origin.connections == 0

    # Some clients send a whole https:// URL, and leave TLS to the proxy.
    connection = Connection(box.dial(parent.NAME, 3128), "cdn.example.test")
    assert connection.get("https://cdn.example.test/whole").status == 200


def test_parent_proxy_on_localhost_may_be_named_inside_too(lab):
    box = lab.start(env={"HTTPS_PROXY": "http://localhost:3128", "NO_PROXY": "example.test"})
    assert curl(box, "127.0.0.1:3128", "https://cdn.example.test/") == "ok\n"
    assert "host_not_allowed" in curl(box, "localhost:3128", "https://denied.example.test/")


@pytest.mark.parametrize("proxy", [parent.NAME, parent.ADDRESS])
def test_gateway_judges_the_target_too(lab, proxy):
    box = Gateway(lab, address="127.0.0.1").sandbox("")
    assert curl(box, f"{proxy}:3128", "https://cdn.example.test/") == "ok\n"
    assert "host_not_allowed" in curl(box, f"{proxy}:3128", "https://denied.example.test/")
