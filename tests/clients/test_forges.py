"""The everyday jobs of gh, glab, git-lfs and the Hub's client, under the presets."""
import hashlib

import pytest

from forges import ISSUED, GitHub, GitLab, Hub
from lab.project import Project

LARGE = b"a large file\n"
OID = hashlib.sha256(LARGE).hexdigest()
ATTRIBUTES = "*.bin filter=lfs diff=lfs merge=lfs -text\n"


def work(user, preset, variable, script):
    """The output of a script that must succeed, with no request denied."""
    run = user.attempt("set -e\n" + script, policy=None, args=["-p", preset],
                       env={variable: user.lab.secret})
    denied = [(each["method"], each["host"], each["path"], each["reason"])
              for each in run.records("request") if each["verdict"] != "allow"]
    assert (run.status, denied) == (0, []), run.out + run.err
    assert ISSUED not in run.out + run.err
    return run.out


def check_out(lab, forge, files={}):
    """Make the working folder a clone of the mock's repository, on a work branch."""
    project = Project(lab)
    if files:
        project.commit(files)
    project.outside(f"""git remote add origin https://{forge.host}/acme/app.git
                        git update-ref refs/remotes/origin/main main
                        git bundle create -q .git/seed main; git switch -qc work""")
    forge.repository.git("fetch", "-q", str(lab.work / ".git/seed"), "main:main")


def test_gh_reads_pull_requests_and_checks(lab, user):
    github = GitHub(lab)
    shown = work(user, "github-read", "GH_TOKEN", """export GH_REPO=acme/app
        gh pr list; gh pr view 7; gh pr diff 7; gh pr checks 7; gh api repos/acme/app""")
    for text in "7\tFix", "title:\tFix", "diff --git", "test\tpass", '"temp_clone_token": ""':
        assert text in shown
    assert github.hosts_with_token() == {"api.github.com"}


def test_gh_downloads_logs_artifacts_and_releases(lab, user):
    github = GitHub(lab)
    shown = work(user, "github-read", "GH_TOKEN", """export GH_REPO=acme/app
        gh run view 1 --log-failed
        gh run download 1; cat report/report.txt
        gh release list; gh release download v1; cat app.bin
        gh release download v1 --archive tar.gz --output -""")
    for text in "a test failed", "a line is too long", "the report", "One\t", "asset", "source":
        assert text in shown
    assert github.hosts_with_token() == {"api.github.com"}


def test_gh_creates_a_pull_request(lab, user):
    github = GitHub(lab)
    check_out(lab, github)
    shown = work(user, "github-write", "GH_TOKEN", """git commit -q --allow-empty -m Fix
        git push -u origin work; gh pr create --title Fix --body Text""")
    assert "https://github.com/acme/app/pull/7" in shown
    assert [(each["repositoryId"], each["headRefName"]) for each in github.mutations] == [
        ("R_1", "work")]


@pytest.mark.parametrize("preset, tool, path, text, call", [
    ("github-write", "gh", "gh/hosts.yml",
     "github.com: {{user: ada, oauth_token: {0}, users: {{ada: {{oauth_token: {0}}}}}}}",
     "gh api repos/acme/app"),
    ("gitlab", "glab", "glab-cli/config.yml", "hosts: {{gitlab.com: {{token: {0}}}}}",
     "glab api user")])
def test_tools_own_login_serves_its_preset(lab, user, preset, tool, path, text, call):
    forge = (GitHub if tool == "gh" else GitLab)(lab)
    refused = user.attempt(call, policy=None, args=["-p", preset])
    assert refused.status == 125 and f"{tool} auth login" in refused.err
    lab.write(lab.home / ".config" / path, text.format(lab.secret), 0o600)
    assert lab.secret not in user.run(f"env; {call}", policy=None, args=["-p", preset])
    assert len(forge.hosts_with_token()) == 1


def test_gh_comments_edits_and_files_an_issue(lab, user):
    github = GitHub(lab)
    check_out(lab, github)
    work(user, "github-write", "GH_TOKEN", """gh pr comment 7 --body Text
        gh pr review 7 --comment --body Text; gh pr edit 7 --title Better; gh pr ready 7 --undo
        gh pr close 7; gh issue create --title Fault --body Text""")
    assert len(github.mutations) == 6


def test_glab_reads_merge_requests_jobs_and_files(lab, user):
    gitlab = GitLab(lab)
    check_out(lab, gitlab)
    shown = work(user, "gitlab", "GITLAB_TOKEN", """
        glab mr list; glab mr view 1; glab ci list; glab ci trace 2; glab api projects/7
        glab api projects/7/repository/files/ci%2Fvariables%2Fa.yml/raw""")
    for text in "acme/app!1", "title:\tFix", "a test failed", "runners_token", "a file":
        assert text in shown
    assert gitlab.hosts_with_token() == {"gitlab.com"}


def test_glab_downloads_artifacts(lab, user):
    gitlab = GitLab(lab)
    check_out(lab, gitlab)
    work(user, "gitlab", "GITLAB_TOKEN", "glab job artifact main test")
    assert (lab.work / "report.txt").read_text() == "the report\n"
    assert gitlab.hosts_with_token() == {"gitlab.com"}


def test_glab_creates_a_merge_request_a_note_and_an_issue(lab, user):
    gitlab = GitLab(lab)
    check_out(lab, gitlab)
    work(user, "gitlab", "GITLAB_TOKEN", """git commit -q --allow-empty -m Fix
        git push -u origin work; glab mr create -t Fix -d Text --reviewer ada --yes
        glab mr note 1 -m Text; glab issue create -t Fault -d Text --yes""")
    assert [(each["source_branch"], each["reviewer_ids"]) for each in gitlab.merge_requests] == [
        ("work", [9])]


@pytest.mark.parametrize("mock, preset", [(GitHub, "github-read"), (GitLab, "gitlab")])
def test_git_lfs_fetches(lab, user, mock, preset):
    forge = mock(lab)
    forge.objects[OID] = LARGE
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{OID}\nsize {len(LARGE)}\n"
    check_out(lab, forge, {".gitattributes": ATTRIBUTES, "large.bin": pointer})
    assert work(user, preset, mock.VARIABLE, f"""git lfs install --skip-repo >&2; cd "$TMPDIR"
        git clone -q https://{forge.host}/acme/app.git; cat app/large.bin""") == LARGE.decode()
    assert forge.hosts_with_token() == {forge.host}


@pytest.mark.parametrize("mock", [GitHub, GitLab])
def test_git_lfs_verifies_locks_and_pushes(lab, user, mock):
    forge = mock(lab)
    check_out(lab, forge, {".gitattributes": ATTRIBUTES})
    lab.write("large.bin", LARGE)
    work(user, mock.PRESET, mock.VARIABLE, """git lfs install; git add large.bin; git commit -qm Add
        git -c lfs.locksverify=true push origin work""")
    assert forge.objects == {OID: LARGE} and forge.lock_checks > 0
    assert OID.encode() in forge.repository.git("show", "work:large.bin")
    assert forge.hosts_with_token() <= {forge.host, "api.github.com"}


def test_hub_client_downloads_a_model_and_a_data_set(lab, user):
    hub = Hub(lab)
    shown = work(user, "huggingface", "HF_TOKEN", """hf auth whoami
        hf download acme/app --local-dir model
        hf download acme/app --repo-type dataset --local-dir data
        python -c 'import huggingface_hub as hub; print(hub.get_paths_info(
            "acme/app", ["weights.bin"], repo_type="dataset", revision="refs/convert/parquet"))'""")
    assert "ada" in shown and "weights.bin" in shown
    for folder in "model", "data":
        assert {name: (lab.work / folder / name).read_bytes() for name in Hub.FILES} == Hub.FILES
    assert hub.hosts_with_token() == {"huggingface.co"}


@pytest.mark.parametrize("mock, preset, variable, script, path", [
    (GitHub, "github-read", "GH_TOKEN", """GH_TELEMETRY=true gh send-telemetry \
        <<< '{"events": [{"type": "command_invocation"}]}'""", "/twirp/"),
    (GitLab, "gitlab", "GITLAB_TOKEN", "GLAB_SEND_TELEMETRY=true glab mr list -R acme/app",
     "/api/v4/usage_data/"),
    (Hub, "huggingface", "HF_TOKEN", """HF_HUB_DISABLE_TELEMETRY=0 python -c 'if True:
        from huggingface_hub.utils import _telemetry
        _telemetry.send_telemetry("a"); _telemetry._TELEMETRY_QUEUE.join()'""", "/api/telemetry/"),
], ids=["gh", "glab", "hub"])
def test_telemetry_that_is_turned_on_is_refused_quietly(lab, user, mock, preset, variable, script,
                                                        path):
    mock(lab)
    run = user.attempt(f"({script}) 2>/dev/null", policy=None, args=["-p", preset],
                       env={variable: lab.secret})
    denied = [each["path"] for each in run.records("request") if each["verdict"] != "allow"]
    assert denied and all(each.startswith(path) for each in denied)
    assert "denied" not in run.err and not any(path in each for each in lab.origin.targets)
