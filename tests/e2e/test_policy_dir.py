"""`serve --policy-dir`: tenants come and go with their files, each with a folder of secrets."""
import json
import os
import shutil

from lab import bounds
from lab.issuers import OAuth
from lab.origin import listen
from lab.process import eventually
from lab.server import WAIT_S
from lab.tenants import API, Tenants, policy

UNAUTHORIZED = (407, "unauthorized")


def test_tenants_come_change_and_go_from_an_empty_folder(lab):
    tenants = Tenants(lab)
    gateway = tenants.serve()
    assert "with no policy yet" in tenants.said()
    assert tenants.get("a").denied == UNAUTHORIZED

    for name in "ab":
        tenants.add(name, policy(), KEY=f"made-up-key-of-{name}")
    assert [tenants.key_sent(name) for name in "ab"] == ["made-up-key-of-a", "made-up-key-of-b"]

    tenants.add("a", policy(allow=["GET /open"]))
    eventually(lambda: tenants.get("a").status == 403)
    tenants.add("a", "services: [")
    eventually(lambda: "the policy in force is kept for a:" in tenants.said())
    assert tenants.get("a", "/open").status == 200

    (tenants.policies / "a.yaml").unlink()
    eventually(lambda: tenants.get("a", "/open").status == 407)
    removal, = eventually(lambda: [each for each in gateway.records("reload") if "removed" in each])
    assert (removal["policy"], removal["removed"]) == ("a", True)
    assert tenants.get("b").status == 200

    # The newcomer takes the place that is free, and nothing else of the one that left.
    tenants.add("c", policy(), KEY="made-up-key-of-c")
    assert tenants.key_sent("c") == "made-up-key-of-c"
    assert tenants.get("a", "/open").denied == UNAUTHORIZED
    assert [each["policy"] for each in gateway.records("reload")].count("b") == 1
    gateway.stop()


def test_removal_cuts_that_tenants_streams_and_no_other(lab):
    tenants = Tenants(lab)
    for name in "ab":
        tenants.add(name, policy(), KEY="made-up-key")
    gateway = tenants.serve()
    uploads = {name: tenants.begin_upload(name) for name in "ab"}
    (tenants.policies / "a.yaml").unlink()
    assert uploads["a"].response().denied == UNAUTHORIZED
    uploads["b"].send(b"x")
    assert uploads["b"].response().status == 200
    gateway.stop()


def test_odd_files_disturb_nobody(lab):
    tenants = Tenants(lab)
    folder = tenants.policies
    tenants.add("good", "\ufeffname: good\r\n" + policy(), KEY="made-up-key-of-good")
    tenants.add("own", "name: own\n" + policy(), KEY="made-up-key-of-rival")
    tenants.add("liar", "name: good\n" + policy())
    tenants.add("empty", "")
    tenants.add("huge", policy() + "#" * bounds.TENANT_BYTES_MAX)
    for stray in ".#good.yaml", "good.yaml~", ".good.yaml.swp", "#good.yaml#", "4913", "x.yml", \
                 "good copy.yaml":
        lab.write(folder / stray, "services: [")
    os.mkfifo(folder / "pipe.yaml")
    (folder / "folder.yaml").mkdir()
    (folder / "thief.yaml").symlink_to(tenants.secrets / "good/KEY")
    (folder / "twin.yaml").symlink_to("good.yaml")
    own = lab.write("own.key", "made-up-key-of-own")
    gateway = tenants.serve("name: own\n" + policy(**{"from": {"file": str(own)}}))
    os.mkfifo(folder / "late.yaml")

    problems = {"own": "are both named 'own'", "liar": "this file is the tenant 'liar'",
                "empty": "is empty", "huge": "larger than the limit", "pipe": "not a regular file",
                "folder": "not a regular file", "late": "not a regular file",
                "thief": "a link to something of another name", "twin": "of another name"}
    eventually(lambda: len(gateway.records("reload")) >= len(problems))
    errors = {each["policy"]: each["error"] for each in gateway.records("reload")}
    assert errors.keys() == problems.keys()
    for name, problem in problems.items():
        assert problem in errors[name]
    assert tenants.key_sent("good") == "made-up-key-of-good"
    assert tenants.key_sent("own") == "made-up-key-of-own"
    said = gateway.stop().err
    assert said.count("is passed over") == 2 and "x.yml is passed" in said
    assert "made-up-key" not in said


def swap_volume(lab, folder, generation, files):
    """As the kubelet updates a ConfigMap, a Secret or a projected volume."""
    data = folder / f"..{generation}"
    for path, text in files.items():
        lab.write(data / path, text)
    (folder / "..data_tmp").symlink_to(data.name)
    (folder / "..data_tmp").rename(folder / "..data")
    tops = {path.split("/")[0] for path in files}
    for top in tops - set(os.listdir(folder)):
        (folder / top).symlink_to(f"..data/{top}")
    for entry in set(os.listdir(folder)) - tops - {"..data", data.name}:
        shutil.rmtree(folder / entry) if entry.startswith("..") else (folder / entry).unlink()


def test_kubernetes_volumes_and_a_folder_that_vanishes(lab):
    tenants = Tenants(lab)
    swap_volume(lab, tenants.policies, 1, {"a.yaml": policy(), "b.yaml": policy()})
    swap_volume(lab, tenants.secrets, 1, {"a/KEY": "made-up-a1", "b/KEY": "made-up-b1"})
    gateway = tenants.serve()
    assert [tenants.key_sent(name) for name in "ab"] == ["made-up-a1", "made-up-b1"]

    swap_volume(lab, tenants.secrets, 2, {"a/KEY": "made-up-a2"})
    swap_volume(lab, lab.folder(tenants.secrets / "c"), 1, {"KEY": "made-up-c1"})
    swap_volume(lab, tenants.policies, 2, {"a.yaml": policy(), "c.yaml": policy()})
    assert tenants.key_sent("c") == "made-up-c1"
    eventually(lambda: tenants.key_sent("a") == "made-up-a2")
    eventually(lambda: tenants.get("b").status == 407)

    away = tenants.policies.rename(tenants.policies.with_name("away"))
    eventually(lambda: "cannot read the folder" in tenants.said())
    assert tenants.get("a").status == tenants.get("c").status == 200
    swap_volume(lab, away, 3, {"a.yaml": policy(), "c.yaml": policy(), "d.yaml": "version: 1"})
    away.rename(tenants.policies)
    eventually(lambda: tenants.get("d").status == 403)
    assert [each["policy"] for each in gateway.records("reload") if "removed" in each] == ["b"]
    gateway.stop()


def test_operators_file_applies_to_all_and_must_load(lab):
    tenants = Tenants(lab)
    tenants.add("a", policy(), KEY="made-up-key")
    fence = {"services": {"fence": {"hosts": f"http://{API}", "allow": [], "deny": "/admin"}}}
    gateway = tenants.serve(json.dumps(fence))
    assert (tenants.get("a").status, tenants.get("a", "/admin").status) == (200, 403)
    lab.write(gateway.policies[0], json.dumps(fence).replace("admin", "root"))
    eventually(lambda: tenants.get("a", "/root").status == 403)

    # A tenant cannot keep an older version of that file by breaking its own.
    tenants.add("a", "services: [")
    eventually(lambda: "is kept for a" in tenants.said())
    lab.write(gateway.policies[0], json.dumps(fence))
    eventually(lambda: tenants.get("a", "/admin").status == 407)
    gateway.stop()

    listen = "serve", "--listen", "127.0.0.1:3128"
    for arguments, problem in (
            (["--tokens", "--policy-dir", tenants.policies, "-p", lab.write("x.yaml", "a: b")],
             "unknown key 'a'"),
            (["--tokens", "--policy-dir", tenants.policies / "absent"], "cannot read the folder"),
            (["--policy-dir", tenants.policies], "needs --listen and --tokens"),
            (["--secrets-dir", tenants.secrets], "is for the tenants of --policy-dir")):
        result = lab.keymoat(*listen, *arguments)
        assert result.status == 2 and problem in result.err


def test_folder_has_a_limit(lab):
    tenants = Tenants(lab)
    for number in range(bounds.TENANTS_MAX):
        (tenants.policies / f"{number}.yaml").touch()
    tenants.add("0", "version: 1")
    assert tenants.check("--tenant", "0").status == 0
    tenants.add("more", "version: 1")
    assert f"more than the limit of {bounds.TENANTS_MAX} files" in tenants.check().err


# Shares

def test_one_tenants_clients_leave_connections_for_the_others(lab):
    room = 40  # connections, with 132 descriptors
    tenants = Tenants(lab)
    for name in "ab":
        tenants.add(name, "version: 1")
    gateway = tenants.serve(wrapper=["prlimit", "--nofile=132"])

    def hold(name, client):
        return gateway.connect(f"{API}:443", tenants.login(name, "--client", client))

    held = [hold("a", f"c{n % 3}") for n in range(room // 2)]
    assert {response.status for response, _ in held} == {200}
    assert hold("a", "another")[0].denied == (429, "client_limit")
    assert hold("b", "c0")[0].status == 200
    for _, connection in held:
        connection.close()
    eventually(lambda: hold("a", "another")[0].status == 200)


def test_one_tenants_issuer_and_questions_leave_room_for_the_others(lab):
    tenants, count = Tenants(lab), bounds.FETCHES_MAX // 2
    silent = lab.enter_context(listen("192.0.2.99", 443))
    silent.settimeout(WAIT_S)
    lab.dns.answers["silent.example.test"] = ["192.0.2.99"]
    OAuth(lab, secret="made-up-key")

    def minted(url):
        return {"hosts": f"http://{API}", "allow": "all", "credential": {
            "type": "oauth2", "token_url": url, "client_id": "app:1", "from": {"file": "KEY"},
            "plaintext": True, "inject": {"header": "X-Key", "value": "{secret}"}}}

    def send(name, host, path, *arguments):
        client = tenants.open()
        client.host = host
        client.send(client.head("GET", f"http://{host}{path}", tenants.login(name, *arguments)))
        return client

    asks = {"asks": {"hosts": "http://ask.example.test", "allow": [], "ask": "/**"}}
    tenants.add("a", json.dumps({"services": asks | {
        f"s{n}": minted("https://silent.example.test/") | {"hosts": f"http://n{n}.example.test"}
        for n in range(count + 1)}}), KEY="made-up-key")
    tenants.add("b", json.dumps({"services": asks | {
        "s": minted("https://auth.example.test/token")}}), KEY="made-up-key")
    gateway = tenants.serve()
    for n in range(count):
        send("a", f"n{n}.example.test", "/")
        lab.enter_context(silent.accept()[0])
    assert "its share of secrets" in send("a", f"n{count}.example.test", "/").response().text
    assert tenants.get("b", "/").status == 200

    def waiting():
        listed = lab.keymoat("approve", "--list", "--json", "--state", gateway.state).out
        return listed.count("http://ask.example.test")

    for n in range(bounds.QUESTIONS_MAX // 2):
        send("a", "ask.example.test", "/", "--client", n // bounds.APPROVALS_PER_CLIENT_MAX)
    eventually(lambda: waiting() == bounds.QUESTIONS_MAX // 2)
    assert "too many" in send("a", "ask.example.test", "/").response().text
    send("b", "ask.example.test", "/")
    eventually(lambda: waiting() > bounds.QUESTIONS_MAX // 2)
    gateway.process.kill()


# check, env and explain

def test_commands_read_what_serve_reads(lab):
    tenants = Tenants(lab)
    named = [word for name, allow in (("a", "GET /a"), ("b", "GET /b")) for word in (
        "-p", lab.write(f"{name}.yaml", f"name: {name}\nenv: {{set: {{TEAM: {name}}}}}\n" +
                        policy(allow)))]
    checked = lab.keymoat("check", *named)
    assert checked.status == 0 and "a: ok: 1 service" in checked.out and "b: ok" in checked.out
    assert "TEAM has another value" in lab.keymoat("check", "--merge", *named).err
    for chosen, team in ([], "a"), (["--tenant", "b"], "b"):
        assert f"TEAM={team}\n" in lab.keymoat("env", *named, *chosen, env={"KEY": "made-up"}).out
    explained = lab.keymoat("explain", "--json", *named, f"http://{API}/b")
    assert explained.status == 1
    assert [(each["tenant"], each["verdict"]) for each in map(
        json.loads, explained.out.splitlines())] == [("a", "deny"), ("b", "allow")]

    # No secret is needed, nor even the folder for them.
    tenants.secrets.rmdir()
    assert "has no tenant" in tenants.check().err
    tenants.add("c", policy() + f"tests: {{allow: http://{API}/}}")
    assert tenants.check(*named).status == 0
    assert lab.keymoat("check", "--policy-dir", tenants.policies).status == 0
    absent = lab.write("shared.yaml", "services: {api: {extend: true, deny: /x}}")
    assert "no service 'api' to extend" in tenants.check("-p", absent).err
    tenants.add("d", policy() + f"tests: {{deny: http://{API}/}}")
    assert (tenants.check().status, tenants.check("--tenant", "c").status) == (1, 0)
    tenants.add("a", policy(), KEY="made-up-key")
    clash = tenants.check(*named)
    assert clash.status == 2 and "are both named 'a'" in clash.err and "c: ok" in clash.out
    assert "no -p file has the name 'e'" in tenants.check("--tenant", "e").err
    assert "choose one" in lab.keymoat("env", *tenants.options).err
    assert "KEY=placeholder-" in lab.keymoat("env", *tenants.options, "--tenant", "a").out


def test_named_files_that_load_only_together_are_a_runs(lab):
    base = lab.write("base.yaml", "name: base\n" + policy("GET /a"))
    more = lab.write("more.yaml", "name: more\nservices: {api: {extend: true, allow: GET /b}}")
    result = lab.keymoat("explain", "-p", base, "-p", more, f"http://{API}/b")
    assert result.status == 0 and "read as one policy" in result.err


def test_advice_is_about_the_tenants_own_file(lab):
    """An option of the gateway's would widen every tenant, so none is suggested."""
    tenants = Tenants(lab)
    text = """include: ["github-write={session:repo}"]
session: {repo: "acme/*"}
services: {api: {hosts: "http://api.example.test", allow: ["GET /{session:repo}/**"]}}
"""
    session, rule = ["--set", "repo=acme/web"], "'GET http://api.example.test/x'"
    tenants.add("a", text, GH_TOKEN=lab.secret)
    assert tenants.check().out.endswith(" 0 warnings\n")
    explain = ["explain", *tenants.options, *session]
    assert f"its 'allow': {rule}" in lab.keymoat(*explain, "GET", "http://api.example.test/x").out
    assert "have the policy include github-write=" in lab.keymoat(
        *explain, "POST", "https://api.github.com/repos/acme/api/issues").out
    command = f"{'0' * 40} {'1' * 40} refs/heads/main\0"
    assert "give the policy a 'git' rule for github.com" in lab.keymoat(
        *explain, "POST", "https://github.com/acme/web.git/git-receive-pack",
        "--content-type", "application/x-git-receive-pack-request",
        "--body", lab.write("push", f"{len(command) + 4:04x}{command}0000")).out

    gateway = tenants.serve()
    assert f"'allow' in the policy a: {rule}" in tenants.get("a", "/x", *session).body.decode()
    tenants.add("a", text + f"allow: [{rule}]")
    eventually(lambda: tenants.get("a", "/x", *session).status == 200)
    assert "--allow" not in gateway.stop().err


def test_forgotten_options_are_named(lab):
    tenants = Tenants(lab)
    tenants.add("a", policy(**{"from": {"file": f"{tenants.secrets}/a/key"}}))
    tenants.add("b", "include: [github-write]")
    folder = ["--policy-dir", tenants.policies]
    for arguments, fix in [(["check", *folder], "--secrets-dir; add that"),
                           (["env", *folder, "--tenant", "b"], "below --secrets-dir"),
                           (["check", "-p", tenants.policies], "give it as --policy-dir"),
                           (["serve", "--tokens", *folder], "add --listen")]:
        result = lab.keymoat(*arguments)
        assert result.status != 0 and fix in result.err, result
