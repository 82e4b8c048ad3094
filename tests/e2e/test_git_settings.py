"""The user's git settings and forge logins come along, less credentials."""
import shutil

import pytest

from lab.project import Project

TOKEN = "ghp_" + "d3c0yD3c0y" * 3 + "abcdef"
HEX = "9f86d081884c7d659a2feaa0c55ad015"

KEPT = {
    "alias.st": "status -sb",
    "alias.lg": "log --graph --pretty=format:'%Cred%h%Creset -%C(yellow)%d%Creset %s %Cgreen(%cr) "
                "%C(bold blue)<%an>%Creset' --abbrev-commit --date=format:%Y-%m-%dT%H:%M:%S",
    "alias.recent": "!git for-each-ref --format='%(committerdate:iso8601) %(refname:short)' "
                    "refs/heads/ | sort -k 2 --key=1 2>/dev/null",
    "alias.root": "diff 4b825dc642cb6eb9a060e54bf8d69288fbee4904 HEAD",
    "alias.token": '!curl -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/user',
    "alias.pr": "!f() { git fetch -fu ${2:-origin} refs/pull/$1/head:pr/$1; }; f",
    "push.autosetupremote": "true", "core.pager": "less -FRX", "core.editor": "vim -c startinsert",
    "init.defaultbranch": "trunk", "rebase.autosquash": "true", "color.diff.meta": "#3fa7c9 bold",
    "delta.syntax-theme": "Monokai Extended", "github.user": "ada", "http.postbuffer": "524288000",
    "merge.conflictstyle": "zdiff3", "branch.sort": "-committerdate", "diff.colormoved": "zebra",
    "url.https://mirror.test/.insteadof": "https://a.test/", "url.git@b.test:.insteadof": "b:",
    "remote.origin.fetch": "+refs/pull/*/head:refs/remotes/origin/pr/*",
    "diff.py.xfuncname": "^[ \\t]*((class|(async[ \\t]+)?def)[ \\t].*)$",
}
DROPPED = {
    "credential.helper": "store", "credential.https://a.test.username": "decoy",
    "core.askpass": "decoy", "http.https://a.test.extraheader": "X: decoy",
    "http.cookiefile": "decoy", "http.proxy": "http://decoy.test", "http.sslverify": "false",
    "http.https://a.test.sslcainfo": "/decoy", "http.sslkey": "/decoy", "core.gitproxy": "decoy",
    "remote.origin.proxy": "decoy.test:1", "github.token": "decoy", "sendemail.smtppass": "decoy",
    "tool.id": HEX, "tool.note": TOKEN, "url.https://x:decoy@a.test/.insteadof": "a:",
    "url.git@github.com:.insteadof": "https://github.com/",
    "url.ssh://git@a.test/.pushinsteadof": "https://a.test/",
}
SECRET_ALIASES = [
    "push https://x:decoy@a.test/b", f"!GH={TOKEN} gh pr list", "!curl -u ada:decoy a.test",
    "-c http.extraHeader='Authorization: Bearer decoy-decoy-decoy' fetch", f"!notify {HEX}",
    "!curl -H 'Private-Token: decoy1' a.test", "!API_KEY='decoy1' tool", "!tool --password decoy1",
    "!curl https://a.test/?access_token=decoy1", "!echo made-up-secret-5f1c09e7"]


@pytest.fixture
def user(lab):
    return Project(lab)


def configure(lab, settings):
    text = (lab.home / ".gitconfig").read_text()
    for key, value in settings.items():
        section, *middle, name = key.split(".")
        quoted = str(value).replace("\\", "\\\\").replace('"', '\\"')
        text += f'[{section} "{".".join(middle)}"]' if middle else f"[{section}]"
        text += f'\r\n{name} = "{quoted}"\r\n'
    lab.write(lab.home / ".gitconfig", text)


def test_settings_come_along_less_credentials_and_ways_round_the_proxy(lab, user):
    aliases = {f"alias.s{i}": alias for i, alias in enumerate(SECRET_ALIASES)}
    configure(lab, KEPT | DROPPED | aliases | {"lfs.url": "https://x:decoy@a.test/lfs"})
    box = lab.start()
    listed = dict(entry.split("\n") for entry in box.sh("git config -lz").out.split("\0")[:-1])
    assert {key: listed.get(key) for key in KEPT} == KEPT and not DROPPED.keys() & listed.keys()
    assert listed["lfs.url"] == "https://a.test/lfs"
    assert [alias for key, alias in aliases.items() if "may hold a secret" not in listed[key]] == []
    assert box.sh(f"cat /run/keymoat/git* ~/.gitconfig | grep -i 'decoy\\|d3c0y\\|{HEX}'").out == ""
    assert box.sh("git st").out == "## main\n"
    refused = box.sh("git s0 \"it's\"")
    assert refused.status == 1 and "alias.s0 in your git settings may hold a secret" in refused.err


def test_include_for_a_folder_applies_by_way_of_a_link(lab, user):
    (lab.home / "job").symlink_to(lab.work)
    lab.write(lab.home / "for-job", "[user]\nemail = job@a.test\n")
    configure(lab, {"includeIf.gitdir:~/job/.path": "for-job"})
    env = {"PWD": str(lab.home / "job")}
    assert lab.run("git config user.email", env=env).out == "job@a.test\n"


def test_rewrites_end_at_https_where_a_preset_serves_the_host(lab, user):
    configure(lab, {"url.git@github.com:.insteadOf": "https://github.com/",
                    "url.git@github.com:acme/.insteadOf": "acme:"})
    run = lab.run("for url in https://github.com/acme/a acme:a; do git ls-remote --get-url $url; "
                  "done", policy="include: github-read")
    assert run.out == "https://github.com/acme/a\n" * 2


def test_hooks_templates_and_named_files_work(lab, user):
    lab.write(lab.home / "dotfiles/check", "#!/bin/sh\necho checked >&2; ! test -e bad", 0o755)
    lab.write(lab.home / "dotfiles/private", "decoy")
    lab.write(lab.home / "hooks/post-commit", f"#!/bin/sh\nnotify {TOKEN}", 0o755)
    (lab.home / "hooks/pre-commit").symlink_to("../dotfiles/check")
    shutil.copytree("/usr/share/git-core/templates", lab.home / "template")
    lab.write(lab.home / "template/info/exclude", "*.tmp\n")
    lab.write(lab.home / ".message", "Subject")
    configure(lab, {"core.hooksPath": "~/hooks", "init.templateDir": lab.home / "template",
                    "commit.template": "~/.message", "core.editor": "sed -i s/^Subject/Subject2/"})
    run = lab.run("""git commit -q --allow-empty; git log -1 --format=%s
        touch bad; ! git commit -q --allow-empty -m bad || exit
        git init -q /tmp/new; cat /tmp/new/.git/info/exclude
        cat ~/hooks/post-commit ~/dotfiles/private || true; ! touch ~/hooks/new""")
    assert (run.status, run.out, run.err.count("checked\n")) == (0, "Subject2\n*.tmp\n", 2)
    assert f"add --read {lab.home}/hooks/post-commit" in run.err
    shown = lab.run("cat ~/hooks/post-commit", args=["--read", lab.home / "hooks/post-commit"])
    assert TOKEN in shown.out and shown.err == ""

    lab.write(lab.home / "hooks/bound", lab.secret)
    run = lab.run("cat ~/hooks/bound ~/hooks/pre-commit /run/keymoat/git-*", policy="""
        fs: {deny: [~/.message, ~/dotfiles]}
        services:
          a: {hosts: a.test, allow: all, credential: {env: KEY, from: {file: ~/hooks/bound}}}""")
    assert (run.status, run.out) == (1, "")


def test_workload_cannot_choose_a_folder_of_hooks_to_be_shown(lab, user):
    lab.write(lab.home / "private/file", "decoy")
    (lab.work / "link").symlink_to(lab.home / "private")
    lab.write("shared", "[init]\ntemplateDir = ~/private\n[commit]\ntemplate = ~/private/file\n")
    configure(lab, {"core.hooksPath": lab.work / "link", "include.path": lab.work / "shared"})
    run = lab.run("cat ~/private/file link/file /run/keymoat/git*")
    assert "decoy" not in run.out and run.err.count("does not apply inside") == 3


def test_program_out_of_view_fails_with_the_fix(lab, user):
    tool = lab.write(lab.home / "scripts/tool", "#!/bin/sh\necho ran", 0o755)
    configure(lab, {"alias.x": "!sh $HOME/scripts/tool", "core.editor": "~/scripts/tool"})
    run = lab.run("git x || git commit --allow-empty")
    assert run.status != 0 and run.err.count(f"add --read {tool}\n") == 2
    assert lab.run("git x", args=["--read", tool]).out == "ran\n"


# The forges' own programs

def install(lab, folder, name, script):
    lab.write(folder / name, f"#!/bin/sh\n{script}", 0o755)
    return {"PATH": f"{folder}:/usr/bin:/bin"}


@pytest.mark.parametrize("preset, tool, words, variable, url", [
    ("github-write", "gh", "auth token --hostname github.com", "GH_TOKEN", "api.github.com/user"),
    ("gitlab", "glab", "config get token --host gitlab.com", "GITLAB_TOKEN",
     "gitlab.com/api/v4/user")])
def test_preset_falls_back_on_the_tools_login(lab, preset, tool, words, variable, url):
    env = install(lab, lab.home / "bin", tool, f'[ "$*" = "{words}" ] && cat ~/login')
    script = f'env; curl -s -H "Authorization: Bearer ${variable}" https://{url}'
    run = lab.run(script, policy=f"include: {preset}", env=env)
    assert run.status == 125 and variable in run.err and f"'{tool} auth login'" in run.err

    lab.write(lab.home / "login", lab.secret + "\n")
    assert lab.secret not in lab.run(script, policy=f"include: {preset}", env=env).out
    assert lab.origin.last.headers["authorization"] == f"Bearer {lab.secret}"
    lab.run(script, policy=f"include: {preset}", env=env | {variable: "made-up-other-token"})
    assert lab.origin.last.headers["authorization"] == "Bearer made-up-other-token"


def test_gh_is_not_asked_for_reading_nor_where_the_workload_could_plant_it(lab, user):
    script = f"touch {lab.home}/ran; echo made-up-token"
    env = install(lab, lab.home / "bin", "gh", script)
    assert lab.run("test -z ${GH_TOKEN-}", policy="include: github-read", env=env).status == 0
    lab.write("sub/file", "")
    for planted in install(lab, lab.work / "bin", "gh", script), env | {
            "GH_CONFIG_DIR": str(lab.work / "gh")}:
        for folder in lab.work, lab.work / "sub":
            run = lab.run("true", policy="include: github-write", env=planted, cwd=folder)
            assert run.status == 125
    assert not (lab.home / "ran").exists()


def test_earlier_run_chooses_nothing_that_is_copied_in(lab):
    user, dotfiles = Project(lab), lab.home / "dotfiles"
    diary = lab.write(lab.home / "private/diary", "decoy-content\n")
    for name in "ignore", "message", "more", "hooks/own":
        lab.write(dotfiles / name, "# own\n")
    user.outside("""git config --global core.excludesFile ~/dotfiles/ignore
        git config --global commit.template ~/dotfiles/message
        git config --global core.hooksPath ~/dotfiles/hooks
        git config --global include.path ~/dotfiles/more""")
    assert lab.run(f"""ln -sf {diary} ignore; ln -s {diary.parent} hooks/all
        echo '# edited' > message; git config -f more alias.own status
        for key in core.attributesFile mailmap.file; do git config -f more $key {diary}; done
        git config -f more init.templateDir {diary.parent}""",
                   cwd=dotfiles, policy="fs: {git: writable}").status == 0
    run = lab.run("""! grep -Rs decoy-content ~ /run/keymoat
        cat $(git config commit.template) ~/dotfiles/hooks/own; git own -s""")
    assert run.out == "# edited\n# own\n" and "does not apply inside" in run.err
    run = lab.run("grep -ls decoy-content /run/keymoat/git*", args=["--read", diary])
    assert run.out.count("\n") == 3


def test_global_ignores_apply_in_the_project_that_holds_them(lab):
    user = Project(lab)
    user.commit({"ignore": "*.private\n"})
    user.outside(f"git config --global core.excludesFile {lab.work}/ignore; touch a.private")
    lab.write(".env", "PASSWORD=decoy\n")
    assert lab.run("git status -s; ln -sf .env ignore").out == ""
    for folder in lab.work, lab.folder("other"):
        assert lab.run("grep -Rs decoy /run/keymoat", cwd=folder).out == ""
