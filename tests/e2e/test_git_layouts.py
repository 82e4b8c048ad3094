"""git works from a subfolder, wherever the git folder is, and with tracked files hidden."""
import hashlib
import os

import pytest

from lab.process import eventually
from lab.project import Project, kill

FILES = {"app/main": "main\n", "app/key": "key\n", "lib/code": "code\n", "lib/deep/key": "key\n",
         ".gitignore": "*.log\n"}

# Each makes $T a checkout of the repository in the working folder.
LAYOUTS = {
    "plain": "git clone -q . $T",
    "worktree": "git worktree add -q $T",
    "bare with worktrees": "git clone -q --bare . $S/b.git; git -C $S/b.git worktree add -q $T",
    "bare beside them": "git clone -q --bare . $T/../.bare; cd $T/..;"
                        "echo 'gitdir: ./.bare' > .git; git worktree add -q $T",
    "submodule": "git -C $T/.. init -q; rmdir $T;"
                 "git -C ${T%/*} -c protocol.file.allow=always submodule -q add $PWD top",
    "separate": "ln -s $S $S/link; git clone -q --separate-git-dir $S/git . $T;"
                "echo gitdir: $S/link/git > $T/.git",
    "link": "git clone -q . $T; mv $T/.git $S; ln -s $S/.git $T/.git",
    "alternates": "git clone -q --shared . $S/middle; git clone -q --shared $S/middle $T",
    "variables": "git clone -q . $T; mv $T/.git $S/git",
    "sparse": "git clone -q . $T; git -C $T sparse-checkout set --sparse-index app",
    "sha256": "git init -q --object-format=sha256 $T; git archive HEAD | tar xC $T; cd $T;"
              "git config index.version 4; git add .; git commit -qm more",
}


@pytest.fixture
def user(lab):
    project = Project(lab)
    project.commit(FILES)
    return project


@pytest.mark.parametrize("start", [".", "app"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_git_works_and_protections_hold(lab, user, layout, start):
    top, store = lab.folder("outer") / "top", lab.folder("store")
    user.outside(f"T={top} S={store}; mkdir $T; {LAYOUTS[layout]}")
    env = {"GIT_DIR": f"{store}/git", "GIT_WORK_TREE": str(top)} if layout == "variables" else {}
    here = {"cwd": top / start, "env": env}
    lab.write(top / "app/.env", "API_KEY=decoy-4f0c9d6e1b7a2385\n")
    user.outside("git config http.extraHeader 'X: decoy'", **here)
    before = user.outside("git rev-parse HEAD; git ls-files -t", **here)
    hook = user.outside("git rev-parse --path-format=absolute --git-path hooks/x", **here).strip()
    # In a sparse checkout these write all the files that the patterns take in.
    resets = "true" if layout == "sparse" else "git stash -q; git reset -q --hard"

    run = lab.run(f"""git status -s; git diff; git log -1 --format=%s; ! cat {top}/app/key || exit
        echo more >> {top}/app/main; git add -A; git commit -qam own
        echo x >> {top}/app/main; {resets}; git checkout -q :/app/main
        git status -s; git show --format= --name-status; touch {hook}
        ! grep -q decoy {top}/app/.env <(git config -l)""",
                  args=["--deny", top / "app/key"], **here)
    assert (run.status, run.out) == (0, "more\nM\tapp/main\n"), run.err
    assert "hooks/x" in run.err and not os.path.exists(hook)
    assert user.outside("git status --porcelain; git fsck --no-dangling", **here) == "?? app/.env\n"
    user.keymoat("undo", **here)
    assert user.outside("git rev-parse HEAD; git ls-files -t", **here) == before
    assert (top / "app/main").read_text() == "main\n"


def test_rest_of_the_checkout_is_read_only_and_shows_only_what_git_holds(lab, user):
    remote = lab.repository("app.git")
    user.outside("""git remote add origin https://api.example.test/app.git
        ln -s lib/code link; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module
        mkdir module; git add .; git commit -qm kinds; rm file""")
    for name in "notes", "lib/code", "lib/debug.log", "lib/.env", "node_modules/x":
        lab.write(name, "decoy")
    before = user.outside("git status --porcelain")
    box = lab.start(cwd=lab.work / "app")
    lab.write(".env", "API_KEY=decoy-4f0c9d6e1b7a2385")
    assert box.sh("grep -r decoy .. || cat ../link ../file; git status -s").out == "code\ntext\n"
    for attempt in "touch ../new", "echo x >> ../lib/code", "cd ..; rm file", "touch ../../beside":
        assert "Read-only file system" in box.sh(attempt).err, attempt
    pushed = box.sh("""echo more >> main; git add -A :/; git commit -qam own
        git -c credential.helper='!f() { echo username=x; echo password=$EXAMPLE_TOKEN; }; f' \
            push -qu origin main""")
    assert (pushed.status, pushed.err) == (0, "")
    assert remote.git("show", "--format=", "--name-status") == b"M\tapp/main\n"
    err = box.stop().err
    assert f"add --read {lab.work}/node_modules" in err
    assert err.count(f"outside the working folder; start in {lab.work},") == 3
    (lab.work / ".env").unlink()
    assert user.outside("git status --porcelain") == before


def test_grants_and_denials_apply_in_the_rest(lab, user):
    for name in "notes", "lib/code", "out/file":
        lab.write(name, "real\n")
    run = lab.run("""cat ../notes; echo more >> ../out/file; ! cat ../lib/deep/key ../file || exit
        git status -s""", cwd=lab.work / "app", args=[
            "--read", "../notes", "--write", "../out", "--deny", "../**/deep", "--deny", "../file"])
    assert (run.status, run.out) == (0, "real\n?? ../notes\n?? ../out/\n"), run.err
    assert lab.run("ls -A ..; git status -s", cwd=lab.work / "app").out.split() == [
        ".git", ".gitignore", "app", "file", "lib"]
    run = lab.run("cat ../lib/code; git commit -q --allow-empty -m own", cwd=lab.work / "app",
                  args=["--read", ".."])
    assert (run.status, run.out) == (0, "real\n")
    assert lab.run("cat ../file", cwd=lab.work / "app", args=["--deny", "../.git"]).status == 1


def test_agents_instructions_in_the_rest_are_no_change_to_git(lab, user):
    user.commit({"CLAUDE.md": "committed\n"})
    lab.write("CLAUDE.md", "edited\n")
    lab.write("CLAUDE.local.md", "own\n")
    lab.write(lab.home / ".claude/CLAUDE.md", f"@{lab.work}/CLAUDE.md @{lab.work}/CLAUDE.local.md")
    run = lab.run("cat ../CLAUDE.md; head -n 1 ../CLAUDE.local.md; git status -s",
                  cwd=lab.work / "app", policy="include: claude-code")
    assert run.out == "committed\nown\n", run.err


def test_rest_follows_the_index_during_a_run_and_between_runs(lab, user):
    first, second = (lab.start(cwd=lab.work / name, args=["--write", "../file"])
                     for name in ("app", "lib"))
    assert first.sh("echo more >> ../file; git commit -qam granted").status == 0
    assert second.sh("git rm -qr deep; echo new > new; git add .; git commit -qm own").status == 0
    eventually(lambda: first.sh("cat ../lib/new; git --no-optional-locks status -s").out == "new\n")
    assert first.sh("echo more >> ../file; git commit -qam still").status == 0
    first.stop()
    second.stop()
    user.outside("git rm -q file; mkdir file; echo in > file/x; chmod +x lib/code")
    user.commit({"lib/new": "newer\n"})
    assert lab.run("cat ../file/x ../lib/new; git status -s", cwd=lab.work / "app").out == (
        "in\nnewer\n")


def test_files_that_have_no_true_copy_are_not_committed_as_changed(lab, user):
    user.outside("git config filter.x.clean base64; git config filter.x.smudge 'base64 -d'")
    user.commit({".gitattributes": "*.enc filter=x\n", "lib/a.enc": "decoy\n", "lib/lost": "x\n"})
    user.outside("rm -f .git/objects/$(git rev-parse :lib/lost | sed 's|..|&/|')")
    before = user.outside("git ls-files -st")
    box = lab.start(cwd=lab.work / "app")
    assert box.sh("grep -r decoy .. || git add -A :/; git diff --cached; echo done").out == "done\n"
    kill(box)
    user.keymoat("changes")
    assert user.outside("git ls-files -st") == before


def test_users_change_to_a_marked_file_is_not_overlooked(lab, user):
    user.outside("git config filter.x.clean base64; git config filter.x.smudge 'base64 -d'")
    user.commit({".gitattributes": "*.enc filter=x\n", "a.enc": "a\n", "b.enc": "b\n"})
    lab.write("a.enc", "before\n")
    box = lab.start(cwd=lab.work / "app")
    lab.write("b.enc", "during\n")
    eventually(lambda: user.outside("git --no-optional-locks status -s") == " M a.enc\n M b.enc\n")
    assert box.sh("git add -A").status != 0
    user.outside("git commit -qm own a.enc; git checkout -q b.enc")
    eventually(lambda: box.sh("git --no-optional-locks status -s; cat ../?.enc").out
               == "YmVmb3JlCg==\nYgo=\n")
    box.stop()
    assert user.outside("git status -s") == "" and "S" not in user.outside("git ls-files -t")


def test_undo_brings_back_no_marks_of_another_run(lab, user):
    user.outside("git update-index --skip-worktree file")
    before = user.outside("git ls-files -t")
    first, second = lab.start(args=["--deny", "app/key"]), lab.start()
    first.stop()
    assert second.sh("git rm -q lib/code").status == 0
    second.stop()
    user.keymoat("undo")
    assert user.outside("git ls-files -t") == before


def test_what_is_only_staged_in_the_rest_is_not_shown(lab, user):
    for name in "lib/code", ".env":
        lab.write(name, "decoy\n")
    user.outside("git add -A; echo decoy > intended; git add -N intended")
    box = lab.start(cwd=lab.work / "app")
    assert box.sh("! grep -rs decoy ..; cat ../file").out == "text\n"
    assert box.sh("git add -A").status != 0
    assert box.sh("echo more >> main; git commit -qm own .").status == 0
    assert user.outside("git status -s") == "A  .env\n A intended\nM  lib/code\n"
    user.outside("git rm -q --cached .env intended; git commit -qm staged")
    eventually(lambda: box.sh("cat ../lib/code").out == "decoy\n")
    assert f"add --read {lab.work}" in box.stop().err


@pytest.mark.parametrize("change", ["echo other > file", "git rm -q file", "mkdir new; : > new/a"])
def test_git_that_cannot_change_the_rest_moves_no_branch(lab, user, change):
    user.outside(f"""git checkout -qb other; {change}; git add -A; git commit -qm other
        git checkout -qb near main; echo near > app/main; git commit -qam near
        git checkout -q main""")
    run = lab.run("""for way in checkout merge rebase 'reset --hard'; do
        ! git $way other || exit; git rebase --quit || true; done
        git symbolic-ref HEAD; git rev-parse main; git checkout -q near""", cwd=lab.work / "app")
    assert run.status == 0 and "outside the working folder" in run.err, run.err
    assert run.out.endswith("refs/heads/main\n" + user.outside("git rev-parse near~"))
    assert user.outside("git status -sb") == "## near\n"


def test_conflict_in_the_rest_is_not_settled_unseen(lab, user):
    user.outside("""git checkout -qb other; echo a > file; git commit -qam a; git checkout -q main
        echo b > file; git commit -qam b; git merge other || true""")
    assert lab.run("git add -A :/", cwd=lab.work / "app").status != 0
    assert user.outside("git status -s") == "UU file\n"


def test_index_and_objects_of_the_workloads_bring_nothing_in(lab, user):
    other = lab.folder("other")
    blob = user.outside("git init -q; echo decoy | git hash-object -w --stdin", cwd=other).strip()
    lab.write("notes", "decoy, not committed")
    here = {"cwd": lab.work / "app"}
    assert lab.run(f"""cd ..; echo {other}/.git/objects > .git/objects/info/alternates
        rm -rf .git/objects/{blob[:2]}; ln -s {other}/.git/objects/{blob[:2]} .git/objects
        git update-index --add --cacheinfo 100644,{blob},notes""", **here).status == 0
    run = lab.run(f"ls ../lib; cat ../notes; git cat-file -p {blob}; ls {other}", **here)
    assert run.status != 0 and "decoy" not in run.out
    assert f"add --read {other}/.git/objects" in run.err

    index = lab.work / ".git/index"
    forged = index.read_bytes()[:-20].replace(b".gitignore", b"../../evil")
    lab.write(index, forged + hashlib.sha1(forged).digest())
    run = lab.run("git status", **here)
    assert run.status != 0 and f"add --read {lab.work}" in run.err
    assert not list(lab.state.rglob("evil"))


@pytest.mark.parametrize("forgery", ["echo gitdir: {} > .git", "ln -s {} .git"])
def test_pointer_that_a_run_could_have_written_is_not_followed(lab, user, forgery):
    other, folder = lab.folder("other"), lab.folder("folder")
    user.outside(f"git clone -q --separate-git-dir {other}/git . {other}/tree")
    forgery = forgery.format(other / "git")
    assert lab.run(f"{forgery}; mkdir below; cd below; {forgery}", cwd=folder,
                   policy="fs: {git: writable}").status == 0
    for start in folder, folder / "below":
        run = lab.run("git log", cwd=start)
        assert run.status != 0 and f"add --write {other}/git" in run.err
    assert lab.run("git log", cwd=folder, args=["--write", other / "git"]).status == 0

    # As from an archive.
    unpacked = lab.folder("unpacked")
    lab.write(unpacked / ".git", f"gitdir: {lab.work}/.git")
    assert lab.run("git log", cwd=unpacked).status != 0


@pytest.mark.parametrize("by_variables", [False, True])
def test_repository_of_dotfiles_is_never_the_project(lab, user, by_variables):
    name = ".dotfiles" if by_variables else ".git"
    env = {"GIT_DIR": f"{lab.home}/{name}", "GIT_WORK_TREE": str(lab.home)}
    lab.write(lab.home / "notes/file", "")
    lab.write(lab.home / ".profile", "decoy")
    user.outside("git init -q; git add .profile; git commit -qm x", cwd=lab.home, env=env)
    run = lab.run(f"test ! -e ~/{name}; test ! -e ~/.profile", cwd=lab.home / "notes",
                  env=env if by_variables else {})
    assert (run.status, run.err) == (0, "")
