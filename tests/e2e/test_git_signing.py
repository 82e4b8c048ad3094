"""Under an agent's preset git signs with the user's SSH key, which stays outside."""
import hashlib
import os
import pty

import pytest

from lab import bounds
from lab.process import eventually
from lab.project import Project
from lab.ssh import FAILURE, ask, connect, sign_request, string

AGENT = {"policy": None, "args": ["-p", "claude-code"]}
COMMIT = "git commit -q --allow-empty -m signed"


class Signer(Project):
    def __init__(self, lab):
        super().__init__(lab)
        self.key = lab.home / ".ssh/signing"
        self.outside("""mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/other
            git config --global gpg.format ssh; git config --global commit.gpgsign true
            git config --global user.signingKey '~/.ssh/signing.pub'
            git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers'""")
        self.make_key()

    def make_key(self, options="-t ed25519 -N ''"):
        self.outside(f"""cd ~/.ssh; rm -f signing*; ssh-keygen -q {options} -a 1 -f signing
            echo "a@example.test $(cat signing.pub)" > signers""")
        self.line = " ".join(self.key.with_suffix(".pub").read_text().split()[:2])

    def set(self, key, value):
        self.outside(f"git config --global {key} '{value}'")

    def start_agent(self):
        """The user's own, with both keys."""
        env = {"SSH_AUTH_SOCK": str(self.lab.home / ".ssh/agent")}
        self.lab.spawn("ssh-agent", "-Da", env["SSH_AUTH_SOCK"])
        eventually(lambda: self.lab.spawn("ssh-add", "-l", env=env).wait().status == 1)
        self.outside("ssh-add ~/.ssh/other ~/.ssh/signing", env=env)
        return env

    def last(self):
        return self.outside("git log -1 --format='%s %G?'").strip()


@pytest.fixture
def user(lab):
    return Signer(lab)


def sshsig(space=b"git", reserved=b"", size=64):
    return b"SSHSIG" + b"".join(map(string, [space, reserved, b"sha512", bytes(size)]))


def test_commits_and_tags_are_signed_with_a_key_file_that_stays_outside(lab, user):
    show = "git log -1 --show-signature; git verify-tag v1 2>&1"
    run = lab.run(f"""{COMMIT}; git tag -sm tag v1; {show}
        ! cat ~/.ssh/signing 2>/dev/null || exit
        ssh-add -L > key; ssh-keygen -q -Y sign -n git -f key file
        ssh-keygen -q -Y check-novalidate -n git -s file.sig < file""",
                  policy=None, args=["-p", "claude-code", "--read", lab.home / ".ssh"])
    assert run.status == 0, run.err
    assert user.last() == "signed G" and run.out == user.outside(show)
    commit, _, _ = records = run.records("signature")
    fingerprint = user.outside("ssh-keygen -lf ~/.ssh/signing").split()[1]
    assert {(each["event"], each["key"]) for each in records} == {("signed", fingerprint)}
    text = user.outside("git cat-file commit HEAD | grep -v '^gpgsig\\|^ '")
    assert commit["hash"] == hashlib.sha512(text.encode()).hexdigest()


@pytest.mark.parametrize("setting", ["file", "literal", "command"])
def test_key_in_the_users_agent_signs(lab, user, setting):
    env = user.start_agent()
    user.key.unlink()
    if setting == "literal":
        user.set("user.signingKey", f"key::{user.line}")
    if setting == "command":
        user.outside("git config --global --unset user.signingKey")
        user.set("gpg.ssh.defaultKeyCommand", "ssh-add -L | tail -n 1")
    run = lab.run(f"{COMMIT}; git log -1 --format=%G?; ssh-add -L", **AGENT, env=env)
    assert run.out == f"G\n{user.line} keymoat: only for git\n", run.err


def test_users_own_program_signs_outside(lab, user):
    user.key.rename(lab.home / "vault")
    user.set("user.signingKey", user.line)
    user.set("gpg.ssh.program", lab.write(lab.home / "sign", f"""#!/bin/sh
        [ $2 = sign ] || exec ssh-keygen "$@"
        grep -qF '{user.line}' $6 && ssh-keygen -Y sign -n $4 -f ~/vault $7""", 0o755))
    assert lab.run(f"{COMMIT}; git log -1 --format=%G?", **AGENT).out == "G\n"


def test_program_that_waits_holds_up_neither_the_run_nor_its_end(lab, user):
    user.set("gpg.ssh.program",
             lab.write(lab.home / "sign", "#!/bin/sh\ntouch ~/asked; exec sleep 600", 0o755))
    box = lab.start(args=["-p", "claude-code"])
    box.sh(f"{COMMIT} >/dev/null 2>&1 &")
    eventually((lab.home / "asked").exists)
    assert box.get("https://cdn.example.test/").status == 200 and box.sh("ssh-add -l").status == 0
    assert [each["event"] for each in box.stop().records("signature")] == ["refused"]


def test_passphrase_is_asked_for_once_at_a_terminal_and_otherwise_by_askpass(lab, user):
    user.make_key("-t ecdsa -N made-up-phrase")
    run = lab.run(COMMIT, **AGENT)
    assert run.status != 0 and f"run 'ssh-add {user.key}' outside" in run.err
    assert [each["event"] for each in run.records("signature")] == ["refused"]

    ours, theirs = pty.openpty()
    process, log = lab.launch(["sh", "-c", f"{COMMIT}; {COMMIT}2"], **AGENT, stdin=theirs,
                              wrapper=["setsid", "-wc"])
    shown = b""
    while b"passphrase" not in shown:
        shown += os.read(ours, 1000)
    os.write(ours, b"made-up-phrase\n")
    assert lab.conclude(process, log).status == 0 and user.last() == "signed2 G"
    os.close(ours)
    os.close(theirs)

    for place, status in (lab.work, 128), (lab.home, 0):
        askpass = lab.write(place / "askpass", "#!/bin/sh\necho made-up-phrase", 0o755)
        env = {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}
        assert lab.run(COMMIT, **AGENT, env=env).status == status


def test_socket_signs_nothing_else(lab, user):
    user.make_key("-t rsa -b 1024 -N ''")
    other = (lab.home / ".ssh/other.pub").read_text()
    env = user.start_agent()
    box = lab.start(**AGENT, env=env)
    stalled, client = connect(lab), connect(lab)
    stalled.sendall(b"\0\0")
    good = sign_request(user.line, sshsig(), 4)
    login = string(bytes(32)) + b"\62" + b"".join(map(string, [b"git", b"ssh-connection"]))
    refused = [
        *(sign_request(user.line, data, 4) for data in [
            login, sshsig(b"file"), sshsig(b"git\0"), sshsig(reserved=b"x"), sshsig(size=65),
            sshsig() + b"x"]),
        sign_request(other, sshsig()), sign_request(user.line, sshsig(), 0), good + b"x",
        good[:-1], b"", b"\13x", b"\23", b"\26" + string(b"lock"), b"\33" + string(b"query")]
    assert [ask(client, message) for message in refused] == [FAILURE] * len(refused)
    assert ask(client, good)[0] == 14
    client.sendall((bounds.AGENT_MESSAGE_MAX + 1).to_bytes(4))
    assert client.recv(1) == b""

    # More than are served at once.
    assert box.sh("for i in $(seq 12); do ssh-add -l & done | grep -c RSA").out == "12\n"
    assert box.sh("ssh-keygen -q -t ed25519 -N '' -f /tmp/own; ssh-add /tmp/own").status != 0
    assert box.sh(COMMIT).status == 0
    large = box.sh(f"git tag -sF <(yes | head -c {bounds.AGENT_MESSAGE_MAX}) large")
    assert large.status != 0 and "more than 1 MiB" in large.err
    events = [each["event"] for each in box.stop().records("signature")]
    assert events == ["refused"] * len(refused) + ["signed", "refused", "refused", "signed"]
    assert user.outside("ssh-add -l", env=env).count("\n") == 2


def test_nothing_that_the_workload_can_write_chooses_the_key(lab, user):
    env = user.start_agent()
    other = (lab.home / ".ssh/other.pub").read_text().strip()
    user.outside("git config user.signingKey '~/.ssh/other.pub'")
    run = lab.run(f"""! {COMMIT} || exit; ! {COMMIT} -S'key::{other}' || exit
        git config user.signingKey '~/.ssh/signing'; {COMMIT}""", **AGENT, env=env)
    assert run.err.count("only the key in your global git settings") == 2
    assert user.last() == "signed G"

    user.outside("""git config --unset user.signingKey; git remote add origin https://a.test/b
        git config -f ~/work user.signingKey '~/.ssh/other.pub'; cp ~/work shared
        cp ~/.ssh/other.pub key.pub; cp /usr/bin/ssh-keygen program; cp ~/.gitconfig ~/before""")
    for key, value in [("include.path", lab.work / "shared"),
                       ("includeIf.hasconfig:remote.*.url:https://a.test/*.path", "work"),
                       ("user.signingKey", lab.work / "key.pub"),
                       ("gpg.ssh.program", lab.work / "program")]:
        user.outside(f"cp ~/before ~/.gitconfig; git config --global '{key}' {value}")
        run = lab.run(COMMIT, **AGENT, env=env)
        assert run.status != 0 and "cannot sign: " in run.err and "command could" in run.err, key


@pytest.mark.parametrize("change, options, fix", [
    ("--global gpg.format ssh", {}, "add its preset"),
    ("--global gpg.format openpgp", AGENT, "set gpg.format=ssh"),
    ("--global gpg.format x509", {}, "set gpg.format=ssh"),
    ("--global --unset user.signingKey", AGENT, "git config --global user.signingKey"),
    ("--global user.signingKey /gone", AGENT, "/gone does not exist"),
    ("commit.gpgsign true; git config --global --remove-section gpg;"
     "git config --global --remove-section commit; git config --global --unset user.signingKey",
     AGENT, "your global git settings")])
def test_what_cannot_be_signed_fails_with_the_fix(lab, user, change, options, fix):
    user.outside(f"git config {change}")
    run = lab.run(f"""! {COMMIT} 2>&1 || exit; ! git tag -sm tag v1 2>&1 || exit
        test ! -e /run/signing; git commit -q --allow-empty --no-gpg-sign -m plain""", **options)
    assert run.status == 0 and run.out.count(fix) == 2, run.out
    assert run.out.count("stopped from making the tag unsigned") == 1
    assert user.outside("git tag; git log --format=%s") == "plain\nfirst\n"


def test_key_that_is_granted_or_the_workloads_own_signs_inside(lab, user):
    user.set("user.signingKey", user.key)
    assert lab.run(COMMIT, args=["--read", user.key]).status == 0 and user.last() == "signed G"
    run = lab.run(f"ssh-keygen -q -t ed25519 -N '' -f /tmp/own; {COMMIT} -S/tmp/own")
    assert run.status == 0 and user.last() == "signed U"
