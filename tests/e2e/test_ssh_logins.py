"""`ssh.hosts`: what the agent refuses, and what stops a start. tests/clients has a real server."""
import os

import pytest

from lab.ssh import FAILURE, SUCCESS, SshUser, ask, blob, connect, sign_request, string

HOST = "forge.example.test"
POLICY = f"ssh: {{hosts: [git@{HOST}]}}"
LIST, NO_KEYS = b"\13", b"\14\0\0\0\0"
SESSION = bytes(range(32))


@pytest.fixture
def user(lab):
    user = SshUser(lab)
    user.host = user.make_key(user.server / "host")
    lab.write(user.ssh / "known_hosts", f"{HOST} {user.host}\n")
    return user


def login(line, name=b"git", session=SESSION, service=b"ssh-connection", host=None, tail=b""):
    method = b"publickey-hostbound-v00@openssh.com" if host else b"publickey"
    return sign_request(line, b"".join([
        string(session), b"\62", *map(string, [name, service, method]), b"\1",
        string(b"ssh-ed25519"), string(blob(line)), string(blob(host)) if host else b"", tail]))


class Servers:
    """An ssh-agent that has host keys signs sessions as their servers would."""

    def __init__(self, lab, user, *names):
        user.start_agent(*(user.server / name for name in names))
        self.agent = connect(lab, user.ssh / "agent")

    def bind(self, shown, signer=None, session=SESSION, forwarded=b"\0", flags=0):
        signature = ask(self.agent, sign_request(signer or shown, SESSION, flags))[1:]
        assert signature
        return b"".join([b"\33", *map(string, [b"session-bind@openssh.com", blob(shown), session]),
                         signature, forwarded])


def test_only_a_listed_login_of_the_bound_session_is_signed(lab, user):
    stranger = user.make_key(user.server / "stranger")
    unused = user.make_key(user.ssh / "unused")
    lab.write(user.ssh / "known_hosts", f"{HOST} {user.host}\nother.example.test {stranger}\n")
    servers = Servers(lab, user, "host", "stranger")
    good, bind = login(user.line), servers.bind(user.host)
    box = lab.start(policy=POLICY)

    for binds in [[], [servers.bind(stranger)], [servers.bind(user.host, stranger)],
                  [servers.bind(user.host, session=bytes(32))], [bind + b"\0"], [bind[:-1]],
                  [servers.bind(user.host, forwarded=b"\1"), bind], [bind, bind]]:
        with connect(lab) as client:
            assert [ask(client, each) for each in binds][-1:] in ([], [FAILURE])
            assert (ask(client, LIST), ask(client, good)) == (NO_KEYS, FAILURE)

    with connect(lab) as client:
        assert ask(client, bind) == SUCCESS and blob(user.line) in ask(client, LIST)
        commit = b"SSHSIG" + b"".join(map(string, [b"git", b"", b"sha512", bytes(64)]))
        refused = [login(user.line, session=bytes(32)), login(user.line, service=b"other"),
                   login(user.line, host=stranger), login(user.line, tail=b"x"), login(unused),
                   login(user.line, b"git\0"), login(user.line, b"\33[2J"),
                   sign_request(user.line, commit), sign_request(user.line, SESSION),
                   login(user.line, b"root")]
        assert [ask(client, each) for each in refused] == [FAILURE] * len(refused)
        assert ask(client, good)[0] == ask(client, login(user.line, host=user.host))[0] == 14

    fix = f"add root@{HOST} to 'ssh.hosts'"
    assert fix in box.sh("cat $KEYMOAT_DENIALS").out
    run = box.stop()
    *others, plain, bound = run.records("signature")
    assert [each["event"] for each in others] == ["refused"] * (16 + len(refused))
    assert fix in run.err and others[-1]["user"] == "root"
    key, host_key = (user.outside(f"ssh-keygen -lf {path}").split()[1]
                     for path in (user.ssh / "id_ed25519", user.server / "host"))
    for each in plain, bound:
        assert [each[name] for name in "event key user host port host_key".split()] == [
            "signed", key, "git", HOST, 22, host_key]


def test_host_keys_of_each_type_certificates_and_revocations(lab, user):
    kinds = {"p256": "ecdsa", "p384": "ecdsa -b 384", "p521": "ecdsa -b 521", "rsa": "rsa -b 1024",
             **dict.fromkeys(["ca", "old-ca", "other-ca", "certified", "revoked"], "ed25519")}
    keys = {name: user.make_key(user.server / name, f"-t {kind} -N ''")
            for name, kind in kinds.items()}
    lab.write(user.ssh / "known_hosts", "\r\n".join([
        *(f"{HOST} {keys[name]} comment" for name in ["p256", "p384", "p521", "rsa", "revoked"]),
        *(f"@cert-authority *.example.test {keys[name]}" for name in ["ca", "old-ca"]),
        *(f"@revoked * {keys[name]}" for name in ["revoked", "old-ca"])]))
    servers = Servers(lab, user, "p256", "p384", "p521", "rsa", "ca", "certified", "revoked")

    def certify(options, name="certified"):
        return user.outside(f"cd {user.server}; ssh-keygen -q -I id {options} {name}.pub;"
                            f"cat {name}-cert.pub"), keys[name]

    def is_accepted(*arguments, **options):
        with connect(lab) as client:
            return ask(client, servers.bind(*arguments, **options)) == SUCCESS

    lab.start(policy=POLICY)
    for name, flags in ("p256", 0), ("p384", 0), ("p521", 0), ("rsa", 2), ("rsa", 4):
        assert is_accepted(keys[name], flags=flags), name
        assert not is_accepted(keys[name], flags=flags, session=bytes(32)), name
    for name in "rsa", "revoked", "ca", "certified":  # The first would sign by SHA-1.
        assert not is_accepted(keys[name]), name
    assert is_accepted(*certify(f"-s ca -h -n a.test,{HOST}"))
    assert is_accepted(*certify("-s other-ca -h", "p256"))
    assert not is_accepted(*certify(f"-s ca -h -n {HOST}", "revoked"))
    for options in ["-s ca -h -n other.example.test", "-s ca -h", f"-s ca -n {HOST}", *(
            f"-h -n {HOST} {more}" for more in [
                "-s old-ca", "-s other-ca", "-s ca -V -2d:-1d", "-s ca -V +1d:+2d",
                "-s ca -O critical:x=y"])]:
        assert not is_accepted(*certify(options)), options


def test_what_cannot_work_stops_the_start_and_names_the_fix(lab, user):
    def refusal(config="", policy=POLICY, **options):
        lab.write(user.ssh / "config", config)
        run = lab.run("true", policy=policy, **options)
        assert run.status == 125
        return run.err

    lab.write("shared", f'Match exec "touch {lab.home}/ran"\n')
    (user.ssh / "linked.pub").symlink_to(lab.work / "key.pub")
    for config in [f"Include {lab.work}/shared", f'include="{lab.work}/absent/*"',
                   f'"Include" {lab.work}/shared', f"UserKnownHostsFile {lab.work}/known",
                   f"IdentityFile {lab.work}/key", f"IdentityAgent {lab.work}/agent",
                   f'Match exec "sh {lab.work}/shared"', "IdentityFile ~/.ssh/linked"]:
        assert "the command could change /" in refusal(config), config
    assert not (lab.home / "ran").exists()
    assert "could change" in refusal(args=["--write", user.ssh])
    assert "spell the path out" in refusal("Include ${PWD}/shared")
    assert "list git@real.test:443 in its place" in refusal("HostName real.test\nPort 443")
    assert "'ssh -G forge.example.test'" in refusal("Nonsense yes")
    assert "@revoked" in refusal("RevokedHostKeys /dev/null")
    assert "run ssh-add" in refusal("IdentityFile ~/.ssh/absent")
    assert "run 'ssh ssh://me@new.test:2222'" in refusal(policy="ssh: {hosts: me@new.test:2222}")


def test_bad_entries_and_placements_are_refused(lab):
    for entry in [HOST, "git@", f"@{HOST}", "git@*.test", f"-oX@{HOST}", "git@-oX", f"a b@{HOST}",
                  f"git@{HOST}:a/b.git", f"git@{HOST}:0", f"ssh://git@{HOST}"]:
        result = lab.keymoat("check", "-p", lab.write("p.yaml", f'ssh: {{hosts: ["{entry}"]}}'))
        assert result.status != 0 and "expected USER@HOST" in result.err, entry
    policy = lab.write("p.yaml", f'ssh: {{hosts: [git@{HOST}, "a.b@10.1.2.3:2222"]}}')
    assert lab.keymoat("explain", "-p", policy, "tcp://10.1.2.3:2222").status == 0
    assert lab.keymoat("explain", "-p", policy, f"tcp://{HOST}:22").status == 0
    assert lab.keymoat("explain", "-p", policy, f"tcp://{HOST}:23").status != 0
    for command in [["serve", "-p", policy, "--listen", "127.0.0.1:3128"],
                    ["run", "-p", policy, "--remote", "https://gateway.example.test", "true"]]:
        result = lab.keymoat(*command)
        assert result.status != 0 and "only 'keymoat run' without --remote" in result.err


def test_forge_preset_leaves_a_listed_hosts_remotes_alone_and_says_what_it_cannot_see(lab, user):
    lab.write(user.ssh / "known_hosts", f"github.com {user.host}\n")
    run = lab.run("""for host in github gitlab; do git ls-remote --get-url git@$host.com:a/b; done
        ! cat ~/.ssh/id_ed25519 2>/dev/null | grep PRIVATE""",
                  policy="ssh: {hosts: git@github.com}",
                  env={"GH_TOKEN": lab.secret, "GITLAB_TOKEN": os.urandom(12).hex()},
                  args=["-p", "github-write", "-p", "gitlab", "--read", user.ssh])
    assert (run.status, run.out) == (0, "git@github.com:a/b\nhttps://gitlab.com/a/b\n"), run.err
    assert "rules cannot see a push over SSH: as git@github.com" in run.err


def test_score_counts_the_tunnel(lab):
    card = lab.keymoat("score", "-p", lab.write("p.yaml", POLICY))
    assert f"tcp://{HOST}:22" in card.out, card.err


def test_trust_and_denials_name_the_key(lab, user):
    lab.dns.answers[HOST] = ["192.0.2.40"]
    run = lab.run(f"! ssh -F none git@{HOST} true; cat $KEYMOAT_DENIALS")
    assert "'ssh: {hosts: [USER@" in run.out and "'ssh: {hosts: [USER@" in run.err
    assert "'ssh: {hosts: [" in lab.keymoat("allow", f"git@{HOST}").err
    lab.write("keymoat.yaml", POLICY)
    shown = lab.keymoat("trust")
    assert f"run or push anything unseen, as git@{HOST}" in shown.out + shown.err
