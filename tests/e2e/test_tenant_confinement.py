"""A tenant of --policy-dir reaches no secret, file or address of another's or of the operator's."""
import json
import os
import re
from pathlib import Path

from lab import aws, bounds
from lab.gateway import identity_of
from lab.issuers import Google
from lab.process import eventually
from lab.redis import Redis
from lab.tenants import API, Tenants, policy

SOURCE = Path(__file__).parents[2]
EVIL = "evil.example.test"


def service(**keys):
    return {"services": {"mine": {"hosts": EVIL, "allow": "all", **keys}}}


def credential(**keys):
    return service(credential={"env": "KEY", **keys})


def verdicts(tenants, files, *arguments):
    """What `check` says of each tenant: its error, or None."""
    for name, content in files.items():
        tenants.add(name, content if isinstance(content, str) else json.dumps(content))
    lines = map(json.loads, tenants.check("--json", *arguments).out.splitlines())
    return {line["name"]: line.get("error") for line in lines}


def assert_verdicts(tenants, cases, *arguments):
    """Each case is a tenant's file, and a part of its error or None."""
    found = verdicts(tenants, {f"t{n}": file for n, (file, _) in enumerate(cases)}, *arguments)
    for n, (file, problem) in enumerate(cases):
        error = found[f"t{n}"]
        assert problem in (error or "") if problem else not error, (file, error)


# What a tenant may say

def typed(kind):
    return lambda keys: credential(**keys | {"type": kind})


# Each mapping that a tenant can reach: how to write it, and the keys that are the operator's.
MAPPINGS = [
    (lambda keys: keys,
     "upstream dns_pool agent user_files fs limits publish ssh audit sandbox admit"),
    (lambda keys: {"tests": keys}, ""),
    (lambda keys: {"env": keys}, "mode allow"),
    (lambda keys: {"home": keys}, ""),
    (lambda keys: service(**keys), "ca_files allow_addresses connect_to client_cert client_key"),
    *((lambda keys, name=name: service(**{name: keys}), "") for name in (
        "budget", "foreign_credentials", "credential_places", "forge", "git", "graphql", "mcp",
        "json")),
    (lambda keys: service(mcp={"tools": [keys]}), ""),
    (lambda keys: credential(**keys), ""),
    (lambda keys: credential(inject=keys), ""),
    (lambda keys: credential(**{"from": keys}), "env command fallback timeout"),
    (lambda keys: {"secrets": {"KEY": keys}}, "env command fallback timeout"),
    (lambda keys: credential(type="oauth2", token_url="https://a.test/", client_id="a",
                             grant="refresh_token", client_secret=keys),
     "env command fallback timeout"),
    (typed("oauth2"), ""), (typed("google"), ""), (typed("github_app"), ""),
    (typed("login"), "token_url"),
]


def test_every_key_is_the_tenants_or_the_operators(lab):
    """A key that is added is refused until it has KEY_TENANT, or else is named above."""
    tenants = Tenants(lab)
    errors = verdicts(tenants, {f"t{n}": write({"zzzzzzzz": "x"})
                                for n, (write, _) in enumerate(MAPPINGS)})
    keys = [errors[f"t{n}"].split("which takes: ")[1].split(", ") for n in range(len(MAPPINGS))]
    errors = verdicts(tenants, {f"t{n}.{key}": write({key: "1"})
                                for n, (write, _) in enumerate(MAPPINGS) for key in keys[n]})
    for n, (_, operators) in enumerate(MAPPINGS):
        assert {key for key in keys[n] if f"a tenant cannot say '{key}'" in
                (errors[f"t{n}.{key}"] or "")} == set(operators.split())

    # No table that lets a tenant say anything has been left out.
    code = "".join(path.read_text() for path in SOURCE.glob("proxy/config/*.c"))
    for table in re.findall(r"struct key \w+\[\] = \{(.*?)\{0\}", code, re.S):
        names = set(re.findall(r'\{"(\w+)",', table))
        assert "KEY_TENANT" not in table or any(names <= set(each) for each in keys), names


def test_files_and_addresses_that_are_not_the_tenants(lab):
    tenants = Tenants(lab)
    other = lab.write(tenants.secrets / "other/KEY", "made-up-key: of-other")
    outside = [str(other), "../other/KEY", "a/../../other/KEY", "~/.netrc", "${CWD}/.env",
               f"{tenants.secrets}/t0/../other/KEY", f"{tenants.secrets}/t6x/KEY", ".."]
    assert_verdicts(tenants, [
        *((credential(**{"from": {"file": path}}), "a tenant's secrets are") for path in outside),
        (credential(**{"from": {"file": f"{tenants.secrets}/t8/KEY"}}), None),
        (credential(**{"from": {"file": "keys/a..b"}}), None),
        (credential(**{"from": {"dotenv": str(other)}}), "a tenant's secrets are"),
        ({"secrets": {"KEY": {"file": str(other)}}}, "a tenant's secrets are"),
        ({"include": str(other)}, "only presets"), ({"include": "t0.yaml"}, "only presets"),
        (service(hosts="http://localhost:8080"), "localhost would be the gateway"),
        ({"allow": "tcp://127.0.0.1:22"}, "localhost would be the gateway"),
    ])


def test_size_of_a_tenant(lab):
    def services(count):
        return {"services": {f"s{n}": {"hosts": f"s{n}.test", "allow": []} for n in range(count)}}

    def keys(count):
        return {"services": {name: {**body, "credential": {"env": name}}
                             for name, body in services(count)["services"].items()}}

    def values(count):
        return {"home": {"path": "a", "lines": [""] * (count - 7)}}

    def rules(count, width=1):
        return service(json=[{"request": "POST /", "field": "a", "deny": "*" + "a" * (width - 1)}]
                       * count)

    aliases = f"home: {{path: a, lines: [&a {'x' * (bounds.TENANT_BYTES_MAX // 2)}, *a]}}"
    assert_verdicts(Tenants(lab), [
        (services(bounds.TENANT_SERVICES_MAX), None),
        (services(bounds.TENANT_SERVICES_MAX + 1), "a tenant can have up to"),
        (keys(bounds.TENANT_CREDENTIALS_MAX), None),
        (keys(bounds.TENANT_CREDENTIALS_MAX + 1), "a tenant can have up to"),
        (values(bounds.TENANT_VALUES_MAX), None),
        (values(bounds.TENANT_VALUES_MAX + 1), "a tenant's file can have up to"),
        (aliases, "a tenant's file can have up to"),
        (rules(bounds.TENANT_CONTENT_RULES_MAX), None),
        (rules(bounds.TENANT_CONTENT_RULES_MAX + 1), "content rules"),
        (rules(2, bounds.TENANT_CONTENT_WIDTH_MAX // 2), None),
        (rules(2, bounds.TENANT_CONTENT_WIDTH_MAX // 2 + 1), "content rules")])


def test_path_that_would_take_long_to_judge_is_refused(lab):
    tenants, width = Tenants(lab), 8000
    tenants.add("a", json.dumps(service(deny="/" + "*a" * (width // 2 - 1) + "*b")))
    longest = bounds.TENANT_PATH_STEPS_MAX // width
    for start, length, reason in (("/", longest, None), ("/", longest + 1, "too_large"),
                                  ("/;", longest, "too_large")):
        path = start.ljust(length, "a")
        result = lab.keymoat("explain", "--json", *tenants.options, f"https://{EVIL}{path}")
        assert json.loads(result.out)["reason"] == reason


def test_every_preset_serves_a_tenant(lab):
    names = [path.stem for path in SOURCE.glob("policies/*.yaml")]
    packages = "apt cargo conda go gradle maven npm pip".split()
    assert len(names) > 20
    assert_verdicts(Tenants(lab), [
        ({"include": f"{name}=mirror.example.test/a" if name in packages else name}, None)
        for name in names])


# The operator's services

OPERATORS = {
    "include": ["github-write=acme/app", "no-server-fetch", "npm=mirror.example.test"],
    "services": {
        "paid": {"hosts": API, "allow": "GET /v1/**", "credential": {"env": "PAID_KEY"}},
        "inner": {"hosts": "db.example.test", "allow": "GET /**", "connect_to": "10.0.0.5"}}}


def test_tenant_can_only_narrow_the_operators_services(lab):
    def extend(name, **keys):
        return {"services": {name: {"extend": True, **keys}}}

    theirs = "is the operator's"
    assert_verdicts(Tenants(lab), [
        *((extend(name, **{key: value}), theirs) for name in ("paid", "inner", "FOLLOWS")
          for key, value in {"hosts": EVIL, "allow": "all", "ask": "/**", "body_limit": "1MiB",
                             "credential": {"env": "MINE"}, "foreign_credentials": "allow",
                             "waived_by": "server-fetch", "budget": {"requests": "9/min"},
                             "git": {"push": "refs/heads/main"}}.items()),
        *(({"allow": f"{name}: {EVIL}"}, theirs) for name in ("paid", "inner", "FOLLOWS", "npm")),
        ({"services": {"paid": {"hosts": EVIL, "allow": "all"}}}, "already defined"),
        (service(credential={"env": "PAID_KEY"}), "belongs to the operator's service 'paid'"),
        ({"secrets": {"PAID_KEY": {"file": "key"}}}, "belongs to the operator's service 'paid'"),
        (service(hosts=API, credential={"env": "MINE"}), "can have no credential on"),
        ({"allow": "*.followed.test"}, "can have no rule on"),
        (service(hosts="github.com", git={"push": "refs/heads/main"}), "no 'git' rule on"),
        ({"include": "github-write=*/*"}, "can add no repository"),
        ({"include": f"npm={EVIL}"}, "the operator has chosen the registries"),
        (extend("paid", deny="/v1/admin/**", quiet="/v1/admin/**", redact="key"), None),
        ({"include": ["npm", "github-read", "codex"], "allow": f"GET {API}/public"}, None),
    ], "-p", lab.write("operator.json", json.dumps(OPERATORS)),
        "--secret", "FOLLOWS@a.followed.test")


def test_tenant_neither_widens_nor_waives_by_a_preset(lab):
    tenants = Tenants(lab)
    assert_verdicts(tenants, [({"include": "github-write"}, "is the operator's")],
                    "-p", "github-read")
    tenants.add("server-fetch", "name: server-fetch\ninclude: [anthropic, server-fetch]")
    body = lab.write("body", '{"tools": [{"type": "web_fetch_20250910"}]}')
    explain = ["explain", *tenants.options, "--tenant", "server-fetch", "--body", body,
               "POST", "https://api.anthropic.com/v1/messages"]
    assert lab.keymoat(*explain).status == 0
    assert lab.keymoat(*explain, "-p", "anthropic-no-fetch").status == 1


# While it serves

def test_gateways_own_secrets_stay_out_of_reach(lab):
    tenants = Tenants(lab)
    tools = lab.folder("tools")
    for tool in "gh", "npm":
        lab.write(tools / tool, f"#!/bin/sh\ntouch {tools}/ran; echo {lab.secret}\n", 0o755)
    lab.write(lab.home / ".npmrc", f"registry=https://{API}/\n//{API}/:_authToken={lab.secret}\n")
    lab.dns.answers["inner.example.test"] = ["10.0.0.5"]
    tenants.add("variable", policy(env="EXAMPLE_TOKEN"))
    tenants.add("entry", policy(env="NAMED"))
    tenants.add("gh", "include: github-write=acme/app")
    tenants.add("npm", "include: npm")
    tenants.add("packages", json.dumps({
        "include": [f"npm={API}", "npm=http://inner.example.test/${EXAMPLE_TOKEN}"],
        "env": {"set": {"A": "${EXAMPLE_TOKEN}"}}}))
    tenants.add("preset", "include: github-read", GITHUB_TOKEN="ghp_made-up-of-the-tenant")
    gateway = tenants.serve("secrets: {NAMED: {env: EXAMPLE_TOKEN}}", env={
        "GH_TOKEN": lab.secret, "PATH": f"{tools}:/usr/bin:/bin", "NODEJS_ORG_MIRROR": lab.secret})

    eventually(lambda: len(gateway.records("reload")) == 3)
    errors = {each["policy"]: each["error"] for each in gateway.records("reload")}
    assert f"{tenants.secrets}/variable/EXAMPLE_TOKEN" in errors["variable"]
    assert f"{tenants.secrets}/entry/NAMED" in errors["entry"]
    assert f"{tenants.secrets}/gh/GH_TOKEN" in errors["gh"]
    assert API not in gateway.open().get("/briefing", tenants.login("npm")).text

    page = gateway.open().get("/briefing", tenants.login("packages"))
    assert page.status == 200 and API in page.text and "inner.example.test" in page.text
    assert lab.secret not in page.text and "KEYMOAT_NPM" not in page.text
    client = gateway.open()
    client.host = "inner.example.test"
    assert client.get("http://inner.example.test/a", tenants.login("packages")).denied == (
        403, "private_address")
    assert "GH_TOKEN=ghp_" in gateway.open().get("/env", tenants.login("preset")).text
    assert not (tools / "ran").exists() and lab.origin.connections == 0
    gateway.stop()


def test_no_tenant_is_named_after_a_folder_with_the_operators_secrets(lab):
    tenants = Tenants(lab)
    for name in "shared", "named", "issuer", "store", "own":
        tenants.add(name, policy(), KEY=f"made-up-key-of-{name}")
    tenants.add("users", policy(**{"from": {"file": "ann"}}), ann="made-up-key-of-ann")
    tenants.add("identity", policy(**{"from": {"file": "token.key"}}))
    (tenants.secrets / "identity").symlink_to(identity_of(lab))
    (link := lab.home / "link").symlink_to(tenants.secrets)

    def operators(name, path):
        return {"services": {name: {"hosts": f"{name}.test", "allow": "all", "credential": {
            "env": name.upper(), "from": {"file": f"{link}/{path}"}}}}}

    lab.dns.answers[EVIL] = []  # or a fetch of keys might be the origin's last request
    store = ["--store", Redis(lab, "--requirepass", "made-up-key-of-store").url,
             "--store-password-file", link / "store/KEY"]
    gateway = tenants.serve(*map(json.dumps, [
        operators("shared", "shared/KEY"), {"name": "ops", **operators("named", "named/KEY")},
        {"session": {"user": "*"}, **operators("users", "users/{session:user}/KEY")},
        {"admit": {"issuer": "a", "audience": "b", "policy": "ops", "keys": f"https://{EVIL}/",
                   "token_file": f"{link}/issuer/KEY"}}]), args=store)
    for name in "shared", "named", "issuer", "store", "users", "identity":
        eventually(lambda: f"the folder '{name}' in --secrets-dir has" in tenants.said())
        assert tenants.get(name, "/", "--set", "user=ann").status == 407
    assert tenants.key_sent("own", "--set", "user=ann") == "made-up-key-of-own"
    gateway.stop()


def test_no_link_leads_to_anothers_secret(lab):
    tenants = Tenants(lab)
    theirs = lab.write(tenants.secrets / "other/KEY", lab.secret)
    links = {"absolute/KEY": theirs, "relative/KEY": "../other/KEY", "whole": "other",
             "middle/keys": "../other"}
    for path, target in links.items():
        name = path.split("/")[0]
        tenants.add(name, policy(**{"from": {"file": "keys/KEY" if name == "middle" else "KEY"}}))
        (tenants.secrets / path).parent.mkdir(exist_ok=True)
        (tenants.secrets / path).symlink_to(target)
    tenants.add("pipe", policy(), OTHER="")
    os.mkfifo(tenants.secrets / "pipe/KEY")
    tenants.add("later", policy(), KEY="made-up-key-of-later")
    gateway = tenants.serve(args=["--sealed"])
    eventually(lambda: len(gateway.records("reload")) == 5)
    for record in gateway.records("reload"):
        assert re.search("leads out of|of another name|not a regular file", record["error"])

    # Nothing reloads, so it is the read for a request that meets this link.
    assert tenants.key_sent("later") == "made-up-key-of-later"
    (tenants.secrets / "later/new").symlink_to("../other/KEY")
    (tenants.secrets / "later/new").rename(tenants.secrets / "later/KEY")
    eventually(lambda: tenants.get("later").status == 502)
    assert {each.headers["x-key"] for each in lab.origin.requests} == {"made-up-key-of-later"}
    gateway.stop()


def test_sessions_secrets_stay_in_the_tenants_folder(lab):
    tenants = Tenants(lab)
    lab.write(tenants.secrets / "other/bob", lab.secret)
    for name, path in ("top", ""), ("below", "users/"), ("linked", "users/"):
        tenants.add(name, 'session: {user: "**"}\n' +
                    policy(**{"from": {"file": path + "{session:user}"}}))
        if name != "linked":
            lab.write(tenants.secrets / name / path / "ann", f"made-up-key-{name}")
            lab.write(tenants.secrets / name / path / "zoe", "made-up-key-of-zoe")
            (tenants.secrets / name / path / "bob").symlink_to(tenants.secrets / "other/bob")
    (lab.folder(tenants.secrets / "linked") / "users").symlink_to("../other")
    gateway = tenants.serve("session: {user: [ann, bob]}")
    for name in "top", "below":
        assert tenants.key_sent(name, "--set", "user=ann") == f"made-up-key-{name}"
        assert tenants.get(name, "/", "--set", "user=zoe").status in (403, 407)
    for name in "top", "below", "linked":
        assert tenants.get(name, "/", "--set", "user=bob").failed == (502, "secret_unavailable")
    assert len(lab.origin.requests) == 2
    gateway.stop()


def test_token_endpoints_are_public_and_aws_keys_are_files(lab):
    tenants = Tenants(lab)
    lab.dns.answers["inner.example.test"] = ["10.0.0.5"]
    inner = "https://inner.example.test/token"
    tenants.add("oauth", policy(type="oauth2", client_id="a", token_url=inner), KEY="made-up-key")
    tenants.add("google", policy(type="google"), KEY=Google.key_file().replace(Google.URL, inner))
    tenants.add("aws", json.dumps(service(hosts=f"http://{API}",
                                          credential={"type": "aws", "plaintext": True})),
                AWS_ACCESS_KEY_ID="AKIAMADEUPOFTENANT", AWS_SECRET_ACCESS_KEY="made-up-aws-secret")
    gateway = tenants.serve(env={"AWS_SESSION_TOKEN": lab.secret})
    for name in "oauth", "google":
        response = tenants.get(name)
        assert response.failed == (502, "secret_unavailable") and "private" in response.text
    assert lab.origin.connections == 0

    page = gateway.open().get("/env", tenants.login("aws")).text
    signed = aws.signed(re.search(r"KEY_ID=(\w+)", page)[1], "GET", f"http://{API}/")
    assert tenants.open().get(f"http://{API}/", signed | tenants.login("aws")).status == 200
    assert aws.verify(lab.origin.last, "made-up-aws-secret") == ("AKIAMADEUPOFTENANT", None)
    gateway.stop()
