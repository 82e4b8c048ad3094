"""`admit`: JWTs as tokens, with keys from a file or a URL."""
import base64
import hmac
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from lab import EXAMPLE, bounds, control_plane, dns
from lab.certificates import Authority
from lab.gateway import Gateway, basic, identity_of, mint
from lab.origin import Origin
from lab.process import eventually, pause, worker_of
from lab.server import WAIT_S
from test_socks import ADMITTED, CDN, CONNECTED, login, request
from test_tokens import PLAIN, UNAUTHORIZED, begin_slow, hold

ISSUER, URL = "https://ci.example.test", "https://issuer.example.test/keys"
WEB, OPS = "name: web\n" + EXAMPLE, "name: ops\n" + EXAMPLE
P256_ORDER = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Key:
    def __init__(self, kid="one", algorithm="ES256", private=None):
        self.kid, self.algorithm = kid, algorithm
        self.private = private or ec.generate_private_key(ec.SECP256R1())
        self.signer = jwt.algorithms.get_default_algorithms()[algorithm]
        self.jwk = json.loads(self.signer.to_jwk(self.private.public_key())) | {"kid": kid}

    def sign_text(self, claims, header={}):
        header = {"alg": self.algorithm, "kid": self.kid} | header
        signed = f"{encode(json.dumps(without_none(header)).encode())}.{encode(claims.encode())}"
        return f"{signed}.{encode(self.signer.sign(signed.encode(), self.private))}"

    def sign(self, header={}, **claims):
        usual = {"iss": ISSUER, "aud": "keymoat", "sub": "job", "exp": time.time() + 200_000}
        return self.sign_text(json.dumps(without_none(usual | claims)), header)


def without_none(members):
    return {name: value for name, value in members.items() if value is not None}


def jwks(*keys):
    return json.dumps({"keys": [key if isinstance(key, dict) else key.jwk for key in keys]})


def admit(*entries):
    usual = {"issuer": ISSUER, "audience": "keymoat", "keys": "~/keys.json", "policy": "web"}
    return json.dumps({"admit": [without_none(usual | entry) for entry in entries]})


def start(lab, keys, *entries, **options):
    lab.write(lab.home / "keys.json", jwks(*keys))
    return Gateway(lab, [admit(*entries or [{}]), WEB, OPS], **options)


def objection(gateway, token):
    """Why the token is refused; or "" if it is not."""
    response = gateway.open().get("/env", {"Proxy-Authorization": f"Bearer {token}"})
    assert response.status == 200 or response.denied == UNAUTHORIZED
    return "" if response.status == 200 else response.body.decode()


def change(gateway, path, text):
    """Rewrite a file, and wait for what that does to `admit`."""
    def records():
        return [each for each in gateway.records("reload") if each.get("part") == "admit"]

    before = len(records())
    gateway.lab.write(path, text)
    return eventually(lambda: records()[before:])[0]


def refusals(gateway):
    said = os.pread(gateway.process.err.fileno(), 1 << 20, 0).decode()
    return [line for line in said.splitlines() if "JWT" in line or "its token" in line]


def client_of(gateway, token):
    before = len(gateway.records("request"))
    assert gateway.connect(PLAIN, basic(token))[1].get("/").status == 200
    return eventually(lambda: gateway.records("request")[before:])[0]["client"]


def test_each_algorithm_is_checked_with_its_own_kind_of_key(lab):
    pair = rsa.generate_private_key(65537, bounds.JWK_RSA_BITS_MIN)
    keys = [Key(), Key("p384", "ES384", ec.generate_private_key(ec.SECP384R1())),
            Key("ed", "EdDSA", ed25519.Ed25519PrivateKey.generate()),
            *(Key("rsa", f"{kind}S{bits}", pair) for kind in "RP" for bits in (256, 384, 512))]
    gateway = start(lab, [*keys[:4], keys[3].jwk | {"kid": "only-pss", "alg": "PS256"},
                          Key("cipher").jwk | {"use": "enc"}, {"kty": "future"}])
    for key in keys:
        token, other = key.sign(), key.sign(sub="other")
        assert objection(gateway, token) == objection(gateway, key.sign({"kid": None})) == ""
        assert "signature" in objection(
            gateway, f"{other.rpartition('.')[0]}.{token.rpartition('.')[2]}")
    for header in {"kid": "one"}, {"kid": "only-pss"}, {"kid": "cipher", "alg": "ES256"}:
        assert "no key with" in objection(gateway, keys[3].sign(header))

    public = pair.public_key().public_bytes(serialization.Encoding.PEM,
                                            serialization.PublicFormat.SubjectPublicKeyInfo)
    for name in "none", "HS256", "rs256", None:
        signed = keys[3].sign({"alg": name}).rpartition(".")[0]
        for signature in b"", hmac.digest(public, signed.encode(), "sha256"):
            assert "'alg'" in objection(gateway, f"{signed}.{encode(signature)}")
    assert objection(gateway, mint(lab, "ops")) == ""


def test_each_refusal_says_why(lab):
    key, stranger = Key(), Key()
    gateway = start(lab, [key], wrapper=lab.clock.wrapper)
    now, good = lab.clock.now, key.sign()
    for token in (good, key.sign(aud=["other", "keymoat"]), key.sign(exp=now + 1),
                  key.sign(nbf=now + bounds.JWT_SKEW_S, iat=now + bounds.JWT_SKEW_S),
                  key.sign(padding="x" * (bounds.TOKEN_MAX * 3 // 4 - 300))):
        assert objection(gateway, token) == ""
    refused = [
        (stranger.sign(), "signature"), (stranger.sign({"jwk": stranger.jwk}), "signature"),
        (good.rpartition(".")[0] + "." + "A" * 86, "signature"), (good[:-6], "JWT"),
        (key.sign(iss=ISSUER + "/"), "issuer"), (key.sign(iss=None), "issuer"),
        *((key.sign(aud=aud), "audience") for aud in (None, "Keymoat", [], [["keymoat"]])),
        (key.sign(exp=now), "expired"), (key.sign(exp=None), "no 'exp'"),
        *((key.sign(exp=exp), "seconds") for exp in (str(now + 9), now * 1000, -1, 1e30)),
        *((key.sign(**{name: now + bounds.JWT_SKEW_S + 1}), "future") for name in ("nbf", "iat")),
        (key.sign({"crit": ["b64"]}), "'crit'"), (key.sign(sub=None), "client"),
        (key.sign(sub="x" * (bounds.CLIENT_NAME_MAX + 1)), "client"),
        (key.sign_text('{"sub": "a", "s\\u0075b": "b"}'), "repeat"), (key.sign_text("[]"), "JSON"),
        (good + "==", "three parts"), (good + ".a.b", "three parts"), ("x", "not a whole token"),
        (key.sign(padding="x" * (bounds.TOKEN_MAX * 3 // 4)), "longer")]
    for token, why in refused:
        assert why in objection(gateway, token), token
    lab.clock.advance(300_000)
    assert "expired" in objection(gateway, good)
    eventually(lambda: lab.clock.advance(1) or len(gateway.records("connect")) == len(refused) + 1)
    assert "eyJ" not in gateway.log.read_text()


def test_claims_choose_one_entry_and_name_the_client(lab):
    key, theirs = Key(), Key("two")
    lab.write(lab.home / "theirs.json", jwks(theirs))
    gateway = start(
        lab, [key],
        {"match": {"kubernetes.io": {"namespace": ["web", "web-*"]}}},
        {"match": {"groups": "ci", "https://example.test/id": 7, "safe": True}, "client": "a/b"},
        {"match": {"team": "o*"}, "policy": {"claim": "team"}},
        {"match": {"theirs": "yes"}, "keys": "~/theirs.json"})
    pod = {"kubernetes.io": {"namespace": "web-1"}}
    job = {"groups": ["dev", "ci"], "https://example.test/id": 7, "safe": True, "a": {"b": 12}}
    for name, logged in [("system:serviceaccount:web-1:agent",) * 2, ("x" * 255,) * 2,
                         ("auth0|é \x1b#%", "auth0%7C%C3%A9%20%1B%23%25")]:
        assert client_of(gateway, key.sign(sub=name, **pod)) == logged
    assert client_of(gateway, key.sign(**job)) == "12"
    assert objection(gateway, key.sign(team="ops")) == ""
    assert objection(gateway, theirs.sign(theirs="yes")) == ""
    for claims, why in [
            ({}, "no entry"), ({"kubernetes.io": {"namespace": "webs"}}, "no entry"),
            (pod | {"kubernetes.io/namespace": "web"}, "no entry"), ({"team": "web"}, "no entry"),
            (job | {"safe": False}, "no entry"), (job | {"groups": {"ci": "ci"}}, "no entry"),
            (pod | job, "two entries"), ({"team": "other"}, "not served"),
            ({"team": ["ops", "web"]}, "policy's name"), ({"team": "o~s"}, "policy's name"),
            ({"theirs": "yes"}, "key of another")]:
        assert why in objection(gateway, key.sign(**claims)), claims
    assert "key of another" in objection(gateway, theirs.sign(**pod))


def test_claims_set_the_session_of_a_tenant(lab):
    lab.write(lab.folder("tenants") / "web.yaml", control_plane.WEB)
    lab.write(lab.home / "keys.json", jwks(key := Key()))
    gateway = Gateway(lab, [admit({"session": {"repo": "job/repository"}})],
                      args=["--policy-dir", lab.root / "tenants"])
    token = key.sign(job={"repository": "acme/web"})
    assert gateway.curl("https://docs.example.test/acme/web/a", token=token).out == "ok\n"
    assert "not_allowed" in gateway.curl("https://docs.example.test/acme/ops/a", token=token).out
    for value in (None, "", ["acme/web"], "acme/web\nuser=root",
                  "acme/" + "x" * bounds.SESSION_VALUES_MAX):
        assert "for its session" in objection(gateway, key.sign(job={"repository": value}))
    assert objection(gateway, key.sign(job={"repository": "other/web"}))
    assert lab.origin.targets == ["/acme/web/a"]


def test_second_signature_does_not_escape_a_revocation(lab):
    gateway = start(lab, [key := Key()])
    signed, _, signature = (token := key.sign()).rpartition(".")
    raw = base64.urlsafe_b64decode(signature + "==")
    mirrored = (P256_ORDER - int.from_bytes(raw[32:], "big")).to_bytes(32, "big")
    twin = f"{signed}.{encode(raw[:32] + mirrored)}"
    assert objection(gateway, token) == objection(gateway, twin) == ""
    gateway.change(identity_of(lab) / "revoked", token)
    assert "revoked" in objection(gateway, token) and "revoked" in objection(gateway, twin)
    assert objection(gateway, other := key.sign(jti="other")) == ""
    assert lab.keymoat("revoke", "--state", gateway.state, other).status == 0
    eventually(lambda: "revoked" in objection(gateway, other))


def test_two_issuers_clients_of_one_name_share_only_a_revocation(lab):
    ours, theirs, other = Key(), Key(), "https://other.example.test"
    lab.write(lab.home / "keys.json", jwks(ours))
    lab.write(lab.home / "other.json", jwks(theirs))
    gateway = Gateway(lab, [admit({}, {"issuer": other, "keys": "~/other.json"}), """
        name: web
        services:
          cdn: {hosts: ["http://cdn.example.test"], allow: GET /, ask: GET /held,
                budget: {requests: 2/day, per: client}}"""])
    first, renewed = ours.sign(sub="idp|7"), ours.sign(sub="idp|7", jti="later")
    namesake, bystander = theirs.sign(iss=other, sub="idp|7"), ours.sign(sub="idp|8")

    def get(token, path):
        with (client := gateway.connect(PLAIN, basic(token))[1]).sock:
            return client.get(path)

    with ThreadPoolExecutor() as pool:
        for token, word, status in (first, "run", 200), (namesake, "no", 403):
            held, approve = pool.submit(get, token, "/held"), ("approve", "--state", gateway.state)
            [question] = eventually(lambda: json.loads(lab.keymoat(*approve, "--json").out))
            assert lab.keymoat(*approve, f"--{word}", question["id"]).status == 0
            assert held.result().status == status
    assert [get(token, path).status for token, path in [
        (renewed, "/held"), (first, "/"), (namesake, "/")]] == [200, 429, 200]

    revoked = lab.keymoat("revoke", "--state", gateway.state, "-p", "web", "--client", "idp|7")
    assert revoked.status == 0 and "idp%7C7" in revoked.err
    eventually(lambda: "revoked" in objection(gateway, first))
    assert "revoked" in objection(gateway, namesake) and objection(gateway, bystander) == ""


def test_gateway_says_why_a_jwt_is_refused_over_socks(lab):
    key = Key("ed", "EdDSA", ed25519.Ed25519PrivateKey.generate())
    long = Key("rsa", "RS256", rsa.generate_private_key(65537, bounds.JWK_RSA_BITS_MIN))
    gateway = start(lab, [key, long], args=["-v"])
    short, whole = key.sign({"kid": None}, aud="x", exp=2**32), long.sign(pad="x" * 100)
    for number, (opening, why) in enumerate([
            (login(short), "audience"), (login(short[99:], short[:99]), "audience"),
            (login(whole[:255]), "cut off"), (login(whole[255:510], whole[:255]), "cut off")]):
        (client := gateway.open()).send(opening)
        assert client.rest() == b"\5\2\1\1"
        assert why in eventually(lambda: refusals(gateway)[number:])[0]


def test_removing_a_key_or_an_entry_cuts_only_its_sessions(lab):
    hold(lab)
    old, new = Key("old"), Key("new")
    web, ops = {"match": {"team": "web"}}, {"match": {"team": "ops"}, "policy": "ops"}
    gateway = start(lab, [old, new], web, ops)
    tokens = old.sign(team="web"), new.sign(team="ops"), new.sign(team="web")
    by_key, by_entry, by_match = (begin_slow(gateway, token) for token in tokens)
    spared = gateway.connect(PLAIN, basic(tokens[2]))[1]

    change(gateway, lab.home / "keys.json", jwks(new))
    assert by_key.rest() == b"" and "no key with" in objection(gateway, tokens[0])
    change(gateway, gateway.policies[0], admit({"match": {"team": ["docs", "web"]}}))
    assert by_entry.rest() == b"" and "no entry" in objection(gateway, tokens[1])
    assert spared.get("/spared").status == 200
    change(gateway, gateway.policies[0], admit({"match": {"team": "docs"}}))
    assert by_match.rest() == b"" and spared.get("/").denied == UNAUTHORIZED
    assert "no entry" in objection(gateway, tokens[2])


def test_admit_loads_and_fails_alone(lab):
    gateway = start(lab, [key := Key()])
    shared, token = gateway.policies[0], key.sign()
    for text, why in [("", "is empty"), (admit({}).replace("admit", "admits"), "did you mean"),
                      (admit({"audience": None})[:-1] + ', "allow": "new.example.test"}', "needs")]:
        assert why in change(gateway, shared, text)["error"]
        assert objection(gateway, token) == ""
    eventually(lambda: gateway.curl("https://new.example.test/", token=token).out == "ok\n")
    assert "error" not in change(gateway, shared, '{"admit": [], "services": 1}')
    assert "no 'admit'" in objection(gateway, token)
    assert objection(gateway, mint(lab, "web")) == ""


def test_keys_at_a_url_follow_the_issuer(lab):
    hold(lab)
    first, second, private_ca = Key("first"), Key("second"), Authority("cluster")
    served = {"body": jwks(first, {"kty": "oct", "k": "AAAA"}).encode()}
    may_answer = threading.Event()
    lab.origin.identity = private_ca.issue("issuer.example.test")
    lab.origin.on("/keys")(lambda request: may_answer.wait(WAIT_S) and request.reply(**served))
    bearer = lab.write(lab.home / "bearer", "made-up-1\n")
    gateway = start(lab, [], {"keys": URL, "token_file": str(bearer),
                              "ca_file": str(lab.write(lab.home / "ca.crt", private_ca.pem))},
                    wrapper=lab.clock.wrapper)

    def fetches():
        return [each.headers["authorization"] for each in lab.origin.requests
                if each.path == "/keys"]

    def pass_time(milliseconds):
        before = len(gateway.records("reload"))
        lab.clock.advance(milliseconds // 1000)
        return eventually(lambda: gateway.records("reload")[before:])[0].get("error", "")

    early = gateway.open()
    early.send(early.head("GET", "/env", basic(first.sign())))
    socks, split = gateway.open(), first.sign()
    socks.send(login(split[100:], split[:100]) + request(CDN))
    assert objection(gateway, mint(lab, "web")) == ""
    may_answer.set()
    assert early.response().status == 200 and socks.reader.read(14) == ADMITTED + CONNECTED

    lab.write(bearer, "made-up-2")
    served["body"] = jwks(first, second).encode()
    assert objection(gateway, second.sign()) == ""
    for kid in "abc":
        assert "no key with" in objection(gateway, Key(kid).sign())
    assert fetches() == ["Bearer made-up-1", "Bearer made-up-2"]

    served["body"] = jwks(second).encode()
    assert pass_time(bounds.JWKS_REFRESH_MS) == ""
    assert "no key with" in objection(gateway, first.sign())
    assert len(fetches()) == 4

    served["status"] = 503
    assert "503; the last keys stay" in pass_time(bounds.JWKS_REFRESH_MS)
    served.update(status=200, body=b" " * bounds.JWKS_MAX + b"{}")
    assert "larger" in pass_time(bounds.JWKS_RETRY_MS)
    assert objection(gateway, token := second.sign()) == ""
    assert "refused meanwhile" in pass_time(bounds.JWKS_STALE_MS)
    assert "could not fetch" in objection(gateway, token)
    assert "made-up-" not in gateway.process.kill().err + gateway.log.read_text()


def test_issuer_that_is_silent_or_untrusted_holds_up_nobody(lab):
    done, key = threading.Event(), Key()
    lab.callback(done.set)
    lab.origin.on("/keys")(lambda request: done.wait(WAIT_S))
    gateway = start(lab, [key], {}, {"issuer": "silent", "keys": URL}, wrapper=lab.clock.wrapper)
    eventually(lambda: lab.origin.requests)
    waiting = gateway.open()
    waiting.send(waiting.head("GET", "/env", basic(key.sign(iss="silent"))))
    assert objection(gateway, key.sign()) == ""
    lab.clock.advance(bounds.JWKS_WAIT_MS // 1000)
    assert b"could not fetch" in waiting.rest()
    lab.origin.identity = Authority("stranger").issue("issuer.example.test")
    lab.origin.contexts.clear()
    lab.clock.advance(bounds.JWKS_FETCH_MS // 1000)
    assert "upstream_timeout" in eventually(lambda: gateway.records("reload"))[0]["error"]
    assert "could not fetch" in objection(gateway, key.sign(iss="silent"))
    assert "upstream_tls" in eventually(lambda: gateway.records("reload")[1:])[0]["error"]
    assert len(lab.origin.requests) == 1


def test_issuer_is_found_by_the_search_list_at_a_private_address(lab):
    lab.write(lab.etc / "resolv.conf", f"nameserver {dns.ADDRESS}\nsearch cluster.test\n")
    lab.dns.answers |= {"api.default.svc": [], "api.default.svc.cluster.test": ["127.0.0.2"]}
    lab.enter_context(Origin(lab.ca, "127.0.0.2")).reply("/keys", jwks(key := Key()).encode())
    gateway = start(lab, [], {"keys": "https://api.default.svc/keys"}, wrapper=lab.clock.wrapper)
    assert objection(gateway, key.sign()) == ""


def test_forged_flood_leaves_others_served_and_the_log_bounded(lab):
    key, forged = Key(), Key().sign()
    gateway = start(lab, [key], address="127.0.0.1", args=["--tokens"], wrapper=lab.clock.wrapper)
    flood = [gateway.open() for _ in range(2 * bounds.PROXY_PORT_RECORDS_PER_MINUTE)]
    for connection in flood:
        connection.send(connection.head("GET", "/env", basic(forged)) * 3)
    assert client_of(gateway, key.sign()) == "job"
    for connection in flood:
        assert connection.rest().count(b"HTTP/1.1 407") == 1
    assert client_of(gateway, key.sign(sub="later")) == "later"
    assert len(gateway.records("connect")) == bounds.PROXY_PORT_RECORDS_PER_MINUTE


def test_known_token_does_not_queue_behind_forgeries(lab):
    key, stranger = (Key("slow", "ES384", ec.generate_private_key(ec.SECP384R1())) for _ in "12")
    gateway = start(lab, [key], address="127.0.0.1", args=["--tokens"])
    known, forged = key.sign(), stranger.sign()
    *flood, last = [gateway.open() for _ in range(40)]
    assert objection(gateway, known) == ""
    pause(worker := worker_of(gateway.process.pid))
    for connection in flood:
        connection.send(connection.head("GET", "/env", basic(forged)))
    last.host = PLAIN
    last.send(last.head("GET", f"http://{PLAIN}/", basic(known)))
    os.kill(worker, signal.SIGCONT)
    assert last.response().status == 200
    assert all(connection.response().denied == UNAUTHORIZED for connection in flood)
    kinds = [each["type"] for each in gateway.stop().records()]
    assert kinds[:kinds.index("request")].count("connect") < len(flood) // 2


def test_gateway_stops_while_a_jwt_waits_for_keys(lab):
    lab.callback((done := threading.Event()).set)
    lab.origin.on("/keys")(lambda request: done.wait(WAIT_S))
    gateway = start(lab, [], {"keys": URL}, args=["--drain", "1s"])
    waiting = gateway.open()
    waiting.send(waiting.head("GET", "/env", basic(Key().sign())))
    assert objection(gateway, mint(lab, "web")) == ""
    assert gateway.stop().records("request") == [] and b"200 OK" not in waiting.rest()


def test_only_a_few_keys_are_tried(lab):
    keys = [Key(str(number)) for number in range(bounds.JWKS_KEYS_MAX)]
    gateway = start(lab, keys)
    assert objection(gateway, keys[-1].sign()) == ""
    assert objection(gateway, keys[bounds.JWT_KEYS_TRIED_MAX - 1].sign({"kid": None})) == ""
    assert "too many" in objection(gateway, keys[bounds.JWT_KEYS_TRIED_MAX].sign({"kid": None}))
    text = "\ufeff" + json.dumps({"keys": [keys[0].jwk]}, indent=1).replace("\n", "\r\n")
    for data in text.encode(), text.replace('"0"', '"1"').encode("utf-16-le"):
        assert "error" not in change(gateway, lab.home / "keys.json", data)
        assert objection(gateway, keys[0].sign({"kid": None})) == ""


def rsa_of(bits, exponent="AQAB"):
    modulus = (2 ** bits - 1).to_bytes(bits // 8 + 1, "big")
    return {"kty": "RSA", "e": exponent, "n": encode(modulus)}


def test_mistakes_are_named_before_anything_is_served(lab):
    good = Key().jwk
    cases = [(admit({}), text, why) for text, why in [
        ("-----BEGIN PUBLIC KEY-----", "not JSON"), (json.dumps(good), "not a JWKS"),
        (jwks(good | {"d": "AAAA"}), "private"), (jwks(good | {"y": good["x"]}), "malformed"),
        (jwks(rsa_of(bounds.JWK_RSA_BITS_MIN - 1)), "weak"), (jwks(rsa_of(2048, "AQ")), "weak"),
        (jwks(rsa_of(bounds.JWK_RSA_BITS_MAX + 1)), "weak"), (jwks({"kty": "x"}), "no key is"),
        (jwks({"kty": "OKP", "crv": "Ed25519", "x": encode(bytes(32))}), "weak"),
        (jwks(*[good] * (bounds.JWKS_KEYS_MAX + 1)), "more than")]]
    cases += [(policy, jwks(good), why) for policy, why in [
        (admit({"keys": "http://issuer.example.test/"}), "https://"),
        (admit({"issuer": "https://token.actions.githubusercontent.com"}), "anyone can"),
        (admit({"issuer": "accounts.google.com"}), "anyone can"),
        (admit({"policy": {"claim": "team"}}), "which policies"),
        (admit({"policy": "./web.yaml"}), "policy's name"),
        (admit({"match": {"a": []}}), "a value"),
        (admit({"session": {"Repo": "repo"}}), "session's key"),
        (admit(*[{}] * (bounds.ADMIT_ENTRIES_MAX + 1)), "more than"),
        (admit(*({"keys": f"{URL}{n}"} for n in range(bounds.JWKS_URLS_MAX + 1))), "more than"),
        (admit({})[:-1] + ', "name": "web"}', "that has none")]]
    for policy, keys, why in cases:
        lab.write(lab.home / "keys.json", keys)
        result = lab.keymoat("check", "-p", lab.write(lab.home / "admit.yaml", policy))
        assert result.status == 2 and why in result.err, policy[:200]


@pytest.mark.parametrize("text, options, why", [
    (admit({}), [], "needs --tokens"), (admit({}), ["--tokens"], "keys.json"),
    (admit({"keys": URL, "token_file": "absent"}), ["--tokens"], "cannot read"),
    ("name: web\ninclude: other.yaml", ["--tokens"], "that has none")])
def test_gateway_does_not_start_with_an_admit_that_cannot_work(lab, text, options, why):
    lab.write(lab.home / "other.yaml", admit({}))
    result = lab.keymoat("serve", "--listen", "127.0.0.1:3128", *options,
                         "-p", lab.write(lab.home / "policy.yaml", text))
    assert result.status == 2 and why in result.err


def test_python_control_plane_mints_sessions(lab):
    control_plane.try_example(lab, "/usr/bin/python3", "control_plane.py")


def test_socks_waits_for_an_issuers_keys_and_connect_takes_a_jwt(lab):
    key, may_answer = Key(), threading.Event()
    lab.origin.on("/keys")(lambda request: may_answer.wait(WAIT_S)
                           and request.reply(jwks(key).encode()))
    gateway, token = start(lab, [], {"keys": URL}), key.sign(pad="x" * 100)
    (early := gateway.open()).send(login(token[200:], token[:200]) + request(CDN))
    assert early.reader.read(2) == ADMITTED[:2] and len(token) > 255
    may_answer.set()
    assert early.reader.read(12) == ADMITTED[2:] + CONNECTED
    assert early.get("/", {"Host": CDN}).status == 200
    assert gateway.connected(token, "curl -sS https://api.example.test/").wait().out == "ok\n"
    assert [(each["policy"], each["client"]) for each in gateway.records("request")] == [
        ("web", "job")] * 2
