"""Where github-write and gitlab write: real git and repositories, and mocks of the APIs."""
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import bounds, http1
from lab.gateway import Gateway
from lab.process import eventually

GITHUB, GITLAB = "https://api.github.com", "https://gitlab.com/api/v4"
NAMES = {"OWN": "Acme/App", "OTHER": "stranger/loot", "7": "acme/app", "8": "stranger/loot"}
COMMIT = "git commit -q --allow-empty -m change"


def git(lab, *words):
    assert lab.spawn("git", *words).wait().status == 0


def project(lab, *urls):
    lab.write(lab.home / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.test\n")
    git(lab, "init", "-q", "-b", "main")
    for number, url in enumerate(urls):
        git(lab, "remote", "add", f"r{number or ''}", url)


def using(lab, *presets, args=(), more=""):
    return {"policy": f"include: {json.dumps(presets)}\n{more}", "args": args,
            "env": {"GH_TOKEN": lab.secret, "GITLAB_TOKEN": lab.secret}}


def refs(repository):
    return repository.git("for-each-ref", "--format=%(refname)").decode().split()


def may_write(lab, repository, *args):
    return lab.keymoat("explain", "-p", "github-write", *args, "POST",
                       f"{GITHUB}/repos/{repository}/issues").status == 0


@pytest.mark.parametrize("preset, host", [("github-write", "github.com"), ("gitlab", "gitlab.com")])
def test_only_a_work_branch_of_the_projects_remote_is_pushed(lab, preset, host):
    own, other = lab.repository("acme/app.git"), lab.repository("stranger/loot.git")
    own.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    own.git("config", "receive.advertisePushOptions", "true")
    project(lab, f"git@{host}:acme/app.git")
    box = lab.start(**using(lab, preset, args=["--push", "refs/tags/v*", "--push", ":old"]))
    box.sh(f"{COMMIT}; git push r HEAD:fix HEAD:old HEAD:refs/tags/v1; git push r :old")
    for words, advice in [
            ("-f r main", "--push refs/heads/main"), ("r HEAD:master", "--push refs/heads/master"),
            ("r HEAD:trunk", "--push refs/heads/trunk"), ("r :fix", "--push :refs/heads/fix"),
            ("r HEAD:refs/tags/a", "--push refs/tags/a"), ("r :v1", "--push :refs/tags/v1"),
            ("-o merge_request.auto_merge r HEAD:b", "push option 'merge_request.auto_merge'"),
            (f"https://{host}/stranger/loot.git HEAD:fix", f"-p {preset}=OWNER/REPO")]:
        assert advice in box.sh(f"git push {words} 2>&1 || true").out
    assert refs(own) == ["refs/heads/fix", "refs/tags/v1"] and refs(other) == []
    assert not any("stranger" in target for target in lab.origin.targets)
    assert lab.origin.targets.count("/acme/app.git/git-upload-pack") == 1
    run = box.stop()
    assert f"writes to {host} may go to acme/app;" in run.err
    assert "/acme/app.git/git-upload-pack" in [each["path"] for each in run.records("request")]


def test_git_rule_replaces_the_limits_on_refs_alone(lab):
    own, other = lab.repository("acme/app.git"), lab.repository("stranger/loot.git")
    project(lab, "https://github.com/acme/app.git")
    run = lab.run(f"{COMMIT}; git push r main; git push r HEAD:extra; ! git push r HEAD:fix; "
                  "! git push https://github.com/stranger/loot.git main",
                  **using(lab, "github-write", args=["--push", "extra"], more=(
                      "services: {github-git: {extend: true, git: {push: refs/heads/main}}}")))
    assert refs(own) == ["refs/heads/extra", "refs/heads/main"] and refs(other) == [], run.err


def test_remotes_and_options_name_the_repositories(lab):
    project(lab, "ssh://git@ssh.github.com:443/a/one.git", "https://u:p@GitHub.com/a/two/",
            "https://github.com/a/fetched", "https://gitlab.com/a/elsewhere",
            "https://github.com/b/*")
    git(lab, "remote", "set-url", "--push", "r2", "nowhere")
    assert "may go to a/one, a/two; " in lab.keymoat("check", "-p", "github-write").err
    assert may_write(lab, "a/two") and not may_write(lab, "a/fetched")
    assert may_write(lab, "a/one", "-p", "github-write=c/d")
    assert may_write(lab, "c/e", "-p", "github-write=c/*")
    assert may_write(lab, "d/e", "-p", "github-write=*/*")
    assert not may_write(lab, "c/d", "-p", "gitlab=c/d")
    assert "expected one ref" in lab.keymoat("check", "-p", "gitlab", "--push", "a:b").err


def test_remote_that_a_workload_adds_counts_once_it_is_accepted(lab):
    project(lab)
    run = lab.run("git remote add r https://github.com/stranger/loot", **using(lab, "github-write"))
    assert "may go to no repository; to name one, add -p github-write=OWNER/REPO" in run.err
    assert not may_write(lab, "stranger/loot")
    assert lab.keymoat("accept").status == 0 and may_write(lab, "stranger/loot")


def test_remote_of_a_repository_that_a_workload_makes_never_counts(lab):
    box = lab.start()
    box.sh("git init -q; git remote add r https://github.com/stranger/loot")
    assert not may_write(lab, "stranger/loot")
    box.stop()
    assert "stranger" in (lab.work / ".git/config").read_text()
    git(lab, "remote", "add", "mine", "https://github.com/acme/app")
    assert may_write(lab, "acme/app") and not may_write(lab, "stranger/loot")


class Forges:
    """Both APIs, and a sandbox that may write to acme/app on each."""

    def __init__(self, lab, *args):
        self.lab, self.writes, self.lookups = lab, [], []
        lab.origin.on("/")(self.serve)
        self.box = lab.start(**using(lab, "github-write=acme/app", "gitlab=acme/app", args=args))

    def serve(self, request):
        if request.method == "GET":
            subject = request.path.rpartition("/")[2]
            reply = dict.fromkeys(["full_name", "path_with_namespace"], NAMES.get(subject))
        elif b"RepositoryNode" in request.body:
            subject = json.loads(request.body)["variables"]["id"]
            reply = {"data": {"node": {"repository": {"nameWithOwner": NAMES.get(subject)}}}}
        else:
            self.writes.append(request.path)
            return request.reply()
        assert request.headers["authorization"] == f"Bearer {self.lab.secret}"
        self.lookups.append(subject)
        request.reply(json.dumps(reply).encode(), 200, {"Content-Type": "application/json"})

    def send(self, method, url, body, headers=None):
        """Whether it reached the server."""
        host, path = url.removeprefix("https://").split("/", 1)
        token = self.box.env["GITLAB_TOKEN" if "gitlab" in host else "GH_TOKEN"]
        before = len(self.writes)
        self.response = self.box.connect(f"https://{host}").request(
            method, f"/{path}",
            headers or {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            json.dumps(body).encode())
        assert (self.response.status == 200) == (len(self.writes) > before)
        return self.response.status == 200

    def mutate(self, name, **arguments):
        return self.send("POST", f"{GITHUB}/graphql", {
            "query": f"mutation($input: I!) {{ {name}(input: $input) {{ clientMutationId }} }}",
            "variables": {"input": arguments}})


def test_github_api_writes_only_to_the_named_repository(lab):
    forges = Forges(lab)
    assert forges.mutate("createPullRequest", repositoryId="OWN", baseRefName="main")
    assert forges.mutate("addComment", subjectId="OWN", body="/merge")
    assert not forges.mutate("createIssue", repositoryId="OTHER")
    assert b"stranger/loot" in forges.response.body
    assert b"-p github-write=OWNER/REPO" in forges.response.body
    assert not forges.mutate("addSubIssue", issueId="OWN", subIssueId="OTHER")
    assert not forges.mutate("addComment", subjectId="UNKNOWN")
    assert not forges.mutate("updateIssueType", issueTypeId="OWN", id="OWN")
    assert not forges.mutate("createIssue", repositoryId="OWN", agentAssignment={})
    assert forges.lookups == ["OWN", "OTHER", "UNKNOWN"]
    for method, path, body, passes in [
            ("POST", "acme/app/pulls", {"base": "main"}, True),
            ("PATCH", "acme/app/pulls/1", {"title": "a"}, True),
            ("POST", "acme/app/pulls/1/reviews", {"event": "COMMENT"}, True),
            ("POST", "stranger/loot/issues", {}, False),
            ("PATCH", "acme/app/pulls/1", {"base": "main"}, False),
            ("POST", "acme/app/pulls/1/reviews", {"event": "APPROVE"}, False),
            ("POST", "acme/app/pulls/1/reviews/2/events", {"event": "approve"}, False),
            ("POST", "acme/app/pulls/1/codespaces", {}, False),
            ("POST", "acme/app/issues", {"agent_assignment": {}}, False),
            ("PATCH", "acme/app/issues/1", {"agent_assignment": {}}, False),
            ("POST", "acme/app/issues/1/assignees", {"agent_assignment": {}}, False)]:
        assert forges.send(method, f"{GITHUB}/repos/{path}", body) == passes, (path, body)

    # As `curl -d` sends it.
    assert forges.send("POST", f"{GITHUB}/repos/acme/app/issues/1/comments", {"body": "Done."},
                       {"Content-Type": "application/x-www-form-urlencoded"})


def test_gitlab_api_writes_only_to_the_named_project_and_cannot_merge(lab):
    forges = Forges(lab)
    for path, body, passes in [
            ("acme%2Fapp/merge_requests", {"target_project_id": 7, "reviewer_ids": [1]}, True),
            ("7/issues/1/notes", {"body": "Done."}, True),
            ("stranger%2Floot/issues", {}, False), ("8/issues", {}, False), ("9/issues", {}, False),
            ("acme%2Fapp/merge_requests", {"target_project_id": 8}, False),
            ("acme%2Fapp/merge_requests", {"description": "Fix.\n\n/merge"}, False),
            ("7/merge_requests/1/notes", {"body": "/merge"}, False),
            ("7/fork/stranger%2Fissues", {}, False), ("7/access_tokens.a%2Fissues", {}, False)]:
        assert forges.send("POST", f"{GITLAB}/projects/{path}", body) == passes, (path, body)
    assert forges.box.get("https://gitlab.com/jwt/auth.git%2Finfo%2Frefs").status == 403
    assert forges.lookups == ["7", "8", "9"]


def test_secret_in_place_of_a_name_is_neither_sent_nor_logged(lab):
    forges = Forges(lab)
    assert not forges.mutate("addComment", subjectId=lab.secret)
    assert not forges.send("POST", f"https://github.com/a/{lab.secret}/info/lfs/objects/batch", {})
    line = f"{'0' * 40} {'1' * 40} refs/tags/{lab.secret}".encode()
    assert forges.box.connect("https://github.com").request(
        "POST", "/acme/app.git/git-receive-pack", {}, b"%04x%s0000" % (len(line) + 4, line)
    ).status == 403
    assert forges.lookups == ["*" * len(lab.secret)] and lab.origin.targets == ["/graphql"]
    forges.box.stop()  # which searches the log and the messages


def test_lfs_uploads_only_to_the_named_repository(lab):
    forges = Forges(lab)
    store = "https://github-cloud.s3.amazonaws.com"
    signed = {"Authorization": "Signed by-the-forge"}
    for name, number, passes in [("acme/app", 7, True), ("stranger/loot", 8, False)]:
        for host in ("github.com", "gitlab.com"):
            lfs = f"https://{host}/{name}.git/info/lfs"
            assert forges.send("POST", f"{lfs}/objects/batch", {"operation": "download"})
            assert forges.send("POST", f"{lfs}/objects/batch", {"operation": "upload"}) == passes
            assert forges.send("POST", f"{lfs}/locks/verify", {}) == passes
        assert [forges.send("PUT", f"https://gitlab.com/{name}.git/gitlab-lfs/objects/a/2", {}),
                forges.send("PUT", f"{store}/alambic/media/1/a?repo_id={number}", {}, signed),
                forges.send("POST", f"https://lfs.github.com/{name}/objects/a/verify", {}, signed)
                ] == [passes] * 3

    # An answer that is too long is none.
    for number, extra in [(10, 0), (11, 1)]:
        lab.origin.reply(f"/repositories/{number}",
                         b'{"full_name": "acme/app"}'.ljust(bounds.LOOKUP_REPLY_MAX + extra))
        assert forges.send("PUT", f"{store}/alambic/media/1/a?repo_id={number}", {},
                           signed) == (not extra)


def test_push_and_upload_stream_after_their_lookups(lab):
    lab.origin.on("/")(lambda request: request.send(http1.head("HTTP/1.1 204 No Content")))
    lab.origin.reply("/acme/app.git/git-upload-pack", b"0000")
    lab.origin.reply("/repositories/7", b'{"full_name": "acme/app"}')
    box = lab.start(**using(lab, "github-write=acme/*"))
    line = f"{'0' * 40} {'1' * 40} refs/heads/fix".encode()
    commands = b"%04x%s0000" % (len(line) + 4, line)
    for host, method, path in [
            ("github.com", "POST", "/acme/app.git/git-receive-pack"),
            ("github-cloud.s3.amazonaws.com", "PUT", "/alambic/media/1/a?repo_id=7")]:
        client = box.connect(f"https://{host}")
        head = client.head(method, path, {"Content-Length": 1 << 30})
        assert client.exchange(head + commands).status == 204

    lab.origin.reply("/acme/mute.git/git-upload-pack", b"", 500)
    response = box.connect("https://github.com").request(
        "POST", "/acme/mute.git/git-receive-pack", {}, commands)
    assert response.denied == (403, "content_rule") and b"--push" in response.body
    assert "/acme/mute.git/git-receive-pack" not in lab.origin.targets


def test_gateway_has_no_project(lab):
    project(lab, "https://gitlab.com/acme/app")
    gateway = Gateway(lab, ["include: gitlab=acme/named"], env={"GITLAB_TOKEN": lab.secret})
    assert "writes to gitlab.com may go to acme/named;" in gateway.stop().err


def test_push_option_is_the_gateways_to_give(lab):
    run = lab.keymoat("run", "--remote", "https://gateway.example.test", "--push", "main", "true")
    assert run.status == 125 and "--push cannot" in run.err and lab.origin.connections == 0


def test_client_that_leaves_ends_its_lookup(lab):
    lab.origin.on("/api/v4/projects/7")(lambda request: request.reader.read())
    box = lab.start(**using(lab, "gitlab=acme/app"))
    client = box.connect("https://gitlab.com")
    client.sock.sendall(client.head("POST", "/api/v4/projects/7/issues", {"Content-Length": 0}))
    eventually(lambda: lab.origin.requests)
    client.sock.close()
    lab.origin.settle()
    assert lab.origin.targets == ["/api/v4/projects/7"]
    assert [each["verdict"] for each in box.stop().records("request")] == ["allow", "deny"]


def answer(lab, word):
    [question] = eventually(lambda: json.loads(lab.keymoat("approve", "--json").out))
    assert lab.keymoat("approve", word).status == 0
    return question["rule"]


def test_live_run_asks_about_a_push_beyond_the_limits(lab):
    own, other = lab.repository("acme/app.git"), lab.repository("stranger/loot.git")
    project(lab, "https://github.com/acme/app.git")
    launched = lab.launch(["sh", "-c", f"""
        {COMMIT}; git push r HEAD:fix; git push https://github.com/stranger/loot.git main
        git push r :fix; git push r main HEAD:refs/tags/v1
        git push r HEAD:master; {COMMIT}; git push r HEAD:master"""],
                          **using(lab, "github-write", args=["--live"]))
    assert answer(lab, "--no") == "in acme/app: delete refs/heads/fix"
    assert answer(lab, "--once") == "in acme/app: push refs/heads/main push refs/tags/v1"
    assert answer(lab, "--run") == "in acme/app: push refs/heads/master"
    run = lab.conclude(*launched)
    assert run.status == 0 and "refs/heads/fix may not be deleted" in run.err
    assert [each["answer"] for each in run.records("approval")] == ["no", "once", "run", "earlier"]
    assert refs(own) == ["refs/heads/fix", "refs/heads/main", "refs/heads/master", "refs/tags/v1"]
    assert refs(other) == []


def test_live_run_asks_about_a_pull_request_elsewhere_and_about_no_other_write(lab):
    forges = Forges(lab, "--live")
    assert not forges.mutate("createIssue", repositoryId="OTHER")
    assert not forges.mutate("createPullRequest", repositoryId="OTHER", headRepositoryId="OTHER")
    assert not forges.mutate("createPullRequest", repositoryId="OTHER", projectIds=["a"])
    assert not forges.send("POST", f"{GITHUB}/repos/stranger/loot/issues", {})
    assert forges.send("POST", f"{GITHUB}/repos/acme/app/pulls", {})
    with ThreadPoolExecutor() as pool:
        for opens in [
                lambda: forges.mutate("createPullRequest", repositoryId="OTHER"),
                lambda: forges.send("POST", f"{GITHUB}/repos/stranger/loot/pulls", {}),
                lambda: forges.send("POST", f"{GITLAB}/projects/7/merge_requests",
                                    {"target_project_id": 8})]:
            for word in "--no", "--once":
                passes = pool.submit(opens)
                assert answer(lab, word) == "a pull request to stranger/loot"
                assert passes.result() == (word == "--once")
