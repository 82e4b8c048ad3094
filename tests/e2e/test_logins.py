"""The user logs in inside the sandbox, and the tokens stay outside."""
import gzip
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from lab import http2, namespaces
from lab.issuers import OAuth, made_up_jwt

API, TOKEN_URL = "https://api.example.test/", "https://auth.example.test/token"
UNAVAILABLE, FOREIGN = (502, "secret_unavailable"), (403, "foreign_credential")
JSON, FORM = ({"Content-Type": f"application/{kind}"} for kind in ("json", "x-www-form-urlencoded"))
CODE = {"grant_type": "authorization_code", "code": "the-code", "client_id": "cli"}
POLICY = f"""
services:
  api:
    hosts: [api.example.test]
    allow: all
    credential:
      - {{env: KEY, optional: true}}
      - {{env: LOGIN, type: login, token_url: "{TOKEN_URL}", optional: true}}
  auth: {{hosts: [auth.example.test], allow: all}}
  cdn: {{hosts: [cdn.example.test], allow: all}}
"""


@pytest.fixture
def issuer(lab):
    return OAuth(lab)


def start(lab, **options):
    return lab.start(policy=POLICY, wrapper=lab.clock.wrapper, **options)


def post(box, fields, kind=JSON, url=TOKEN_URL):
    body = json.dumps(fields) if kind is JSON else urlencode(fields)
    response = box.request("POST", url, kind, body.encode())
    assert "MadeUp" not in response.text + repr(response)
    return response


def log_in(box, **options):
    response = post(box, CODE, **options)
    assert response.status == 200, response.text
    return json.loads(response.text)


def refresh(box, tokens):
    return post(box, {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]})


def call(box, tokens, url=API):
    return box.get(url, {"Authorization": f"Bearer {tokens['access_token']}"})


def token_sent(lab, box, tokens):
    response = call(box, tokens)
    assert response.status == 200, response.text
    return lab.origin.last.headers["authorization"].removeprefix("Bearer ")


def log_out(lab, *options):
    return lab.keymoat("logout", "-p", lab.write(lab.root / "login.yaml", POLICY), *options)


@pytest.mark.parametrize("kind", [JSON, FORM], ids=["json", "form"])
def test_login_gives_placeholders_and_is_refreshed_as_it_was_made(lab, issuer, kind):
    issuer.secret, box = "public +secret", start(lab)
    tokens = json.loads(post(box, {**CODE, "client_secret": issuer.secret}, kind).text)
    assert tokens == {"access_token": box.env["LOGIN"], "token_type": "Bearer", "expires_in": 3600,
                      "refresh_token": f"rt_{box.env['LOGIN']}-refresh"}
    assert token_sent(lab, box, tokens) == issuer.issued[0]
    lab.clock.advance(3600)
    assert token_sent(lab, box, tokens) == issuer.issued[1]
    assert lab.origin.requests[-2].headers["content-type"] == kind["Content-Type"]
    assert "code" not in issuer.heard[1]

    assert box.sh(f"grep -rs MadeUp ~ /tmp . {lab.state}").out == ""
    run = box.stop()
    assert "logged_in" in [record["event"] for record in run.records("secret")]
    assert "MadeUp" not in run.log.read_text() + run.err
    assert [file.stat().st_mode & 0o777 for file in lab.state.glob("**/tokens/*.json")] == [0o600]


@pytest.mark.parametrize("prefix, kept", [
    ("sk-ant-oat01-", "sk-ant-oat01-"), ("ya29.", "ya29."), ("1//", "1//"), ("0123abcd-", ""),
    ("a-b-c-d-", "a-b-c-")])
def test_placeholder_keeps_the_tokens_prefix(lab, issuer, prefix, kept):
    issuer.more["access_token"], box = f"{prefix}MadeUp-access-token", start(lab)
    tokens = log_in(box)
    assert tokens["access_token"] == kept + box.env["LOGIN"]
    assert token_sent(lab, box, tokens) == issuer.more["access_token"]


def test_scan_tells_the_placeholder_from_a_token_of_its_shape(lab, issuer):
    issuer.more["access_token"] = "sk-ant-oat01-MadeUp" + "aB3x" * 20
    box = lab.start(policy=POLICY.replace("    allow: all\n", "    allow: all\n    scan: block\n"))
    assert box.request("POST", API, body=log_in(box)["access_token"].encode()).status == 200
    response = box.request("POST", API, body=issuer.more["access_token"].encode())
    assert response.denied == (403, "secret_detected") and lab.origin.targets == ["/token", "/"]


def test_jwt_keeps_its_claims_and_loses_its_signature(lab, issuer):
    claims = {"exp": lab.clock.now + 900, "plan": "pro?>"}
    real = made_up_jwt("MadeUpSignature-0123", **claims)
    issuer.more, box = {"access_token": real, "id_token": real}, start(lab)
    tokens = log_in(box)
    assert tokens["access_token"] == made_up_jwt(box.env["LOGIN"], **claims)
    assert tokens["id_token"] == made_up_jwt(box.env["LOGIN"] + "-idtoken", **claims)
    assert tokens["expires_in"] == 900 and token_sent(lab, box, tokens) == real


def test_further_tokens_and_copies_are_left_out(lab, issuer):
    issuer.more = {"access_token": "MadeUp-1", "url": "/?t=MadeUp-1", "api_key": "MadeUp-2",
                   "user": {"name": "x", "accessToken": "MadeUp-3", "all": ["MadeUp-1", 1]}}
    tokens = log_in(start(lab))
    assert tokens["user"] == {"name": "x", "all": [1]} and "url" not in tokens


@pytest.mark.parametrize("status, body, headers", [
    (200, b"access_token=MadeUp", FORM), (200, b'{"access_token": "MadeUp"', JSON),
    (200, b'{"data": {"access_token": "MadeUp"}}', JSON),
    (200, b'{"access_token": ["MadeUp"]}', {}),
    (200, gzip.compress(b'{"access_token": "MadeUp"}'), {"Content-Encoding": "gzip"}),
    (302, b"", {"Location": "/#access_token=MadeUp"}), (500, b"MadeUp", {})], ids=range(7))
def test_answer_that_is_not_understood_never_passes(lab, status, body, headers):
    lab.origin.reply("/token", body, status, headers)
    response = post(start(lab), CODE)
    assert response.failed == UNAVAILABLE and f"answered {status}" in response.text
    assert not list(lab.state.glob("**/tokens/*.json"))


def test_device_flow_hears_that_it_must_wait(lab):
    lab.origin.reply("/token", b'{"error": "authorization_pending", "more": "MadeUp"}', 400)
    response = post(start(lab), {"grant_type": "urn:ietf:params:oauth:grant-type:device_code"})
    assert (response.status, response.text) == (400, '{"error":"authorization_pending"}')


def test_workload_hears_of_no_login_that_was_not_stored(lab, issuer):
    box = start(lab)
    issuer.before_answering = lambda: next(lab.state.glob("**/tokens")).chmod(0o500)
    response = post(box, CODE)
    next(lab.state.glob("**/tokens")).chmod(0o700)
    assert response.failed == UNAVAILABLE and "cannot create" in response.text


@pytest.mark.parametrize("path", ["/TOKEN", "/token/", "//token", "/%74oken", "/token;a?b"])
def test_other_spellings_of_the_endpoint_are_no_way_round(lab, issuer, path):
    log_in(start(lab), url="https://auth.example.test" + path)
    assert lab.origin.targets == ["/token"]


def test_real_client_logs_in_over_http2_and_with_expect(lab, issuer):
    http2.offer(lab.origin)
    run = lab.run(f"""for how in --http2 '--http1.1 -HExpect:100-continue --expect100-timeout 99'
                      do curl -fsS $how -d '{urlencode(CODE)}' {TOKEN_URL}; done""", policy=POLICY)
    assert run.out.count('"access_token":"placeholder-') == 2, run.err


def test_workloads_refresh_is_answered_here(lab, issuer):
    box = start(lab)
    tokens = log_in(box)
    lab.clock.advance(600)
    assert json.loads(refresh(box, tokens).text) == {**tokens, "expires_in": 3000}
    assert len(issuer.heard) == 1
    lab.clock.advance(3000)
    assert json.loads(refresh(box, tokens).text) == tokens
    assert token_sent(lab, box, tokens) == issuer.issued[1]


def test_login_outlives_the_run_and_runs_share_each_refresh(lab, issuer):
    first = start(lab)
    tokens = log_in(first)
    first.stop()
    boxes = [start(lab), start(lab)]
    lab.clock.advance(3600)
    with ThreadPoolExecutor() as pool:
        assert [each.status for each in pool.map(call, boxes, [tokens] * 2)] == [200, 200]
    assert len(issuer.heard) == 2 and token_sent(lab, boxes[0], tokens) == issuer.issued[1]


def test_strangers_tokens_go_nowhere(lab, issuer):
    box = start(lab)
    tokens = log_in(box)
    for grant in "refresh_token", "authorization_code":
        assert post(box, {"grant_type": grant, "refresh_token": "theirs"}).denied == FOREIGN
    assert "unsupported_grant_type" in post(box, {"grant_type": "password"}).text
    for token in "theirs", tokens["refresh_token"], f"theirs {tokens['access_token']}":
        assert call(box, {"access_token": token}).denied == FOREIGN
    assert call(box, tokens, "https://cdn.example.test/").denied == (403, "misplaced_credential")
    assert lab.origin.connections == 1


@pytest.mark.parametrize("kind, body", [
    (FORM, "grant_type=authorization_code&grant_type=password"), (FORM, "grant_type=%zz"),
    (FORM, "grant_type=authorization_code&Refresh_Token=theirs"), (FORM, ""), (JSON, "[1]"),
    (JSON, '{"grant_type": "authorization_code", "a": {"b": 1}}'),
    (JSON, '{"grant_type": "authorization_code"} {}'), (FORM, "a=" + "x" * 20000)], ids=range(8))
def test_request_that_is_not_understood_is_not_sent(lab, kind, body):
    response = start(lab).request("POST", TOKEN_URL, kind, body.encode())
    assert response.denied == (400, "bad_request")
    assert lab.origin.connections == 0


def test_login_that_stands_is_not_replaced_until_logout(lab, issuer):
    box = start(lab)
    tokens = log_in(box)
    assert log_in(box) == tokens and len(issuer.heard) == 1
    assert token_sent(lab, box, tokens) == issuer.issued[0]

    assert [log_out(lab).out for _ in range(2)] == [f"LOGIN: forgotten for {lab.work}\n",
                                                    "LOGIN: nobody was logged in\n"]
    assert not list(lab.state.glob("**/tokens/*.json"))
    lab.clock.advance(300)
    response = call(box, tokens)
    assert response.failed == UNAVAILABLE and "nobody is logged in" in response.text
    assert refresh(box, tokens).text == '{"error":"invalid_grant"}'

    issuer.codes.add("the-code")
    assert token_sent(lab, box, log_in(box)) == issuer.issued[1]
    assert "the earlier login is kept" in box.stop().err


def test_revoked_login_makes_room_for_the_next(lab, issuer):
    box = start(lab)
    tokens = log_in(box)
    token_sent(lab, box, tokens)
    issuer.refresh_tokens, issuer.codes = set(), {"the-code"}
    lab.origin.reply("/revoked", status=401)
    lab.clock.advance(60)
    assert call(box, tokens, API + "revoked").status == 401
    assert "(invalid_grant); log in again" in call(box, tokens).text
    assert token_sent(lab, box, log_in(box)) == issuer.issued[1]


def test_login_survives_an_issuer_that_is_down(lab, issuer):
    box = start(lab)
    tokens = log_in(box)
    lab.origin.reply("/token", status=503)
    lab.clock.advance(3600)
    assert refresh(box, tokens).failed == UNAVAILABLE
    lab.origin.on("/token")(issuer.serve)
    assert token_sent(lab, box, tokens) == issuer.issued[1]


def test_login_stands_aside_for_a_key(lab, issuer):
    box = start(lab, env={"KEY": lab.secret})
    assert post(box, CODE).denied == FOREIGN and lab.origin.connections == 0
    assert "LOGIN" not in box.env
    assert token_sent(lab, box, {"access_token": box.env["KEY"]}) == lab.secret


def test_gateway_refuses_a_login(lab):
    result = lab.keymoat("serve", "--listen", "127.0.0.1:3128", "-p", "claude-code")
    assert result.status == 2 and "would share the login CLAUDE_LOGIN" in result.err


def test_logout_needs_a_policy_with_a_login(lab):
    result = lab.keymoat("logout")
    assert result.status == 2 and "logout -p claude-code" in result.err


# Whom a login serves

LOG_IN = f"curl -fsS -d '{urlencode(CODE)}' {TOKEN_URL}"
AGENT = POLICY + f"""
agent:
  name: acme
  login: [sh, -c, "mkdir ~/.acme; {LOG_IN} > ~/.acme/login; touch ~/other"]
  login_files: [.acme/login, .acme/absent]
"""


def keymoat_login(lab, issuer, *arguments, policy=AGENT, **options):
    issuer.codes.add("the-code")
    policy += f"upstream: {{allow_addresses: {json.dumps(namespaces.NETWORKS)}}}\n"
    return lab.keymoat("login", "-p", lab.write(lab.root / "agent.yaml", policy), *arguments,
                       **options)


def log_in_inside(lab, issuer, folder):
    issuer.codes.add("the-code")
    assert lab.run(LOG_IN, policy=AGENT, cwd=folder).status == 0


def token_of(lab, folder):
    """What a run in that folder sends, if anything."""
    run = lab.run(f'curl -fsS -H "Authorization: Bearer $LOGIN" {API}', policy=AGENT, cwd=folder)
    return None if run.status else lab.origin.last.headers["authorization"].split()[1]


def test_login_names_no_step_that_needs_a_live_run(lab, issuer):
    link = "https://auth.example.test/?redirect_uri=http://localhost:43129"
    command = ["--", "sh", "-c", f"${{BROWSER:-true}} '{link}'"]
    assert link not in keymoat_login(lab, issuer, *command).err
    said = keymoat_login(lab, issuer, *command, policy=AGENT + "  login_port: 43129\n").err
    assert link in said and "keymoat publish" not in said


def test_login_made_in_a_run_serves_that_project_alone(lab, issuer):
    other = lab.folder("other")
    log_in_inside(lab, issuer, lab.work)
    assert token_of(lab, other) is None and lab.origin.targets == ["/token"]
    log_in_inside(lab, issuer, other)
    assert [token_of(lab, lab.work), token_of(lab, other)] == issuer.issued
    assert token_of(lab, other.rename(lab.root / "renamed")) == issuer.issued[1]
    assert token_of(lab, lab.folder("other")) is None


def test_keymoat_login_serves_every_project_and_gives_each_home_its_files(lab, issuer):
    result = keymoat_login(lab, issuer, cwd=lab.home, env={"TMPDIR": str(lab.folder("tmp"))})
    assert result.status == 0 and "serves every project" in result.err
    assert not [*lab.state.glob("projects/*"), *lab.root.glob("tmp/*")]
    for folder in lab.work, lab.folder("other"):
        box = lab.start(policy=AGENT, cwd=folder)
        assert box.sh("ls -A ~/.acme; ls ~/other; grep -r MadeUp ~").out == "login\n"
        assert token_sent(lab, box, json.loads(box.sh("cat ~/.acme/login").out)) == issuer.issued[0]
    assert lab.run("ls ~/.acme", policy=AGENT, env={"KEY": "k"}, cwd=lab.folder("keyed")).status


def test_agents_own_change_to_those_files_lasts_until_the_next_login(lab, issuer):
    keymoat_login(lab, issuer)
    lab.run("echo changed > ~/.acme/login", policy=AGENT)
    assert lab.run("cat ~/.acme/login", policy=AGENT).out == "changed\n"
    assert lab.run("grep -c access_token ~/.acme/login", policy=AGENT,
                   cwd=lab.folder("other")).out == "1\n"
    keymoat_login(lab, issuer)
    out = lab.run("cat ~/.acme/login ~/.acme/login.old", policy=AGENT).out
    assert "access_token" in out and out.endswith("changed\n")


def test_keymoat_login_sees_no_project(lab, issuer):
    lab.write(".git/HEAD", "")
    lab.write("file", "decoy")
    lab.run("echo decoy > ~/file", policy=AGENT)
    script = f"ls -A; cat {lab.work}/file ~/file; {LOG_IN} > /dev/null"
    result = keymoat_login(lab, issuer, "--", "sh", "-c", script, env={"TMPDIR": str(lab.work)},
                           policy=AGENT + 'fs: {allow: ["${CWD}"]}\n')
    assert (result.status, result.out) == (0, "")
    assert lab.run("cat ~/file", policy=AGENT).out == "decoy\n"


def test_keymoat_login_replaces_every_earlier_login(lab, issuer):
    log_in_inside(lab, issuer, lab.work)
    assert f"replaces the login of {lab.work}" in keymoat_login(lab, issuer).err
    assert token_of(lab, lab.work) == issuer.issued[1]
    assert "KEY is set" in keymoat_login(lab, issuer, env={"KEY": lab.secret}).err
    assert token_of(lab, lab.work) == issuer.issued[2]
    assert len(list(lab.state.glob("**/tokens/*.json"))) == 1


def test_shared_login_outlives_a_workloads_attempt_and_a_failed_one(lab, issuer):
    keymoat_login(lab, issuer)
    log_in_inside(lab, issuer, lab.work)
    result = keymoat_login(lab, issuer, "--", "true")
    assert result.status == 1 and "no login was made" in result.err
    assert len(issuer.heard) == 1 and token_of(lab, lab.work) == issuer.issued[0]


def test_login_after_the_shared_one_is_revoked_is_the_projects_own(lab, issuer):
    keymoat_login(lab, issuer)
    [file] = lab.state.glob("tokens/*.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"renew_at": 1, "expires_at": 1}))
    issuer.refresh_tokens = set()
    log_in_inside(lab, issuer, lab.work)
    assert [token_of(lab, lab.work), token_of(lab, lab.folder("other"))] == [issuer.issued[1], None]


def test_login_that_the_released_version_stored_stays_shared(lab, issuer):
    name = f"LOGIN-{hashlib.sha256(TOKEN_URL.encode()).hexdigest()[:32]}.json"
    issuer.refresh_tokens = {"MadeUp-refresh"}
    lab.write(lab.state / "tokens" / name, json.dumps({
        "client": {"is_json": False, "user-agent": "curl", "fields": {"client_id": "cli"}},
        "tokens": {"access_token": "MadeUp-old", "token_type": "Bearer", "expires_in": 3600,
                   "refresh_token": "MadeUp-refresh"}, "renew_at": 1, "expires_at": 1}), 0o600)
    assert [token_of(lab, lab.work), token_of(lab, lab.folder("other"))] == issuer.issued * 2
    assert log_out(lab).out == "LOGIN: forgotten\n" and token_of(lab, lab.work) is None


def test_logout_forgets_every_projects_login_or_only_this_ones(lab, issuer):
    folders = [lab.work, lab.folder("a"), lab.folder("b")]
    for folder in folders:
        log_in_inside(lab, issuer, folder)
    assert log_out(lab, "--here").out == "LOGIN: forgotten for this project\n"
    assert [token_of(lab, folder) for folder in folders] == [None, *issuer.issued[1:]]
    assert sorted(log_out(lab).out.splitlines()) == [f"LOGIN: forgotten for {folder}"
                                                     for folder in folders[1:]]
    keymoat_login(lab, issuer)
    assert "leave out --here" in log_out(lab, "--here").err and token_of(lab, lab.work)
    log_out(lab)
    assert {path.suffix for path in lab.state.glob("**/tokens/*")} == {".lock"}


def test_login_made_through_serve_serves_no_project(lab, issuer, make_pod):
    pod = make_pod(POLICY)
    pod.start()
    assert token_sent(lab, pod.box, log_in(pod.box)) == issuer.issued[0]
    assert [path.parts[-3] for path in lab.root.glob("**/tokens/*.json")] == ["serve"]


@pytest.mark.parametrize("arguments, message", [
    ([], "name a policy that has a login"), (["-p", "codex", "-p", "gemini-cli"], "one agent at"),
    (["-p", "login.yaml"], "name the command after")])
def test_keymoat_login_says_what_it_lacks(lab, arguments, message):
    lab.write("login.yaml", POLICY)
    result = lab.keymoat("login", *arguments)
    assert result.status == 125 and message in result.err


@pytest.mark.parametrize("preset, variable", [
    ("claude-code", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")])
def test_agent_that_fails_with_no_key_or_login_is_told_the_step(lab, preset, variable):
    def said(command, **env):
        return lab.run(command, policy=f"include: {preset}", env=env).err

    assert f"run: keymoat login -p {preset}\n" in said("false")
    assert "login" not in said("true") + said("false", **{variable: lab.secret})
