"""What the workload sees of the user's files, and what it can change."""
import json
import os
import shlex
import stat
from pathlib import Path

import pytest

from lab import preload
from lab.process import eventually

DECOY = "decoy-content"
ATTEMPTS = ["echo x >> {}", "truncate -s 0 {}", "chmod 777 {}", "rm {}", "mv {} moved",
            "echo x > new; mv new {}", "ln {} link; echo x >> link"]


def fs(**keys):
    return json.dumps({"fs": keys})


def assert_unchangeable(box, path):
    before = path.read_bytes(), path.stat().st_mode
    for attempt in ATTEMPTS:
        assert box.sh(attempt.format(path)).status != 0, attempt
    assert (path.read_bytes(), path.stat().st_mode) == before


def assert_unreadable(box, path):
    result = box.sh(f"cat {path}")
    assert (result.status, result.out) == (1, "")


def assert_refused(result, message):
    assert (result.status, result.out) == (125, "")
    assert message in result.err


# With no grants

def test_only_the_working_folder_is_shared(lab):
    decoys = [lab.write(path, DECOY) for path in (
        lab.home / ".ssh/id_ed25519", lab.home / ".bashrc", lab.root / "other/file", "/run/decoy")]
    lab.callback(os.unlink, "/run/decoy")
    lab.write("given", "given")
    box = lab.start()
    for decoy in decoys:
        for route in decoy, f"/proc/self/root{decoy}", f"/proc/1/root{decoy}":
            assert_unreadable(box, route)
        box.sh(f"echo changed > {decoy}")
        assert decoy.read_text() == DECOY
    assert box.sh("cp given made").status == 0
    assert (lab.work / "made").read_text() == "given"


def test_link_in_the_working_folder_leads_nowhere(lab):
    (lab.work / "link").symlink_to(lab.write(lab.home / ".ssh/id_ed25519", DECOY))
    assert_unreadable(lab.start(), "link")


def test_system_folder_is_read_only_even_where_the_user_owns_it(lab):
    lab.write(lab.etc / "mine/file", DECOY)
    box = lab.start()
    assert box.sh("cat /etc/mine/file").out == DECOY
    assert_unchangeable(box, lab.etc / "mine/file")
    for path in "/etc/mine/new", "/new", "/dev/new":
        assert "Read-only" in box.sh(f"touch {path}").err


def test_temporary_folders_are_private_and_fresh(lab):
    names = " ".join(f"{folder}/{lab.machine.root.name}.new"
                     for folder in ("/tmp", "/var/tmp", "/dev/shm", "/run", "$TMPDIR"))
    first = lab.run(f"touch {names}; stat -c %a $TMPDIR /tmp", env={"TMPDIR": str(lab.logs)})
    assert (first.status, first.out) == (0, "700\n1777\n")
    assert not any(map(os.path.exists, names.replace("$TMPDIR", str(lab.logs)).split()))
    assert lab.run(f"ls {names}").out == ""
    assert lab.run("test $TMP = $TMPDIR", env={"TMP": str(lab.logs)}).status == 0


@pytest.mark.parametrize("place", ["home", "above", "root"])
def test_working_folder_that_holds_the_home_is_refused(lab, place):
    folder = {"home": lab.home, "above": lab.root, "root": "/"}[place]
    assert_refused(lab.run("echo started", cwd=folder), "change to a project's folder")


def test_user_from_a_directory_service_keeps_a_name(lab):
    preload.build(Path(__file__).with_name("programs") / "directory.c",
                  lab.logs / "libnss_lab.so.2")
    (lab.etc / "passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (lab.etc / "nsswitch.conf").write_text("passwd: files lab\n")
    result = lab.run("whoami; id -un 0", env={"LD_LIBRARY_PATH": str(lab.logs)})
    assert result.out == "remote\nroot\n"


# The private home

def test_private_home_persists_for_its_project_alone(lab):
    real = lab.write(lab.home / ".settings", DECOY)
    assert lab.run("echo old > ~/.settings; echo new > ~/draft; mv ~/draft ~/.settings").status == 0
    assert lab.run("echo $HOME; cat ~/.settings").out == f"{lab.home}\nnew\n"
    assert lab.run("cat ~/.settings", cwd=lab.folder("second")).out == ""
    assert real.read_text() == DECOY
    homes = lab.state.glob("projects/*/homes/*")
    assert {stat.S_IMODE(home.stat().st_mode) for home in homes} == {0o700}


def test_project_inside_the_home_shows_none_of_its_neighbours(lab):
    project = lab.write(lab.home / "src/app/file", "mine").parent
    lab.write(lab.home / "src/other/file", DECOY)
    assert lab.run("cat file; ls ..", cwd=project).out == "mineapp\n"


def test_path_in_a_named_step_can_be_pasted_into_a_shell(lab):
    folder = lab.write(lab.home / "Ada's café $(x)/app/file", "").parent
    step = lab.run("touch ../result", cwd=folder).err.partition("; add ")[2]
    assert shlex.split(step) == ["--write", str(folder.parent)]


@pytest.mark.parametrize("place", ["src/app", "src/team/app", ".local/src/app", "go/src/app"])
def test_write_beside_the_project_fails_and_names_the_grant(lab, place):
    folder = lab.write(lab.home / place / "file", "").parent
    lab.spawn("git", "init", "-q", cwd=folder).wait()
    commit = "git -c user.name=A -c user.email=a@example.test commit -q --allow-empty -m x; "
    for attempt in "echo x > ../result", commit + "git worktree add ../new", \
            "cd ..; mkdir -p a/b", 'cp file "$(dirname "$PWD")"', "ln -s file ../link":
        lab.write(folder / "script", attempt)
        result = lab.run(["sh", "script"], cwd=folder)
        assert result.status != 0 and result.err.count(f"add --write {folder.parent}\n") == 1
    other = lab.write(folder.parent / "other/file", "").parent
    assert f"add --write {other}\n" in lab.run("touch ../other/x || true", cwd=folder).err
    assert "--write" not in lab.run("cat ../none; touch /usr/x /x; false", cwd=folder).err
    assert lab.run("mkdir -p ~/.local/share/x ~/go/pkg ~/.cache/x", cwd=folder).err == ""
    assert lab.run("echo x > ../result", cwd=folder, args=["--write", ".."]).status == 0
    assert (folder.parent / "result").exists()


@pytest.mark.parametrize("shell, storm", [
    ("sh", ""), ("bash", ""), ("bash", "trap : USR1; while kill -USR1 $$; do sleep 0.001; done &")])
def test_signals_do_not_make_a_shells_writes_fail(lab, shell, storm):
    """Each file is made while a child's SIGCHLD is on its way."""
    result = lab.run([shell, "-c", f"""{storm}
        for n in $(seq 1000); do true & echo $n > f$n; done; cat f* | wc -l"""])
    assert result.out == "1000\n" and "Interrupted" not in result.err


def test_write_beside_a_project_in_the_home_is_named_at_the_end(lab):
    folder = lab.write(lab.home / "app/file", "").parent
    result = lab.run("echo x > ../result; mkdir ~/.cache", cwd=folder)
    assert result.err.count("\n") == 1 and f"{lab.home}/result was written in the" in result.err


def test_home_reached_by_a_link_is_private_too(lab):
    lab.write(lab.home / ".ssh/id_ed25519", DECOY)
    (lab.root / "alias").symlink_to("home")
    result = lab.run("touch ~/new; ls -A ~/", env={"HOME": str(lab.root / "alias")})
    assert result.out.split() == [".gitconfig", ".pki", "new"]


def test_links_left_in_the_private_home_are_not_followed(lab):
    victim, shared = lab.write(lab.root / "victim/file", DECOY), lab.write(lab.home / "a/b", "b")
    assert lab.run(f"ln -sf {victim} ~/.gitconfig; ln -s {victim.parent} ~/a").status == 0
    assert lab.run("cat ~/a/b", args=["--read", shared]).out == "b"
    assert (os.listdir(victim.parent), victim.read_text()) == (["file"], DECOY)


@pytest.mark.parametrize("name", ["CARGO_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"])
def test_tools_folder_that_is_out_of_view_moves_to_the_private_home(lab, name):
    script, folder = f"mkdir -p ${name}; touch ${name}/new; echo ${name}", lab.folder("scratch")
    assert lab.run(script, env={name: str(folder)}).out.startswith(f"{lab.home}/.")
    assert lab.run(script, env={name: str(folder)}, args=["--write", folder]).out == f"{folder}\n"


# Grants

@pytest.mark.parametrize("how", ["options", "~", "${HOME}", "relative"])
def test_grants_give_what_they_say_and_no_more(lab, how):
    read, written, other = (lab.write(lab.home / name / "file", DECOY) for name in "rwx")
    if how == "options":
        box = lab.start(args=["--read", "../home/r", "--write", written.parent])
    else:
        home = "home" if how == "relative" else how
        box = lab.start(policy=fs(allow=[f"{home}/r/**", {"path": f"{home}/w", "write": True}]))
    assert box.sh("cat ~/r/file").out == DECOY
    assert_unchangeable(box, read)
    assert_unreadable(box, other)
    assert box.sh("echo new > made; mv made ~/w/file").status == 0
    assert written.read_text() == "new\n"


def test_grant_of_one_file_leaves_out_its_folder(lab):
    granted, other = (lab.write(lab.root / "folder" / name, DECOY) for name in "ab")
    box = lab.start(args=["--write", granted])
    assert box.sh(f"echo new > {granted}").status == 0
    assert_unreadable(box, other)
    assert granted.read_text() == "new\n"


def test_entry_for_the_working_folder_replaces_the_default(lab):
    source, built = lab.write("source", DECOY), lab.write("out/built", "")
    box = lab.start(policy=fs(allow=["${CWD}", {"path": "${CWD}/out", "write": True}]))
    assert_unchangeable(box, source)
    assert box.sh("cp source out/built").status == 0
    assert built.read_text() == DECOY


def test_read_grant_inside_a_writable_one_holds(lab):
    kept = lab.write("deep/vendor/file", DECOY)
    box = lab.start(args=["--read", "deep/vendor"])
    assert_unchangeable(box, kept)
    assert box.sh("mv deep elsewhere").status != 0


def test_read_grant_covers_the_mounts_below_it(lab):
    below = lab.write(lab.root / "data/mount/covered", "").parent
    lab.enter_context(lab.machine.tmpfs(below))
    assert_unchangeable(lab.start(args=["--read", below.parent]), lab.write(below / "file", DECOY))


def test_absent_grant_is_an_error_in_an_option_and_a_notice_in_a_policy(lab):
    assert_refused(lab.run("echo started", args=["--read", "absent"]), "--read: cannot grant")
    result = lab.run("true", policy=fs(allow=["~/absent"]))
    assert result.status == 0 and "absent does not exist, so it is not granted" in result.err


@pytest.mark.parametrize("path", ["/", "/proc", "/dev", "/run"])
def test_what_the_sandbox_needs_for_itself_cannot_be_granted(lab, path):
    assert_refused(lab.run("echo started", args=["--read", path]), "the sandbox has its own")


def test_one_run_cannot_redirect_a_grant_of_the_next(lab):
    keys = lab.write(lab.home / ".ssh/id_ed25519", DECOY).parent
    assert lab.run(f"ln -s {keys} out").status == 0
    assert_refused(lab.run("cat out/*", args=["--write", "out"]), "link that the command could")


@pytest.mark.parametrize("target", ["../home", "."])
def test_link_in_a_read_only_project_cannot_redirect_a_grant(lab, target):
    (lab.work / "out").symlink_to(target)
    result = lab.run("echo started", args=["--read", ".", "--write", "out"])
    assert_refused(result, "link that the command could")


# fs.deny

def test_deny_holds_inside_a_grant(lab):
    hidden = [lab.write(path, DECOY)
              for path in (".env", "a/b/key", "private/key", lab.home / "data/key")]
    lab.write(lab.home / "data/open", "open")
    box = lab.start(policy=fs(allow=["~/data"], deny=[
        "${CWD}/.env", "${CWD}/a/b/key", "${CWD}/private/**", {"path": "~/data/key"}]))
    for path in hidden:
        assert_unreadable(box, path)
        assert_unchangeable(box, path)
    for attempt in "ls private", "mv private x", "mv a x", "mv a/b a/x", "umount .env":
        assert box.sh(attempt).status != 0, attempt
    assert box.sh("cat ~/data/open").out == "open"


@pytest.mark.parametrize("denied", ["~/.ssh", "~/.ssh/keys", "~/.ssh/keys/id", "~/"])
def test_deny_beats_a_grant_at_or_below_it(lab, denied):
    key = lab.write(lab.home / ".ssh/keys/id", DECOY)
    assert_unreadable(lab.start(policy=fs(deny=[denied]), args=["--read", key.parent]), key)


def test_deny_of_a_link_hides_what_it_leads_to(lab):
    (lab.work / ".env").symlink_to(lab.write("real.env", DECOY))
    box = lab.start(policy=fs(deny=["${CWD}/.env"]))
    assert_unreadable(box, "real.env")
    assert box.sh("rm .env").status != 0


def test_deny_that_hides_nothing_earns_a_warning(lab):
    lab.write(".env", DECOY)
    assert "will not be hidden" in lab.run("true", policy=fs(deny=["${CWD}/absent"])).err
    for mistake in ".env", "*.pem":
        assert_refused(lab.run("echo started", policy=fs(deny=[mistake])), "write ${CWD}/")
    assert "its own /proc" in lab.run("true", policy=fs(deny=["/proc/cpuinfo"])).err
    assert lab.run("true", policy=fs(deny=["~/.aws", "${CWD}/.env"])).err == ""


@pytest.mark.parametrize("change", ["replace", "move-folder"])
def test_run_stops_when_the_host_detaches_a_mask(lab, change):
    hidden = lab.write("config/.env", DECOY)
    box = lab.start(policy=fs(deny=[str(hidden)]))
    if change == "replace":
        lab.write("draft", DECOY).rename(hidden)
    else:
        hidden.parent.rename(lab.work / "old")
    eventually(box.process.popen.poll)
    assert_refused(box.stop(), f"{hidden} was replaced, moved or removed")


def test_other_changes_on_the_host_do_not_stop_the_run(lab):
    hidden = lab.write(".env", DECOY)
    box = lab.start(policy=fs(deny=[str(hidden)]))
    hidden.write_text("edited in place")
    lab.write("draft", "new").rename(lab.work / "file")
    assert box.sh("cat file").out == "new"
    assert_unreadable(box, hidden)
    assert box.stop().status == 0


# keymoat's own files

def test_ca_file_in_the_working_folder_cannot_be_changed_or_moved(lab):
    files = [lab.write("conf/main.yaml", "{include: more/b.yaml, upstream: {ca_files: ca/a.pem}}"),
             lab.write("conf/more/b.yaml", "name: b"), lab.write("conf/ca/a.pem", lab.ca.pem)]
    (lab.work / "alias").symlink_to("conf")
    box = lab.start(args=["-p", "alias/main.yaml"])
    assert box.read(str(files[2])) == files[2].read_bytes()
    assert_unchangeable(box, files[2])
    for attempt in "mv conf x", "mv conf/ca x", "unshare -rm":
        assert box.sh(attempt).status != 0, attempt

    # Unlike mv, this does not fall back to copying.
    rename = "python3 -c 'import os; os.rename(\"a\", \"conf/ca/a\")'"
    assert box.sh(f"touch a; {rename}").status == 0


def test_log_and_state_in_the_working_folder_are_hidden_and_held(lab):
    lab.state, log = lab.work / "var/keymoat", lab.write("out/other", "").with_name("log")
    (lab.home / ".local").mkdir()
    (lab.home / ".local/state").symlink_to(lab.state.parent)
    box = lab.start(args=["--state", "var/keymoat"], log=log)
    eventually(lambda: "checkpoint" in log.read_text())  # after which an idle log stays as it is
    for path in log, lab.state / "audit.key":
        assert_unreadable(box, path)
        assert_unchangeable(box, path)
    for attempt in "mv out x", "mv var x", "mv var/keymoat x":
        assert box.sh(attempt).status != 0, attempt


def test_no_grant_reveals_the_signing_key(lab):
    lab.run("true")
    for path in lab.home, lab.state, lab.state / "audit.key":
        assert_unreadable(lab.start(args=["--write", path]), lab.state / "audit.key")


def test_keymoat_itself_cannot_be_replaced(lab, monkeypatch):
    program = lab.write("keymoat", lab.machine.keymoat.read_bytes(), 0o755)
    monkeypatch.setattr(lab.machine, "keymoat", program)
    assert_unchangeable(lab.start(), program)
