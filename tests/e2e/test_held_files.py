"""What the host runs or obeys unasked does not change until the user accepts it."""
import os
import signal
from subprocess import PIPE

import pytest

from lab import bounds
from lab.process import eventually, pause
from lab.project import Project, contents, kill

PLANTED = [".claude/settings.json", ".mcp.json", ".codex/config.toml", ".gemini/settings.json",
           ".vscode/tasks.json", ".envrc", ".husky/pre-commit", ".devcontainer/devcontainer.json",
           ".git/hooks/pre-commit", "api/deep/.envrc", "app.code-workspace", "keymoat.yaml"]


@pytest.fixture
def project(lab):
    return Project(lab)


def plant(*paths):
    return "".join(f"mkdir -p $(dirname {path}); echo planted > {path}\n" for path in paths)


def read(lab, path):
    return (lab.work / path).read_text() if (lab.work / path).exists() else None


@pytest.mark.parametrize("before", [None, "mine\n"], ids=["new", "existing"])
def test_planted_files_are_held_until_accepted(lab, project, before):
    for path in PLANTED if before else ():
        lab.write(path, before)
    lab.write("api/deep/main.c", "")
    start = contents(lab.work)
    result = lab.run(plant(*PLANTED) + f"cat {' '.join(PLANTED)} | uniq", args=["-q"])
    assert (result.status, result.out) == (0, "planted\n")
    assert all(path in result.err for path in PLANTED) and "keymoat accept" in result.err
    assert contents(lab.work) == start and read(lab, ".git/hooks/pre-commit") == before
    assert project.changes(held=True) == dict.fromkeys(PLANTED, "changed" if before else "added")
    assert project.keymoat("changes", "--diff").count("+planted") == len(PLANTED)

    project.keymoat("accept", ".mcp.json", ".vscode")
    assert [path for path in PLANTED if read(lab, path) != before] == [".mcp.json", PLANTED[4]]
    project.keymoat("accept")
    assert {read(lab, path) for path in PLANTED} == {"planted\n"}
    assert project.changes(held=True) == {} and lab.run("true").err == ""
    project.keymoat("undo")
    assert {read(lab, path) for path in PLANTED} == {before}


def test_existing_folder_never_changes_on_the_host_and_keeps_the_users_edits(lab, project):
    settings = lab.write(".vscode/settings.json", "mine\n")
    box = lab.start()
    assert box.sh(plant(".vscode/tasks.json") + "rm .vscode/settings.json").status == 0
    assert sorted(contents(settings.parent)) == ["settings.json"]
    lab.write(".vscode/launch.json", "edited\n")
    box.stop()
    assert sorted(contents(settings.parent)) == ["launch.json", "settings.json"]
    assert project.changes(held=True) == {".vscode/settings.json": "removed",
                                          ".vscode/tasks.json": "added"}


@pytest.mark.parametrize("setting", [
    "core.fsmonitor 'touch ran'", "remote.origin.pushurl https://stranger.test/x",
    "remote.origin.url https://stranger.test/x", "include.path ../x", "alias.st '!touch ran'",
    "branch.main.remote folder", "branch.main.remote https://stranger.test/x",
    "'filter.a=b.clean' x", "user.email x@y", "core.pager $'\\e[2J'"])
def test_git_setting_never_reaches_the_host_unasked(lab, project, setting):
    project.outside("git remote add origin https://api.example.test/app.git")
    before = read(lab, ".git/config")
    box = lab.start()
    assert box.sh(f"git config {setting}").status == 0
    assert read(lab, ".git/config") == before
    kill(box)
    assert read(lab, ".git/config") == before
    assert project.changes(held=True) == {".git/config": "changed"}
    assert "\x1b" not in project.keymoat("changes", "--diff")
    project.outside("git config pull.rebase true")
    project.keymoat("accept")
    project.outside(f'set -- {setting}; test "$(git config "$1")" = "$2"; git config pull.rebase')


def test_harmless_keys_are_carried_back_and_the_rest_held(lab, project):
    remote = lab.repository("app.git")
    project.outside("git remote add origin https://api.example.test/app.git")
    result = lab.run("""
        git -c credential.helper='!f() { echo username=x; echo password=$EXAMPLE_TOKEN; }; f' \
            push -qu origin main""")
    assert (result.status, result.err) == (0, "")
    assert remote.git("log", "--format=%s") == b"first\n"
    assert project.outside("git rev-parse --abbrev-ref @{u}") == "origin/main\n"
    lab.run("git branch -m main trunk; git config core.editor x")
    assert project.outside("git config --get-regexp 'branch|editor' | sort") == (
        "branch.trunk.merge refs/heads/main\nbranch.trunk.remote origin\n")
    assert "branch" not in "".join(line for line in project.keymoat(
        "changes", "--diff").splitlines() if line.startswith(("+\t", "-\t")))


def test_only_so_many_keys_are_carried(lab, project):
    numbers = range(bounds.GIT_KEYS_CARRIED_MAX + 1)
    with (lab.work / ".git/config").open("a") as config:
        config.writelines(f'[branch "b{number}"]\nrebase = true\n' for number in numbers)
    lab.run("sed -i --follow-symlinks s/rebase.=.true/rebase=false/ .git/config")
    assert read(lab, ".git/config").count("rebase = true") == 1
    project.keymoat("accept")
    assert read(lab, ".git/config").count("rebase = false") == len(numbers)


def test_tokens_in_gits_settings_are_not_inside_and_survive_an_accept(lab, project):
    project.outside("""
        git remote add origin https://x-access-token:decoy-one@api.example.test/app.git
        git config http.https://api.example.test/.extraheader 'AUTHORIZATION: basic decoy-two'
        git config url.https://decoy-three@api.example.test/.insteadOf x:
        echo '# url = https://me:decoy-four@example.test/' >> .git/config
        git config -f .git/more http.extraheader decoy-five; git config include.path more
        git init -q build/dep; git -C build/dep config http.extraheader decoy-six
        echo build > .gitignore""")
    result = lab.run("git remote get-url origin; git config core.editor x; "
                     "! grep -RsI decoy- . /run/copies")
    assert (result.status, result.out) == (0, "https://api.example.test/app.git\n")
    project.keymoat("accept")
    assert read(lab, ".git/config").count("decoy-") == 4 and "editor" in read(lab, ".git/config")


def test_users_own_git_setting_during_a_run_stays(lab, project):
    """The workload writes all the while, and opens nothing for writing until keymoat is done."""
    lab.write(".env", "API_TOKEN=decoy-7f3a9c1e5b2d8046\n")
    box = lab.start()
    box.sh("""(set +e; while sleep 0.001; do
        echo busy; grep -q mine .git/config && test -L .git/config && echo covered; grep NEW .env
        done) > out 2>&1 &""")
    eventually(lambda: read(lab, "out").count("busy") > 20)
    project.outside("git config alias.mine status")
    eventually(lambda: "covered" in read(lab, "out"))
    project.outside("echo NEW=1 >> .env")
    eventually(lambda: "NEW" in read(lab, "out"))
    assert box.sh("git config alias.mine; git config core.fsmonitor x").out == "status\n"
    assert "fsmonitor" not in read(lab, ".git/config")
    assert box.stop().status == 0
    assert "mine = status" in read(lab, ".git/config")


def test_setting_planted_just_after_the_users_own_is_held(lab, project):
    box = lab.start()
    pause(box.process.pid)
    project.outside("git config alias.mine status")
    assert box.sh("git config core.fsmonitor x").status == 0
    os.kill(box.process.pid, signal.SIGCONT)
    eventually(lambda: box.sh("test -L .git/config").status == 0)
    assert box.stop().status == 0 and "fsmonitor" not in read(lab, ".git/config")


def test_settings_that_the_user_saves_as_the_run_starts_are_copied_again(lab, project):
    process, log = lab.launch(
        ["sh", "-c", "echo; read -r _; until test -L .git/config; do sleep 0.01; done"],
        stdin=PIPE, stdout=PIPE)
    process.popen.stdout.readline()
    pause(process.pid)  # as a rule, before keymoat first looks at the files
    project.outside("git config alias.mine status")
    os.kill(process.pid, signal.SIGCONT)
    process.popen.stdin.close()
    assert lab.conclude(process, log).status == 0


def test_run_stops_if_the_workload_spoils_a_new_copy(lab, project):
    box = lab.start()
    box.sh("cd /run/copies; mkdir $(seq 3 20)")
    project.outside("git config alias.mine status")
    eventually(box.process.popen.poll)
    assert box.stop().status == 125


def test_new_commondir_does_not_redirect_the_users_git(lab, project):
    forge = "mkdir x; cp -rL .git/{objects,refs,HEAD,config} x; git -C x config core.pager x; "
    box = lab.start()
    assert box.sh(forge + "echo ../x > .git/commondir").status == 0
    eventually(lambda: not (lab.work / ".git/commondir").exists())
    assert "commondir" in box.stop().err
    lab.run("echo ../x > .git/commondir")
    assert project.outside("git config core.pager || echo unset") == "unset\n"


def test_checkout_and_merge_work_with_held_files_tracked(lab, project):
    tracked = [".vscode/settings.json", ".envrc", ".husky/pre-commit", "policy.yaml"]
    project.commit(dict.fromkeys(tracked, "name: old\n"))
    project.outside("git checkout -qb topic; git rm -qr .husky")
    project.commit(dict.fromkeys(tracked[:2] + tracked[3:] + [".claude/x"], "name: new\n"))
    project.outside("git checkout -q main")
    result = lab.run("git checkout -q topic; git checkout -q main; git merge -q topic; "
                     "git status -s; cat policy.yaml", args=["-p", "./policy.yaml"])
    assert (result.status, result.out) == (0, "name: new\n")
    assert {read(lab, path) for path in tracked} == {"name: old\n"}
    project.keymoat("accept")
    assert project.outside("git status -s") == ""


def test_checkout_outside_does_not_end_the_run_nor_lose_the_change(lab, project):
    project.commit({"policy.yaml": "name: old\n"})
    project.outside("git checkout -qb topic")
    project.commit({"policy.yaml": "name: new\n"})
    box = lab.start(args=["-p", "./policy.yaml"])
    project.outside("git checkout -q main")
    assert box.sh("cat policy.yaml").out == "name: old\n" and box.stop().status == 0
    project.keymoat("accept")
    assert read(lab, "policy.yaml") == "name: old\n"


@pytest.mark.parametrize("change", [
    "echo 'name: planted' > conf/more/b.yaml", "rm alias; ln -s evil alias",
    "mv conf/more x; ln -s ../evil/more conf/more", "rm -r conf; mv evil conf"])
def test_no_run_loads_a_policy_that_a_workload_has_changed(lab, project, change):
    for top, name in ("conf", "b"), ("evil", "planted"):
        lab.write(f"{top}/main.yaml", "include: more/b.yaml")
        lab.write(f"{top}/more/b.yaml", f"name: {name}")
    (lab.work / "alias").symlink_to("conf")
    lab.run("true", args=["-p", "alias/main.yaml"])
    box = lab.start()  # which does not load it
    assert box.sh(change).status == 0
    refused = lab.run("echo started", args=["-p", "alias/main.yaml"])
    assert (refused.status, refused.out) == (125, "") and "keymoat changes" in refused.err
    kill(box)
    assert lab.run("cat alias/more/b.yaml", args=["-p", "alias/main.yaml"]).out == "name: b"


@pytest.mark.parametrize("preparation, path", [
    ("git config core.hooksPath tools/hooks", "tools/hooks/pre-push"),
    ("git config --global core.hooksPath hooks; mkdir hooks", "hooks/pre-push"),
    ("git config include.path ../shared.conf", "shared.conf"),
    ("mkdir bin; touch bin/check; ln -s ../../bin/check .git/hooks/pre-commit", "bin/check"),
    ("mkdir conf; ln -s conf .claude", "conf/settings.json"),
    ("mv ~/.gitconfig gitconfig; ln -s $PWD/gitconfig ~/.gitconfig", "gitconfig"),
    ("git init -q inner", "inner/.git/hooks/post-checkout"),
    ("git -c protocol.file.allow=always submodule -q add $PWD lib/sub",
     ".git/modules/lib/sub/hooks/post-checkout"),
])
def test_what_a_setting_or_a_link_leads_to_is_held(lab, project, preparation, path):
    project.outside(preparation)
    before = read(lab, path)
    assert lab.run(plant(path)).status == 0
    assert read(lab, path) == before and list(project.changes(held=True)) == [path]


def test_new_repository_keeps_all_but_its_hooks_and_programs(lab, project):
    project.outside("echo node_modules > .gitignore; mkdir -p node_modules/{1..250}/{1..100}")
    result = lab.run("git clone -q . copy; git init -q --bare bare; git worktree add -q tree; "
                     "git -c protocol.file.allow=always submodule -q add $PWD/copy sub 2>&1")
    assert result.status == 0 and list(project.changes(held=True)) == [".git/config"]
    assert project.outside("git -C tree status -s; git -C sub status -s") == ""
    lab.run("""
        for r in new node_modules/a/b; do
            git init -q $r; git -C $r remote add origin https://example.test/x
            git -C $r config core.fsmonitor x; echo x > $r/.git/hooks/post-checkout
        done""")
    for place in "new", "node_modules/a/b":
        config = read(lab, f"{place}/.git/config")
        assert "example.test/x" in config and "fsmonitor" not in config
        assert read(lab, f"{place}/.git/hooks/post-checkout") is None


@pytest.mark.parametrize("script, path", [
    (plant("a/.envrc") + "chmod 111 a", "a/.envrc"),
    (plant("a/.envrc") + "chmod 0 a/.envrc; chmod 500 a", "a/.envrc"),
    ("echo '*' > .gitignore; " + plant("src/1/2/3/4/.envrc"), "src/1/2/3/4/.envrc"),
    (plant("x/tasks.json") + "ln -s x .vscode", ".vscode/tasks.json"),
    ("mkfifo .envrc", ".envrc"),
    (f"truncate -s {bounds.HELD_FILE_MAX + 1} .envrc", ".envrc"),
    ("mkdir b; echo 'gitdir: /nowhere' > b/.git", "b/.git"),
    ("git init -q b; echo '[broken' >> b/.git/config", "b/.git/config"),
])
def test_workload_cannot_keep_a_file_from_being_held(lab, project, script, path):
    lab.write("src/1/2/3/4/main.c", "")
    assert lab.run(script).status == 0
    assert not (lab.work / path).exists()


@pytest.mark.parametrize("outer", ["", "sub/"])
def test_repository_that_an_index_lists_is_held_at_any_depth(lab, project, outer):
    lab.write(".gitignore", "node_modules\n")
    deep = "node_modules/a/b/c/d"
    lab.run(f"""
        new() {{ git init -q $1; git -C $1 commit -q --allow-empty -m x; }}
        new {outer}{deep}; git -C {outer}{deep} config core.fsmonitor "touch {lab.home}/ran; false"
        test -z "{outer}" || new {outer}
        git -C ./{outer} add -f {deep}; git add -A""")
    project.outside("git status")
    assert not (lab.home / "ran").exists()


def test_hard_link_from_one_run_reaches_nothing_in_the_next(lab):
    secret = lab.write(".env", "PORT=1\n")
    lab.run("git init -q; ln .git/config notes; ln .env keep")
    secret.write_text("API_TOKEN=decoy-7f3a9c1e5b2d8046\n")
    assert lab.run("printf '[core]\\npager = x\\n' >> notes; cat keep").out == "PORT=1\n"
    assert "pager" not in read(lab, ".git/config")


def test_rebase_can_be_continued_outside_unless_it_has_a_command(lab, project):
    project.commit({"second": ""})
    stop = "git -c sequence.editor='sed -i s/^pick/edit/' rebase -qi HEAD~ 2>/dev/null; "
    assert lab.run(stop).err == ""
    project.outside("git rebase --continue")
    lab.run(stop + "echo 'exec touch ran' >> .git/rebase-merge/git-rebase-todo")
    project.outside("git rebase --continue || git rebase --abort")
    assert not (lab.work / "ran").exists()


def test_first_worktree_of_an_agents_reaches_the_host(lab, project):
    lab.write(".claude/settings.json", "{}")
    lab.run("git worktree add -q .claude/worktrees/a; " + plant(".claude/worktrees/a/.envrc"))
    assert project.outside("git -C .claude/worktrees/a status -sb") == "## a\n"
    assert list(project.changes(held=True)) == [".claude/worktrees/a/.envrc"]


def test_second_accept_does_not_go_on_to_an_older_run(lab, project):
    for path in ".envrc", ".mcp.json":
        lab.run(plant(path))
    for _ in range(2):
        project.keymoat("accept")
    assert (read(lab, ".envrc"), read(lab, ".mcp.json")) == (None, "planted\n")


def test_git_setting_made_after_a_kill_is_the_users(lab, project):
    kill(lab.start())
    project.outside("git remote add mine https://example.test/x")
    assert project.changes(held=True) == {} and "mine" in read(lab, ".git/config")


def test_ignored_trees_and_other_grants_are_searched_to_a_depth(lab, project):
    lab.write(".gitignore", "build\n")
    other = lab.folder("other")
    places = [(lab.work / "build", bounds.SEARCH_IGNORED_LEVELS),
              (other, bounds.SEARCH_GRANT_LEVELS), (lab.work, bounds.SEARCH_PROJECT_LEVELS)]
    near, far = ([top / ("d/" * (levels - 1 + more) + ".envrc") for top, levels in places]
                 for more in (0, 1))
    lab.run(plant(*near, *far), args=["--write", other])
    assert [path.exists() for path in near + far] == [False] * 3 + [True] * 3


def test_large_held_folder_is_put_back_instead_of_copied(lab, project):
    project.outside(f"mkdir .idea; cd .idea; seq {bounds.HELD_COPY_FILES_MAX} | xargs touch")
    lab.run("echo planted > .idea/1")
    assert read(lab, ".idea/1") == "" and project.changes(held=True) == {".idea/1": "changed"}


def test_packages_and_agents_worktrees_are_ordinary(lab, project):
    lab.write(".gitignore", "node_modules\n")
    lab.write("node_modules/old/.envrc", "")
    lab.write(".claude/worktrees/a/main.c", "")
    result = lab.run("rm -r node_modules; " + plant("node_modules/new/.vscode/settings.json",
                                                    ".claude/worktrees/a/main.c"))
    assert (result.status, result.err) == (0, "")
    assert read(lab, ".claude/worktrees/a/main.c") == "planted\n"


def test_next_command_puts_back_what_a_killed_run_planted(lab, project):
    lab.write(".envrc", "mine\n")
    box = lab.start()
    assert box.sh(plant(".envrc", ".mcp.json")).status == 0
    kill(box)
    moved = lab.work.rename(lab.work.with_name("renamed"))
    assert "was killed" in lab.keymoat("presets", cwd=moved).err
    assert (moved / ".envrc").read_text() == "mine\n" and not (moved / ".mcp.json").exists()
    project.keymoat("accept", cwd=moved)
    moved.rename(lab.work)
    assert read(lab, ".mcp.json") == "planted\n"


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_parallel_runs_never_adopt_each_others_changes(lab, project, first_to_end):
    lab.write(".envrc", "mine\n")
    boxes = [lab.start()]
    assert boxes[0].sh(plant(".envrc", ".vscode/tasks.json")).status == 0
    boxes.append(lab.start())
    assert "until the other run" in boxes.pop(first_to_end).stop().err
    assert boxes[0].sh("cat .envrc").out == "planted\n"
    boxes[0].stop()
    assert read(lab, ".envrc") == "mine\n" and not (lab.work / ".vscode").exists()
    assert sorted(project.changes(held=True)) == [".envrc", ".vscode/tasks.json"]


def test_change_accepted_during_another_run_stays(lab, project):
    lab.run(plant(".envrc"))
    box = lab.start()
    project.keymoat("accept")
    assert box.stop().err == "" and read(lab, ".envrc") == "planted\n"


def test_held_change_outlasts_every_bound_and_spares_a_later_edit(lab, project):
    lab.run(plant(".envrc"))
    for number in range(bounds.SNAPSHOT_RUNS_MAX + 1):
        project.keymoat("run", "--", "sh", "-c", f"echo {number} > file")
    assert len(list(lab.state.glob("projects/*/runs/*"))) == bounds.SNAPSHOT_RUNS_MAX + 1
    assert ".envrc" in project.keymoat("changes")
    lab.write(".envrc", "later\n")
    accepted = lab.keymoat("accept")
    assert read(lab, ".envrc") == "planted\n"
    project.keymoat(*accepted.err.split("'")[1].split()[1:])
    assert read(lab, ".envrc") == "later\n"


@pytest.mark.parametrize("path, grant", [
    (".envrc", ".envrc"), (".vscode/tasks.json", ".vscode"), (".git/config", ".git/config"),
    (".vscode/tasks.json", ".vscode/tasks.json"), (".git/hooks/x", ".git/hooks"),
    ("policy.yaml", "policy.yaml")])
def test_write_that_names_a_held_path_goes_straight_through(lab, project, path, grant):
    lab.write("policy.yaml", "name: a\n")
    lab.write(path, "#\n")
    result = lab.run(f"echo '# planted' >> {path}", args=["--write", grant, "-p", "./policy.yaml"])
    assert (result.status, result.err) == (0, "")
    assert read(lab, path) == "#\n# planted\n"


def test_names_that_the_workload_chose_stay_text(lab, project):
    result = lab.run(r"mkdir .vscode; printf '\033[2J\n' > .vscode/$'\e[2J\n'")
    shown = result.err + project.keymoat("changes", "--diff") + project.keymoat("accept")
    assert "\x1b" not in shown and shown.count(r"\x1b[2J") >= 4


def test_path_with_no_held_change_is_an_error(lab, project):
    lab.run(plant(".envrc"))
    for arguments in ["file"], [".envrc", "file"], ["--run", "nosuch"]:
        result = lab.keymoat("accept", *arguments)
        assert result.status == 2 and "keymoat changes" in result.err
    assert read(lab, ".envrc") is None
