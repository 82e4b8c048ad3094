"""ssh and git log in to a real sshd, with a key that stays outside."""
import os
import pty

import pytest

from lab.ssh import SshUser

NAME, ADDRESS, PORT = "forge.example.test", "192.0.2.40", 2222
POLICY = f'ssh: {{hosts: ["user@{NAME}:{PORT}"]}}'
SSH = f"ssh -p {PORT} user@{NAME}"


@pytest.fixture
def me(lab, user):
    me = SshUser(lab)
    me.host = me.make_key(me.server / "host")
    lab.write(me.ssh / "known_hosts", f"[{NAME}]:{PORT} {me.host}\n")
    lab.write(me.server / "authorized", me.line + "\n")

    def serve(*options):
        config = lab.write(me.server / "config", "\n".join([
            f"ListenAddress {ADDRESS}:{PORT}", f"HostKey {me.server}/host", "StrictModes no",
            f"AuthorizedKeysFile {me.server}/authorized", "PidFile none", "PerSourcePenalties no",
            "PasswordAuthentication no", "KbdInteractiveAuthentication no", *options, ""]))
        user.serve(NAME, ADDRESS, PORT, user.tools / "conda/bin/sshd", "-De", "-f", config)

    me.serve = serve
    return me


def events(run):
    return [(each["event"], each.get("user")) for each in run.records("signature")]


@pytest.mark.parametrize("client", ["/usr/bin/ssh", "ssh"], ids=["debian", "conda"])
def test_ssh_logs_in_only_as_listed(lab, user, me, client):
    me.outside("ssh-keygen -qH")
    me.serve()
    run = user.attempt(f"""{client} -p {PORT} user@{NAME} echo in
        {client} -o PubkeyAuthentication=unbound -p {PORT} user@{NAME} echo unbound
        {client} -A -p {PORT} user@{NAME} '! ssh-add -l'
        ! grep -Rs PRIVATE ~/.ssh /run/keymoat""", policy=POLICY)
    assert (run.status, run.out) == (0, "in\nunbound\nThe agent has no identities.\n"), run.err
    assert events(run) == [("signed", "user")] * 3 + [("refused", None)]

    run = user.attempt(f"{client} -p {PORT} user@{NAME} touch {me.server}/in",
                       policy=POLICY.replace("user@", "git@"))
    assert run.status == 255 and f"add user@{NAME}:{PORT} to 'ssh.hosts'" in run.err
    assert events(run) == [("refused", "user")] and not (me.server / "in").exists()


def test_server_with_another_key_gets_no_login_whatever_the_client_believes(lab, user, me):
    me.make_key(me.server / "host")
    me.serve()
    run = user.attempt(f"{SSH} -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no true",
                       policy=POLICY)
    assert run.status == 255 and "the server's key is not known" in run.err
    assert events(run) == [("refused", None)]


def test_git_pushes_a_signed_commit_by_an_alias_that_has_its_own_key(lab, user, me):
    work = me.make_key(me.ssh / "work", "-t rsa -b 2048 -m PEM -N ''")
    lab.write(me.server / "authorized", f'command="false" {me.line}\n{work}\n')
    lab.write(me.ssh / "config", "Include more/*\n")
    lab.write(me.ssh / "more/work", f"Host work\n HostName {NAME}\n Port {PORT}\n User user\n"
              " IdentityFile ~/.ssh/work\n IdentitiesOnly yes\n")
    me.outside(f"""rm ~/.ssh/work.pub; git init -q --bare {me.server}/app.git
        git config --global gpg.format ssh; git config --global commit.gpgsign true
        git config --global user.signingKey '~/.ssh/id_ed25519.pub'""")
    me.serve()
    run = user.attempt(f"""git commit -q --allow-empty -m pushed
        git push -q work:{me.server}/app.git HEAD:refs/heads/topic
        git clone -qb topic work:{me.server}/app.git /tmp/app""",
                       policy=POLICY, args=["-p", "claude-code"])
    assert run.status == 0, run.err
    assert "gpgsig" in me.outside(f"git -C {me.server}/app.git cat-file commit topic")
    assert events(run) == [("signed", None), ("signed", "user"), ("signed", "user")]


def test_key_that_the_users_agent_limits_to_the_host_logs_in(lab, user, me):
    env = me.start_agent(f"-h 'user@[{NAME}]:{PORT}' ~/.ssh/id_ed25519")
    me.outside("rm ~/.ssh/id_ed25519*")
    me.serve()
    assert user.run(f"! ssh-add -l >/dev/null && {SSH} echo in", policy=POLICY, env=env) == "in\n"


def test_certificates_of_host_and_user(lab, user, me):
    authority = me.make_key(me.server / "ca", "-t ecdsa -N ''")
    me.outside(f"""cd {me.server}; : > authorized; ssh-keygen -q -s ca -I h -h -n {NAME} host.pub
        ssh-keygen -q -s ca -I u -n user ~/.ssh/id_ed25519.pub""")
    lab.write(me.ssh / "known_hosts", f"@cert-authority *.example.test {authority}\n")
    me.serve(f"HostCertificate {me.server}/host-cert.pub", f"TrustedUserCAKeys {me.server}/ca.pub")
    assert user.run(f"{SSH} echo in", policy=POLICY) == "in\n"


def test_locked_key_names_the_fix_or_is_asked_for_at_a_terminal(lab, user, me):
    lab.write(me.server / "authorized",
              me.make_key(me.ssh / "id_ed25519", "-t ed25519 -N made-up-phrase"))
    me.serve()
    run = user.attempt(f"{SSH} true", policy=POLICY)
    assert run.status == 255 and run.err.count(f"run 'ssh-add {me.ssh}/id_ed25519' outside") == 2

    ours, theirs = pty.openpty()
    process, log = lab.launch(["sh", "-c", f"{SSH} -n true && {SSH} -n true"], policy=POLICY,
                              stdin=theirs, wrapper=["setsid", "-wc"])
    shown = b""
    while b"passphrase" not in shown:
        shown += os.read(ours, 1000)
    os.write(ours, b"made-up-phrase\n")
    assert events(lab.conclude(process, log)) == [("signed", "user")] * 2
    os.close(ours)
    os.close(theirs)


def test_home_that_the_passwd_file_does_not_name(lab, user, me):
    me.serve()
    assert user.run(f"{SSH} echo in", policy=POLICY,
                    env={"HOME": str(lab.folder("elsewhere")),
                         "XDG_STATE_HOME": str(lab.state.parent)}) == "in\n"


def test_beside_grants_and_rules_that_the_user_had_before(lab, user, me):
    lab.write(me.ssh / "config", f"Host short\n HostName {NAME}\n Port {PORT}\n")
    me.serve()
    for args in [[], ["--read", me.ssh], ["--read", me.ssh / "config"],
                 ["--allow", f"tcp://{NAME}:{PORT}"]]:
        assert user.run("ssh short echo in", policy=POLICY, args=args) == "in\n"
    assert NAME not in user.run("cat ~/.ssh/* 2>&1 || :")
