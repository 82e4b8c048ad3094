"""What changes under a client of a gateway: its token, and the gateway itself."""
import ssl

import pytest

from lab import bounds
from lab.gateway import Gateway, identity_of, mint
from lab.pod import Volume
from lab.process import eventually
from test_connect import dial, start_sidecar

API, CDN = "https://api.example.test/", "http://cdn.example.test/"


@pytest.fixture(params=["connect", "run"])
def start(request, lab):
    """Starts a client that has this token file. Gives a way to open a connection through it."""
    def start(gateway, path):
        if request.param == "run":
            box = gateway.sandbox("", "--token-file", path)
            return lambda: box.connect(API)
        start_sidecar(lab, gateway, token_file=path)
        trust = ssl.create_default_context(cafile=gateway.ca_file)

        def connect():
            outer = dial(lab)
            outer.host = "api.example.test:443"
            outer.send(outer.head("CONNECT", outer.host))
            assert outer.response("HEAD").status == 200
            inner = trust.wrap_socket(outer.sock, server_hostname="api.example.test")
            return type(outer)(lab.enter_context(inner), "api.example.test")
        return connect
    return start


def test_renewed_token_file_is_read_again(lab, start):
    gateway, old = Gateway(lab), mint(lab, "default", "--client", "old")
    volume = Volume(lab, "projected", {"token": old})
    connect = start(gateway, volume.path / "token")
    volume.update({"token": ""})
    assert connect().get("/").status == 200
    volume.update({"token": "\ufeff" + mint(lab, "default", "--client", "new") + "\r\n"})
    gateway.change(identity_of(lab) / "revoked", old)
    assert connect().get("/").status == 200
    assert [each["client"] for each in gateway.records("request")] == ["old", "new"]


def test_connection_is_given_up_before_its_token_expires(lab, start):
    gateway = Gateway(lab, wrapper=lab.clock.wrapper)
    connect = start(gateway, lab.write(lab.root / "token", mint(lab, "default", "--ttl", "20m")))
    idle, busy = connect(), connect()
    assert [each.get("/").headers["connection"] for each in (idle, busy)] == [None, None]
    busy.send(b"POST / HTTP/1.1\r\nHost: api.example.test\r\nContent-Length: 1\r\n\r\n")
    eventually(lambda: len(gateway.records("request")) == 3)
    lab.clock.advance(20 * 60 // bounds.RETIRE_PARTS + 1)
    last = busy.exchange(b"x")
    assert (last.status, last.headers["connection"]) == (200, "close")
    assert idle.rest() == b"" and connect().get("/").status == 200


def test_token_file_in_the_project_stays_hidden_or_the_run_stops(lab):
    gateway, path = Gateway(lab), lab.write("token", mint(lab))
    box = gateway.sandbox("", "--token-file", path)
    lab.write(path, mint(lab, "default", "--client", "new"))
    eventually(lambda: box.get(API) and gateway.records("request")[-1]["client"] == "new")
    assert "keymoat" not in box.sh("cat token").out
    lab.write(lab.root / "next", mint(lab)).rename(path)
    assert box.process.wait().status == 125


def test_restart_of_the_gateway_is_waited_for(lab):
    gateway, token = Gateway(lab), mint(lab)
    script = f"""touch ready-$$; until [ -e down ]; do sleep 0.05; done
                 touch asks-$$; curl -sS {CDN}"""
    clients = [gateway.connected(token, script),
               lab.launch(["bash", "-c", script], policy=None, args=["--remote", gateway.url],
                          env={"KEYMOAT_TOKEN": token})[0]]
    eventually(lambda: len(list(lab.work.glob("ready-*"))) == 2)
    gateway.process.kill()
    lab.write("down", "")
    clients.append(gateway.connected(token, f"curl -sS {CDN}"))
    eventually(lambda: len(list(lab.work.glob("asks-*"))) == 2)
    Gateway(lab)
    assert [client.wait().out for client in clients] == ["ok\n"] * 3
