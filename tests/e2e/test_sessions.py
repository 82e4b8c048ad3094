"""A gateway's sessions: each is held to its token's values, and has a secret of its own."""
import base64
import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import aws, bounds, http1
from lab.gateway import Gateway, basic, mint
from lab.issuers import GitHub
from lab.process import eventually, pause, worker_of
from lab.signer import Signer
from lab.tenants import API, Tenants

MANUAL = Path(__file__).parents[2] / "docs/sessions.md"
UNAVAILABLE = (502, "secret_unavailable")
ADA, BOB, TEAM = (f"{name}-made-up-7Hq2xVb7LmR4tZ9w" for name in ("ada", "bob", "team"))


class Session:
    def __init__(self, gateway, policy="default", client="s1", **values):
        self.gateway = gateway
        self.token = mint(gateway.lab, policy, "--client", client,
                          *(f"--set={key}={value}" for key, value in values.items()))

    def send(self, url, method="GET", body=b"", headers={}):
        url = url if "://" in url else f"http://{API}{url}"
        client = self.gateway.open()
        client.host = url.split("/")[2]
        with client.sock:
            return client.request(method, url, {**basic(self.token), **headers}, body)

    def post(self, url, body, headers={}):
        return self.send(url, "POST", json.dumps(body).encode(),
                         {"Content-Type": "application/json", **headers})

    def page(self, path):
        return self.gateway.open().get(path, basic(self.token)).body.decode()

    def bearer(self, variable):
        value = re.search(f"export {variable}=(.*)", self.page("/env"))[1]
        return {"Authorization": f"Bearer {value}"}


def serve(lab, *policies, **options):
    return Gateway(lab, [json.dumps(each, default=str) for each in policies], "127.0.0.1",
                   ["--tokens"], **options)


def api(allow="all", **keys):
    return {"api": {"hosts": f"http://{API}", "allow": allow, **keys}}


def injected(path, header="X-Key"):
    return {"from": {"file": path}, "plaintext": True,
            "inject": {"header": header, "value": "{secret}"}}


def test_token_must_suit_the_policy_now_and_after_a_reload(lab):
    policy = {"session": {"repo": ["acme/*", "tools/**"], "note": "*"},
              "services": api("GET /{session:repo}/**")}
    gateway = serve(lab, policy)
    for values, said in [
            ({}, "needs a session value for 'repo'"),
            ({"repo": "other/web"}, "'repo' must match acme/*, tools/**"),
            ({"repo": "acme/web/deeper"}, "'repo' must match"),
            ({"repo": "acme/web", "note": "a/b"}, "'note' must match *"),
            ({"repo": "acme/web", "team": "x"}, "does not declare; it takes: repo, note"),
            *(({"repo": f"tools/{odd}"}, "a session's value may have no")
              for odd in ("..", ".", "a//b", "a/", "%2e%2e", "a;b", "a\\b", "-x", "a ",
                          "..data", "..?"))]:
        response = Session(gateway, **values).send("/acme/web/x")
        assert response.denied == (407, "unauthorized") and said in response.body.decode()
    assert not lab.origin.requests
    assert Session(gateway, repo="tools/a/b").send("/tools/a/b/x").status == 200

    refusal, tunnel = gateway.connect(f"{API}:80", basic(Session(gateway, repo="acme/web").token))
    assert refusal.status == 200 and tunnel.get("/acme/web").status == 200
    assert not gateway.records("reload")
    gateway.change(gateway.policies[0], json.dumps(policy).replace("acme/*", "acme/api"))
    response = tunnel.get("/acme/web")
    assert response.denied == (407, "unauthorized") and b"must match acme/api" in response.body


def test_values_are_literal_text_in_every_kind_of_rule(lab):
    many = [f"GET /fixed/{number}" for number in range(bounds.RULES_UNINDEXED_MAX)]
    gateway = serve(lab, {
        "session": {"user": "*"}, "env": {"set": {"WHO": "is {session:user}"}},
        "allow": f"GET http://{API}/own/{{session:user}}",
        "services": api(
            [*many, "GET /u/{session:user}/**", "GET /open/**", "POST /notes", "POST /mcp"],
            deny=[*(rule + "/x" for rule in many), "/open/{session:user}/keys"],
            json=[{"request": "POST /notes", "field": "by", "allow": "{session:user}"},
                  {"request": "POST /notes", "field": "reviewer", "deny": "{session:user}"}],
            mcp={"tools": [{"name": "read", "arguments": {"path": "/home/{session:user}/**"}}]})})
    ada, star = Session(gateway, user="Ada"), Session(gateway, user="*")

    def call(path):
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                "params": {"name": "read", "arguments": {"path": path}}}

    for path in ("/u/bob/x", "/u/ada/x", "/u/Adam", "/u/{session:user}/x", "/own/bob",
                 "/open/Ada/keys", "/open/ADA/keys/", "/open/%41da//keys", "/open/%2541da;x/keys"):
        assert ada.send(path).status == 403, path
    assert star.send("/u/Ada/x").status == star.post("/notes", {"by": "Ada"}).status == 403
    assert ada.post("/notes", {"by": "bob"}).status == 403
    assert ada.post("/notes", {"by": "Ada", "reviewer": " ADA"}).status == 403
    for path in "/home/bob/x", "/home/Ada/../bob/x":
        assert b"must match" in ada.post("/mcp", call(path)).body
    assert not lab.origin.requests

    for path in "/u/Ada/x", "/u/%41da", "/own/Ada", "/open/bob/keys":
        assert ada.send(path).status == 200, path
    assert star.send("/u/*/x").status == star.send("/open/Ada/keys").status == 200
    assert ada.post("/notes", {"by": "Ada", "reviewer": "bob"}).status == 200
    ada.post("/mcp", call("/home/Ada/x"))
    assert lab.origin.last.path == "/mcp"

    odd = Session(gateway, user=(name := "a'b\"$(c){session:user}"))
    assert lab.spawn("sh", "-c", odd.page("/env") + 'echo "$WHO"').wait().out == f"is {name}\n"
    assert json.loads(odd.page("/briefing"))["env"] == [f"WHO=is {name}"]


def test_manuals_policy_holds_a_session_to_its_repository_and_its_users_token(lab):
    text = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    tenants, lookups = Tenants(lab), []
    tenants.add("team", text.replace("/run/secrets", str(tenants.secrets)) + """
  github-git: {extend: true, git: {push: "refs/heads/{session:user}/**"}}""",
                **{"anthropic": TEAM, "users/ada": lab.secret, "users/bob": BOB})
    own, other = lab.repository("acme/web.git"), lab.repository("acme/api.git")

    @lab.origin.on("/graphql")
    def graphql(request):
        name = "acme/web" if lab.secret in request.headers["authorization"] else None
        lookups.extend([name] * (b"RepositoryNode" in request.body))
        request.reply(json.dumps({"data": {"node": {"repository": {"nameWithOwner": name}}}})
                      .encode(), 200, {"Content-Type": "application/json"})

    gateway = tenants.serve()
    ada, bob = (Session(gateway, "team", repo="acme/web", user=user) for user in ("ada", "bob"))
    token, repos = ada.bearer("GH_TOKEN"), "https://api.github.com/repos"
    for session, secret in (ada, lab.secret), (bob, BOB):
        assert session.post(f"{repos}/acme/web/issues", {}, token).status == 200
        assert lab.origin.last.headers["authorization"] == f"Bearer {secret}"
    assert b"may go to acme/web;" in ada.post(f"{repos}/acme/api/issues", {}, token).body
    assert Session(gateway, "team", repo="acme/*", user="ada").post(
        f"{repos}/acme/api/issues", {}, token).status == 403
    assert ada.send("https://docs.example.com/acme/web/a").status == 200
    assert ada.send("https://docs.example.com/acme/api/a").status == 403
    assert ada.send("https://api.anthropic.com/v1/models",
                    headers=ada.bearer("ANTHROPIC_API_KEY")).status == 200
    assert TEAM in lab.origin.last.headers["authorization"]

    comment = {"query": 'mutation { addComment(input: {subjectId: "ID"}) { clientMutationId } }'}
    assert [session.post("https://api.github.com/graphql", comment, token).status
            for session in (ada, bob, ada)] == [200, 403, 200]
    assert lookups == ["acme/web", None]

    placeholder = token["Authorization"].split()[1]
    pushed = lab.spawn("sh", "-c", f"""
        git init -q; git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m a
        for each in 'web.git HEAD:refs/heads/ada/fix' 'web.git HEAD:refs/heads/bob/fix' \\
                    'api.git HEAD:refs/heads/ada/fix'
        do git push https://x:{placeholder}@github.com/acme/$each; done""", env={
        "https_proxy": gateway.url.replace("://", f"://x:{ada.token}@"),
        "GIT_SSL_CAINFO": str(gateway.ca_file)}).wait()
    assert own.git("for-each-ref", "--format=%(refname)") == b"refs/heads/ada/fix\n", pushed.err
    assert not other.git("for-each-ref") and "allowed: refs/heads/ada/**" in pushed.err
    gateway.stop()


def test_secret_follows_its_file_and_no_link_out_of_its_folder(lab):
    tenants = Tenants(lab)
    users = tenants.secrets / "a/users"
    policy = {"session": {"user": "*"}, "services": {
        **api(credential=injected("users/{session:user}")),
        "open": {"hosts": "http://www.example.test", "allow": "all"}}}
    tenants.add("a", json.dumps(policy), **{"users/ada": ADA, "users/..1/bob": BOB, "team": TEAM})
    tenants.add("b", json.dumps(policy))
    (tenants.secrets / "b").mkdir()
    for link, target in ("..data", "..1"), ("bob", "..data/bob"), ("eve", "../team"), (
            "mal", users / "ada"), ("../../b/users", "../a/users"):
        (users / link).symlink_to(target)
    gateway = tenants.serve()
    ada, bob, new = (Session(gateway, "a", user=user) for user in ("ada", "bob", "new"))

    def sent(session):
        return session.send("/").status == 200 and lab.origin.last.headers["x-key"]

    assert new.send("/").failed == UNAVAILABLE
    for tenant, user in ("a", "eve"), ("a", "mal"), ("b", "ada"):
        response = Session(gateway, tenant, user=user).send("/")
        assert response.failed == UNAVAILABLE and b"out of its folder" in response.body
    assert not lab.origin.requests and new.send("http://www.example.test/").status == 200
    assert (sent(ada), sent(bob)) == (ADA, BOB)

    lab.write(users / "new", b"\xff\xfe" + "added-later\r\n".encode("utf-16-le"))
    assert sent(new) == "added-later"
    lab.write(users / "ada", "in-place")
    assert sent(ada) == "in-place" and sent(bob) == BOB
    lab.write(users / "..2/bob", "swapped")
    (users / "..new").symlink_to("..2")
    (users / "..new").rename(users / "..data")
    assert sent(bob) == "swapped"
    (users / "ada").unlink()
    assert ada.send("/").failed == UNAVAILABLE and sent(bob) == "swapped"
    assert not gateway.records("reload")
    gateway.stop()


def test_session_is_searched_for_its_own_secret_and_its_tenants_alone(lab):
    keys = lab.folder("keys")
    for name, secret in ("users/ada", ADA), ("users/bob", BOB), ("team", TEAM):
        lab.write(keys / name, secret)
    gateway = serve(lab, {"session": {"user": "*"}, "services": {
        **api(credential=[injected(keys / "users/{session:user}"),
                          injected(keys / "team", "X-Team")]),
        "open": {"hosts": "http://www.example.test", "allow": "all"}}})
    ada, bob = Session(gateway, user="ada"), Session(gateway, user="bob")
    elsewhere, encoded = "http://www.example.test/", base64.b64encode(ADA.encode())
    lab.origin.reply("/echo", f"{ADA} {TEAM} {BOB}".encode())

    assert ada.send(elsewhere + ADA).denied == (403, "secret_detected")
    assert ada.send(elsewhere, headers={"X-Note": TEAM}).denied == (403, "secret_detected")
    assert not lab.origin.requests
    for secret in ADA.encode(), encoded, TEAM.encode():
        assert ada.send(elsewhere, "PUT", secret).denied == (403, "secret_detected")
    assert not any(each.body for each in lab.origin.requests)
    assert ada.send("/echo").body.decode().split() == ["*" * len(ADA), "*" * len(TEAM), BOB]
    assert bob.send("/echo").body.decode().split() == [ADA, "*" * len(TEAM), "*" * len(BOB)]
    assert bob.send(elsewhere, "PUT", ADA.encode()).status == 200  # a refusal would confirm a guess
    assert ADA not in gateway.stop().err + gateway.log.read_text()


def test_upload_that_outlasts_its_policy_is_searched_for_the_new_ones_secrets(lab):
    keys, later = lab.folder("keys"), "later-made-up-7Hq2xVb7LmR4tZ9w"
    for name, secret in ("users/ada", ADA), ("team", TEAM), ("later/ada", later):
        lab.write(keys / name, secret)

    def policy(*paths):
        return {"session": {"user": "*"}, "services": {
            **files(*(keys / path for path in paths))["services"],
            "open": {"hosts": "http://www.example.test", "allow": "all"}}}

    gateway = serve(lab, policy("users/{session:user}"))
    ada = Session(gateway, user="ada")
    uploads = {text: gateway.open() for text in (ADA, TEAM, later, "harmless")}
    for upload in uploads.values():
        upload.host = "www.example.test"
        upload.send(upload.head("PUT", "http://www.example.test/", {
            **basic(ada.token), "Transfer-Encoding": "chunked"}) + http1.chunk(b"." * 1000))
    eventually(lambda: len(lab.origin.requests) == len(uploads))

    (keys / "users/ada").unlink()  # so only the former policy has read it
    gateway.change(gateway.policies[0], json.dumps(
        policy("users/{session:user}", "team", "later/{session:user}"), default=str))
    eventually(lambda: gateway.records("secret"))
    assert ada.send("http://www.example.test/").status == 200
    assert [upload.exchange(http1.chunk(text.encode()) + http1.chunk(b"")).status
            for text, upload in uploads.items()] == [403, 403, 403, 200]
    assert not any(b"made-up" in each.body for each in lab.origin.requests)
    assert ada.send("/").failed == UNAVAILABLE
    gateway.stop()


def test_each_session_signs_with_its_own_aws_keys(lab):
    tenants = Tenants(lab)
    keys = {"ada": {"AccessKeyId": "AKIAOFADA", "SecretAccessKey": ADA, "SessionToken": TEAM},
            "bob": {"AccessKeyId": "AKIAOFBOB", "SecretAccessKey": BOB},
            "old": {"AccessKeyId": "AKIAOFOLD", "SecretAccessKey": BOB, "Expiration": 1},
            "odd": ADA}
    tenants.add("a", json.dumps({"session": {"user": "*"}, "services": api(credential={
        "type": "aws", "plaintext": True, "from": {"file": "users/{session:user}"}})}),
        **{f"users/{user}": json.dumps(each) for user, each in keys.items()})
    gateway = tenants.serve()
    sessions = {user: Session(gateway, "a", user=user) for user in keys}
    key_id = re.search(r"KEY_ID=(\w+)", sessions["ada"].page("/env"))[1]
    lab.origin.reply("/", TEAM.encode())

    def call(user, body=b"Action=List"):
        return sessions[user].send("/", "POST", body,
                                   aws.signed(key_id, "POST", f"http://{API}/", body=body))

    for user, said in ("old", "has expired"), ("odd", "is not the JSON"):
        assert (response := call(user)).failed == UNAVAILABLE and said in response.text
        assert ADA not in response.text
    assert call("ada", ADA.encode()).denied == (403, "secret_detected")
    assert not lab.origin.requests
    assert call("ada").text == "*" * len(TEAM)
    assert aws.verify(lab.origin.last, ADA) == ("AKIAOFADA", TEAM)
    assert call("bob").status == 200 and aws.verify(lab.origin.last, BOB) == ("AKIAOFBOB", None)
    gateway.stop()


def test_change_that_inotify_does_not_report_is_noticed(lab):
    """A write through a link in another folder is such a change."""
    users = lab.folder("users")
    os.link(lab.write(users / "ada", "first"), lab.work / "link")
    gateway = serve(lab, {"session": {"user": "*"}, "services": api(
        credential=injected(users / "{session:user}"))}, wrapper=lab.clock.wrapper)
    ada = Session(gateway, user="ada")
    for seconds in 0, 1, bounds.SESSION_FILE_FRESH_MS // 1000 - 1:
        lab.clock.advance(seconds)
        assert ada.send("/").status == 200
        (lab.work / "link").write_text("second")
    assert [each.headers["x-key"] for each in lab.origin.requests] == ["first", "first", "second"]


def test_more_sessions_at_once_than_the_supervisor_is_asked_about(lab):
    users, count = lab.folder("users"), bounds.SESSION_READS_MAX + 16
    gateway = serve(lab, {"session": {"user": "*"}, "services": api(
        "GET /{session:user}", credential=injected(users / "{session:user}"))})
    clients = [gateway.open() for _ in range(count)]
    for number in range(count):
        lab.write(users / str(number), f"key-of-{number}")
    signer, worker = Signer(lab), worker_of(gateway.process.pid)
    pause(worker)
    for number, client in enumerate(clients):
        client.host = API
        token = signer.token("default", f"c{number}", user=number)
        client.send(client.head("GET", f"http://{API}/{number}", basic(token)))
    os.kill(worker, signal.SIGCONT)
    assert [client.response().status for client in clients] == [200] * count
    assert all(each.headers["x-key"] == f"key-of-{each.path[1:]}" for each in lab.origin.requests)


def test_minted_token_is_for_the_sessions_repository(lab):
    github = GitHub(lab)
    gateway = serve(lab, {"session": {"repo": "acme/*"}, "services": api(credential={
        **injected(lab.write(lab.home / "key", github.key_file())), "type": "github_app",
        "app_id": 12, "installation": 34, "repositories": "{session:repo}", "permissions": "all"})},
        wrapper=lab.clock.wrapper)
    for repo in "acme/web", "acme/api", "acme/web":
        assert Session(gateway, repo=repo).send("/").status == 200
    assert [each["repositories"] for each in github.heard] == [["web"], ["api"]]
    assert [each.headers["x-key"] for each in lab.origin.requests if each.path == "/"] == [
        github.issued[number] for number in (0, 1, 0)]

    # The tokens last an hour, but an idle session's is forgotten sooner.
    lab.clock.advance(bounds.SESSION_IDLE_MS // 1000 - 1)
    assert Session(gateway, repo="acme/web").send("/").status == 200
    lab.clock.advance(bounds.SESSION_SWEEP_MS // 1000 + 1)
    for repo in "acme/web", "acme/api":
        assert Session(gateway, repo=repo).send("/").status == 200
    assert [each["repositories"] for each in github.heard] == [["web"], ["api"], ["api"]]


def test_yes_for_the_run_covers_one_session(lab):
    gateway = serve(lab, {"session": {"user": "*"}, "services": api([], ask="/{session:user}/*")})
    ada, bob = Session(gateway, user="ada"), Session(gateway, user="bob")

    def answer(word):
        approve = "approve", "--state", gateway.state
        [question] = eventually(lambda: json.loads(lab.keymoat(*approve, "--json").out))
        assert lab.keymoat(*approve, f"--{word}", question["id"]).status == 0

    with ThreadPoolExecutor() as pool:
        held = pool.submit(ada.send, "/ada/1")
        answer("run")
        assert held.result().status == ada.send("/ada/2").status == 200
        assert ada.send("/bob/1").denied == (403, "request_not_allowed")
        held = pool.submit(bob.send, "/bob/1")
        answer("no")
        assert held.result().denied == (403, "approval_refused")


def test_commands_take_values_and_refuse_to_serve_without_a_token(lab):
    policy = lab.write(lab.home / "p.yaml", f"""
        session: {{user: "*"}}
        env: {{set: {{WHO: "{{session:user}}"}}}}
        services: {{api: {{hosts: "http://{API}", allow: "GET /{{session:user}}/**"}}}}
        tests: {{session: {{user: ada}}, allow: "http://{API}/ada/x", deny: "http://{API}/bob"}}""")
    url = f"http://{API}/bob/x"
    for words, status, said in [
            (["check"], 0, "2 of 2 tests"), (["check", "--set", "user=bob"], 1, "0 of 2 tests"),
            (["check", "--set", "user=a/b"], 2, "'user' must match *"),
            (["explain", "--set", "user=bob", url], 0, "GET /{session:user}/**"),
            (["explain", "--set", "user=ada", url], 1, "request_not_allowed"),
            (["explain", url], 2, "give it with --set"),
            (["env", "--set", "user=ada"], 0, "WHO=ada\n"), (["env"], 2, "give it with --set"),
            (["run", "--", "true"], 125, "serve --tokens"),
            (["serve", "--listen", "127.0.0.1:3128"], 2, "only a token can set {session:user}")]:
        result = lab.keymoat(words[0], "-p", policy, *words[1:])
        assert result.status == status and said in result.out + result.err, (words, result.err)

    gateway = Gateway(lab, [policy.read_text()], "127.0.0.1", ["--tokens"])
    assert Session(gateway, user="bob").send(url).status == 200
    gateway.stop()
    replay = "audit", "replay", gateway.log, "-p", policy, "--json"
    assert json.loads(lab.keymoat(*replay).out)["changed"] == 0
    assert json.loads(lab.keymoat(*replay, "--set", "user=ada").out)["changed"] == 1


def files(*paths, **credential):
    return {"services": api(credential=[{**injected(path, f"X-{number}"), **credential}
                                        for number, path in enumerate(paths)])}


def with_keys(count):
    return {"session": {f"k{number}": "*" for number in range(count)}}


def with_files(count):
    return {"services": {f"s{number}": {
        "hosts": f"s{number}.test", "allow": "all",
        "credential": injected(f"{number}/{{session:a}}")} for number in range(count)}}


APP = {"type": "github_app", "app_id": 1, "installation": 2, "permissions": "all"}
MISPLACED, RIVAL = "{session:KEY} cannot stand here", "which is another secret"
CASES = [
    ({"services": api("/{session:typo}")}, "{session:typo} is not declared"),
    ({"services": api("/{session: a}")}, "write {session:KEY}, with no space"),
    ({"services": api("/{session:a}/%7Bsession:b}")}, "cannot also spell that"),
    ({"services": {"s": {"hosts": "{session:a}.test", "allow": "all"}}}, MISPLACED),
    ({"services": api(graphql={"queries": "{session:a}"})}, MISPLACED),
    ({"secrets": {"A": {"command": ["cat", "{session:a}"]}}}, MISPLACED),
    ({"secrets": {"A": {"dotenv": "{session:a}"}}}, MISPLACED),
    ({"env": {"set": {"{session:a}": "x"}}}, MISPLACED),
    ({"include": "./{session:a}.yaml"}, MISPLACED),
    ({"include": "npm=https://a.test/{session:a}"}, MISPLACED),
    ({"include": ["gitlab={session:any}", "github-write={session:a}/*"]}, ""),
    ({"session": {"A": "*"}}, "a key of 'session' takes"),
    ({"session": {"a": None}}, "say what 'a' must match"),
    (files("keys/{session:a}", "keys/team"), RIVAL),
    (files("keys/{session:a}", "link/team"), RIVAL),
    (files("{session:any}", "keys/../keys/team"), RIVAL),
    (files("keys/{session:a}", "keys/{session:b}.old"), RIVAL),
    (files("keys/u-{session:a}", "keys/team", "keys/r-{session:b}", "keys/{session:repo}"), ""),
    (files("keys/{session:a}-{session:b}"), "into the same file"),
    (files("keys/{session:a}/../team"), "may have no '.', '..'"),
    (files("{session:a}", **{"from": [{"file": "{session:a}"}, {"env": "A"}]}), "only source"),
    (files("{session:a}", type="google"), "of type token, aws or postgres"),
    (files("key", **APP, repositories="{session:any}"), "an installation has one owner"),
    (with_keys(bounds.SESSION_KEYS_MAX), ""),
    (with_keys(bounds.SESSION_KEYS_MAX + 1), "can declare up to"),
    (with_files(bounds.SESSION_CREDENTIALS_MAX), ""),
    (with_files(bounds.SESSION_CREDENTIALS_MAX + 1), "can depend on the session"),
]


def test_mistakes_do_not_load(lab):
    (lab.work / "link").symlink_to(lab.folder("work/keys"))
    for policy, said in CASES:
        text = json.dumps({"session": {"a": "*", "b": "*", "any": "**", "repo": "acme/*"}} | policy)
        result = lab.keymoat("check", "-p", lab.write(lab.work / "p.json", text))
        assert result.status == (2 if said else 0) and said in result.err, (policy, result.err)
    assert MISPLACED in lab.keymoat("check", "-p", "gitlab", "--push", "{session:a}").err
