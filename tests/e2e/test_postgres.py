"""postgres:// hosts, with the test as both client and server. tests/clients has the real ones."""
import base64
import hashlib
import hmac
import json
import ssl
import struct

import pytest

from lab import bounds, limits, origin
from lab.gateway import Gateway, basic, mint
from lab.project import Project
from lab.server import WAIT_S

NAME, ADDRESS = "db.example.test", "192.0.2.41"
SSL_REQUEST, GSSENC_REQUEST, CANCEL = 80877103, 80877104, 80877102
KEY = b"pid!key!"


def policy(hosts=f"postgres://{NAME}", **credential):
    login = {"env": "EXAMPLE_TOKEN", "user": "app", "database": "shop", **credential}
    return {"services": {"db": {"hosts": hosts, "allow": "all", "credential": {
        key: value for key, value in login.items() if value is not None}}}}


def number(value):
    return struct.pack("!I", value)


class Peer:
    def __init__(self, sock):
        self.sock = sock

    def read(self, count):
        data = b""
        while len(data) < count and (more := self.sock.recv(count - len(data))):
            data += more
        return data

    def send(self, kind, body):
        self.sock.sendall(kind + number(4 + len(body)) + body)

    def body(self):
        return self.read(struct.unpack("!I", self.read(4))[0] - 4)

    def expect(self, kind):
        found, body = self.read(1), self.body()
        assert found == kind, body
        return body

    def has_ended(self):
        try:
            return self.read(1) == b""
        except (ConnectionResetError, ssl.SSLError):
            return True


class Client(Peer):
    def start(self, version=3 << 16, **parameters):
        pairs = {"user": "app", "database": "shop", **parameters}.items()
        self.send(b"", number(version) + "".join(f"{k}\0{v}\0" for k, v in pairs).encode() + b"\0")

    def give(self, password):
        assert self.expect(b"R") == number(3)
        self.send(b"p", password.encode() + b"\0")
        return self

    def log_in(self, password, **parameters):
        self.start(**parameters)
        return self.give(password)

    def is_in(self):
        return [self.expect(kind) for kind in (b"R", b"K", b"Z")] == [number(0), KEY, b"I"]

    def error(self):
        words = self.expect(b"E").decode()
        assert self.has_ended()
        return words


class Server(Peer):
    """One connection, taken as far as its first message under TLS."""

    def __init__(self, lab, listener, name=NAME):
        super().__init__(lab.enter_context(listener.accept()[0]))
        self.sock.settimeout(WAIT_S)
        assert self.body() == number(SSL_REQUEST)
        self.sock.sendall(b"S" if name else b"N")
        if name:
            identity = lab.ca.issue(name)
            self.sock = lab.enter_context(
                identity.server_context().wrap_socket(self.sock, server_side=True))
            self.opening = self.body()

    def challenge(self, iterations=4096):
        self.send(b"R", number(10) + b"SCRAM-SHA-256\0\0")
        first = self.expect(b"p").partition(b"y,,")[2]
        challenge = b"r=%sx,s=c2FsdA==,i=%d" % (first.partition(b",r=")[2], iterations)
        self.send(b"R", number(11) + challenge)
        return first + b"," + challenge

    def scram(self, password):
        """Sign with `password`, and say whether keymoat's proof was made with it too."""
        transcript = self.challenge()
        final, _, proof = self.expect(b"p").partition(b",p=")
        transcript += b"," + final
        salted = hashlib.pbkdf2_hmac("sha256", password.encode(), b"salt", 4096)
        client, server = (hmac.digest(salted, key, "sha256")
                          for key in (b"Client Key", b"Server Key"))
        mask = hmac.digest(hashlib.sha256(client).digest(), transcript, "sha256")
        signature = hmac.digest(server, transcript, "sha256")
        self.send(b"R", number(12) + b"v=" + base64.b64encode(signature))
        return base64.b64decode(proof) == bytes(a ^ b for a, b in zip(client, mask))

    def greet(self):
        for kind, body in (b"R", number(0)), (b"K", KEY), (b"Z", b"I"):
            self.send(kind, body)


@pytest.fixture
def listener(lab):
    lab.dns.answers[NAME] = [ADDRESS]
    with origin.listen(ADDRESS, 5432) as sock:
        sock.settimeout(WAIT_S)
        yield sock


def test_login_is_judged_and_then_relayed(lab, listener):
    box = lab.start(policy=json.dumps(policy()))

    def dial():
        return Client(box.dial(NAME, 5432))

    for other in {"user": "postgres"}, {"database": lab.secret}:
        words = dial().log_in(box.placeholder, **other).error()
        assert "C28000" in words and "EXAMPLE_TOKEN is for user app, database shop" in words
    assert "must be the placeholder" in dial().log_in(lab.secret).error()
    assert "replication" in dial().log_in(box.placeholder, replication="true").error()
    assert "use SET" in dial().log_in(box.placeholder, options="endpoint=other").error()
    client = dial()
    client.sock.sendall(number(bounds.POSTGRES_MESSAGE_MAX + 1))
    assert "bad_request" in client.error()
    assert limits.is_quiet(listener)

    client = dial()
    for request, answer in (GSSENC_REQUEST, b"N"), (SSL_REQUEST, b"S"):
        client.send(b"", number(request))
        assert client.read(1) == answer
    box.trust.set_alpn_protocols(["postgresql"])
    client.sock = lab.enter_context(box.trust.wrap_socket(client.sock, server_hostname=NAME))
    client.start(3 << 16 | 2, **{"_pq_.new": "on", "application_name": "x"})
    assert client.expect(b"v") == number(3 << 16) + number(1) + b"_pq_.new\0"
    client.give(box.placeholder).send(b"Q", b"sent early\0")
    server = Server(lab, listener)
    assert server.opening == number(3 << 16) + b"user\0app\0database\0shop\0application_name\0x\0\0"
    assert server.scram(lab.secret)
    server.greet()
    assert client.is_in() and server.expect(b"Q") == b"sent early\0"
    server.send(b"C", b"done\0")
    assert client.expect(b"C") == b"done\0"

    run = box.stop()
    *refused, allowed = run.records("connect")
    assert [record["reason"] for record in refused] == ["login_not_allowed"] * 5 + ["bad_request"]
    assert [allowed[key] for key in ("scheme", "credential", "content")] == [
        "postgres", "EXAMPLE_TOKEN", "user app, database shop"]
    assert f"postgres://{NAME}" in lab.keymoat("audit", "show", run.log).out
    for rules, is_other in (policy(), False), (policy(user="other"), True):
        replay = lab.keymoat("audit", "replay", "-p", lab.write("db.yaml", json.dumps(rules)),
                             run.log)
        assert ("depends on its login" in replay.out) == is_other


def test_server_that_is_not_verified_gets_no_login(lab, listener):
    box = lab.start(policy=json.dumps(policy()))

    def dial():
        return Client(box.dial(NAME, 5432)).log_in(box.placeholder)

    client = dial()
    assert Server(lab, listener, name=None).has_ended() and "ssl = on" in client.error()
    client = dial()
    with pytest.raises(OSError):
        Server(lab, listener, name="other.example.test")
    assert "upstream_tls" in client.error()

    for method in number(3), number(5) + b"salt", number(10) + b"OAUTHBEARER\0\0":
        client, server = dial(), Server(lab, listener)
        server.send(b"R", method)
        assert server.has_ended() and "does not offer SCRAM" in client.error()

    client, server = dial(), Server(lab, listener)
    server.challenge(bounds.SCRAM_ITERATIONS_MAX + 1)
    assert server.has_ended() and "iterations" in client.error()

    client, server = dial(), Server(lab, listener)
    assert not server.scram("a guess")
    assert "did not prove" in client.error()

    client, server = dial(), Server(lab, listener)
    server.challenge()
    server.expect(b"p")
    server.send(b"R", number(0))
    assert "did not prove" in client.error()

    client, server = dial(), Server(lab, listener)
    server.challenge(50_000)
    server.send(b"E", b"C53300\0Mfull\x1b %s\0\0" % lab.secret.encode())
    words = client.error()
    assert "C53300" in words and r"full\x1b" in words and lab.secret not in words

    _, server = dial(), Server(lab, listener)
    server.challenge(50_000)
    assert box.stop().status == 0


def test_login_has_a_deadline_on_each_side(lab, listener):
    box = lab.start(policy=json.dumps(policy()), wrapper=lab.clock.wrapper)
    silent = Client(box.dial(NAME, 5432))
    client = Client(box.dial(NAME, 5432)).log_in(box.placeholder)
    server = Server(lab, listener)
    limits.outlast(lab, bounds.POSTGRES_LOGIN_MS, box.sync,
                   lambda: limits.is_quiet(silent.sock) and limits.is_quiet(client.sock))
    assert silent.has_ended() and server.has_ended() and "upstream_timeout" in client.error()


def test_sessions_have_their_own_roles_passwords_and_keys(lab, listener):
    passwords = lab.folder("passwords")
    lab.write(passwords / "ada", f"postgres://ada:{lab.secret}@{NAME}/shop\n")

    def rules(**more):
        return json.dumps({"session": {"user": "*"}, **policy(
            user="{session:user}", **{"from": {"file": f"{passwords}/{{session:user}}"}}, **more)})

    gateway = Gateway(lab, [rules()])
    long = "x" * (bounds.POSTGRES_NAME_MAX + 1)
    tokens = {user: mint(lab, "default", "--client=agent", f"--set=user={user}")
              for user in ("ada", "bob", long)}
    placeholder = gateway.placeholder(tokens["ada"])

    def dial(user):
        response, connection = gateway.connect(f"{NAME}:5432", basic(tokens[user]))
        assert response.status == 200
        return Client(connection.sock)

    def cancel(user, key):
        client = dial(user)
        client.send(b"", number(CANCEL) + key)
        return client

    assert "is for user bob" in dial("bob").log_in(placeholder, user="ada").error()
    assert "secret_unavailable" in dial("bob").log_in(placeholder, user="bob").error()
    assert "login_not_allowed" in dial(long).log_in(placeholder, user=long).error()
    client, server = dial("ada").log_in(placeholder, user="ada"), Server(lab, listener)
    assert server.scram(lab.secret)
    server.greet()
    assert client.is_in()

    assert cancel("bob", KEY).has_ended() and cancel("ada", KEY[::-1]).has_ended()
    assert limits.is_quiet(listener)
    canceller, second = cancel("ada", KEY), Server(lab, listener)
    assert second.opening == number(CANCEL) + KEY
    second.sock.close()
    assert canceller.has_ended()

    gateway.change(gateway.policies[0], rules(ttl="1h"))
    client.send(b"Q", b"still here\0")
    assert server.expect(b"Q") == b"still here\0"
    gateway.change(gateway.policies[0], rules(database="other"))
    assert client.has_ended() and server.has_ended()
    gateway.stop()
    assert gateway.records("result")[-1]["cut"] == "policy"


def test_masked_url_has_the_placeholder_and_an_edit_keeps_the_password(lab):
    Project(lab)
    line = f'DATABASE_URL="postgres://app:{lab.secret}@{NAME}/shop?sslmode=require"\n'
    dotenv = lab.write(".env", line)
    rules = lab.write("keymoat.yaml", json.dumps(
        policy(env="DATABASE_URL", **{"from": {"dotenv": "./.env"}})))
    assert "(user app, database shop)" in lab.keymoat("trust").out

    def edit(change):
        run = lab.run(f"""echo "$DATABASE_URL"; cat .env; test -s "$PGSSLROOTCERT"
                          edited=$(sed {change} .env); echo "$edited" > .env""",
                      policy=None, args=["-p", rules])
        variable, shown = run.out.splitlines()
        assert run.status == 0 and shown == f'DATABASE_URL="{variable}"'
        assert variable.startswith("postgres://app:placeholder-")
        assert lab.keymoat("accept").status == 0
        return dotenv.read_text()

    assert edit("s/require/verify-full/") == line.replace("require", "verify-full")
    assert lab.secret not in edit(f"s/{NAME}/other.test/")


def test_policy_keeps_the_password_to_its_database(lab):
    def keymoat(command, rules, *arguments):
        result = lab.keymoat(command, "-p", lab.write("db.yaml", json.dumps(rules)), *arguments)
        return result.status, result.out + result.err

    for rules, arguments, words in [
            (policy(database=None), [], "needs 'env', 'user' and 'database'"),
            (policy(user=None, database=None), [], "user: NAME, database: NAME"),
            (policy(user="x" * (bounds.POSTGRES_NAME_MAX + 1)), [], "1 to 63 bytes"),
            (policy(query="key"), [], "nor 'headers'"),
            (policy("postgres://*.com"), [], "anyone can get a name"),
            (policy(), ["--allow", "db: api.example.test"], "only postgres:// hosts"),
            (policy(), ["--allow", f"tcp://{NAME}:5432"], "no other scheme"),
            (policy(), ["--allow", "postgres://other.test"], "use tcp://")]:
        status, said = keymoat("check", rules, *arguments)
        assert status != 0 and words in said
    status, said = keymoat("check", policy(user="x" * bounds.POSTGRES_NAME_MAX))
    assert status == 0 and "0 warnings" in said
    status, said = keymoat("explain", policy(), f"postgres://{NAME}")
    assert status == 0 and "logs in as  user app, database shop" in said
    status, said = keymoat("explain", policy(), f"postgres://{NAME}:5433")
    assert status != 0 and "--allow" not in said
