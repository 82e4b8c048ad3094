"""What `serve --export` and `keymoat env` give a workload that something else starts."""
import json
import signal
import stat
from pathlib import Path

import pytest

from lab.fixture import EXAMPLE
from lab.process import eventually

AWKWARD = {"SPACED": "a b", "DOLLAR": "$HOME #1", "QUOTED": "it's \"$x\" \\",
           "EMPTY": ""}


def launch(lab, *args, policy=EXAMPLE, **options):
    return lab.spawn(lab.machine.keymoat, *args, "-p", lab.write("policy.yaml", policy),
                     env={"EXAMPLE_TOKEN": lab.secret, "OTHER": "of the server's"}, **options)


def serve(lab, folder, *args, **options):
    return launch(lab, "serve", "--admin", "./admin.sock", "--export", folder, *args, **options)


def export(lab, folder, **options):
    server = serve(lab, folder, **options)
    eventually(lambda: server.popen.poll() is not None
               or lab.keymoat("probe", "./admin.sock").status == 0)
    assert server.popen.poll() is None, server.wait()
    return server


def variables(lab, *args, **options):
    return json.loads(launch(lab, "env", "--json", *args, **options).wait().out)


def sourced(lab, path):
    listing = lab.spawn("sh", "-c", '. "$0" && env -0', path).wait().out
    return dict(item.split("=", 1) for item in listing.split("\0")[:-1])


def test_files_are_there_for_anybody_when_ready_and_hold_nothing_private(lab):
    export(lab, "shared/trust", umask=0o077)
    folder = lab.work / "shared/trust"
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.parent.rglob("*")} == {
        "trust": 0o755, "home": 0o755, "enter": 0o755,
        **dict.fromkeys(["ca.pem", "bundle.pem", "cacerts", "env", "env.sh", "gitconfig"], 0o644)}
    root = (lab.state / "ca.pem").read_bytes()
    assert (folder / "ca.pem").read_bytes() == root
    assert (folder / "bundle.pem").read_bytes() == lab.ca.pem + root
    everything = b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())
    assert b"PRIVATE" not in everything and lab.secret.encode() not in everything
    assert b"OTHER" not in everything

    found = sourced(lab, folder / "env.sh")
    assert Path(found["SSL_CERT_FILE"]) == folder / "bundle.pem"
    assert Path(found["NODE_EXTRA_CA_CERTS"]) == folder / "ca.pem"
    assert found["JAVA_TOOL_OPTIONS"] == f"-Djavax.net.ssl.trustStore={folder}/cacerts"
    assert found["EXAMPLE_TOKEN"] == lab.start().placeholder


def test_env_prints_what_serve_exports(lab):
    folder = lab.work / "out"
    export(lab, folder)
    for name, args in ("env", []), ("env.sh", ["--shell"]):
        printed = launch(lab, "env", "--folder", folder, *args).wait()
        assert (printed.status, printed.out) == (0, (folder / name).read_text())
    assert variables(lab, "--folder", folder) == dict(
        line.split("=", 1) for line in (folder / "env").read_text().splitlines())
    assert variables(lab)["SSL_CERT_FILE"] == "/run/keymoat/bundle.pem"


def test_awkward_values_survive_each_form(lab):
    policy = json.dumps({"env": {"set": AWKWARD}})
    assert AWKWARD.items() <= variables(lab, policy=policy).items()
    assert {f"{name}={value}" for name, value in AWKWARD.items()} <= set(
        launch(lab, "env", "--null", policy=policy).wait().out.split("\0"))
    script = lab.write("env.sh", launch(lab, "env", "--shell", policy=policy).wait().out)
    assert AWKWARD.items() <= sourced(lab, script).items()
    assert launch(lab, "env", policy=policy).wait().out.splitlines()[-4:] == [
        "SPACED=a b", "DOLLAR='$HOME #1'", r'''QUOTED="it's \"\$x\" \\"''',
        "EMPTY="]


def test_reload_replaces_the_files_whole(lab):
    server = export(lab, "out")
    with open(lab.work / "out/env") as old:
        lab.write("policy.yaml", EXAMPLE + "env: {set: {ADDED: later}}\n")
        server.popen.send_signal(signal.SIGHUP)
        eventually(lambda: "ADDED=later\n" in (lab.work / "out/env").read_text())
        text = old.read()
    assert "EXAMPLE_TOKEN=" in text and "ADDED" not in text


def test_link_in_the_folder_is_replaced_and_not_followed(lab):
    decoy = lab.write("decoy", "untouched")
    (lab.folder("out") / "env").symlink_to(decoy)
    export(lab, lab.root / "out")
    assert decoy.read_text() == "untouched" and not (lab.root / "out/env").is_symlink()


@pytest.mark.parametrize("args", [["--state", "out"], ["--identity", "out/keys"]])
def test_folder_that_would_hold_keys_is_refused_before_one_is_made(lab, args):
    result = serve(lab, "out", *args).wait()
    assert result.status == 2 and "would show the workload the keys" in result.err
    assert not [path for path in (lab.work / "out").rglob("*") if path.is_file()]


def test_setting_that_holds_a_secret_is_not_given_out(lab):
    policy = EXAMPLE + f"env: {{set: {{COPY: {lab.secret}}}}}\n"
    for process in launch(lab, "env", policy=policy), serve(lab, "out", policy=policy):
        result = process.wait()
        assert result.status != 0 and "COPY cannot be set" in result.err and not result.out
    assert not list((lab.work / "out").iterdir())


def test_folder_that_cannot_be_written_stops_the_start(lab):
    lab.folder("closed").chmod(0o555)
    result = serve(lab, lab.root / "closed").wait()
    assert result.status == 1 and "closed/ca.pem: Permission denied" in result.err


HOME_FILES = EXAMPLE + """
home:
  - {path: .config/git/config, lines: ["[acme]", "token = {placeholder:EXAMPLE_TOKEN}"]}
  - {path: .config/acme/login, lines: ["{placeholder:EXAMPLE_TOKEN}"]}
  - {path: "it's $(a) name", once: true, lines: [first]}
"""


def enter(lab, script, **env):
    result = lab.spawn(lab.work / "out/enter", "sh", "-ec", script, env=env).wait()
    assert result.status == 0, result.err
    return result


def test_enter_seeds_the_home_and_loses_nothing(lab):
    server = export(lab, "out", policy=HOME_FILES, umask=0o077)
    assert stat.S_IMODE((lab.work / "out/home/.config/acme").stat().st_mode) == 0o755
    placeholder = variables(lab)["EXAMPLE_TOKEN"] + "\n"
    login = lab.write(lab.home / ".config/acme/login", "mine\n")
    lab.write(lab.home / ".config/git/config", "[user]\nname = Ada\n")
    first = enter(lab, "cat ~/.config/acme/login ~/it*; git config acme.token; "
                       "git config user.name")
    assert first.out == f"{placeholder}first\n{placeholder}Ada\n" and "login.own" in first.err

    # What the workload changes stays until the policy does, and is kept even then.
    enter(lab, "echo edited | tee ~/it* >~/.config/acme/login")
    assert enter(lab, "cat ~/.config/acme/login").out == "edited\n"
    for word in "second", "third":
        lab.write("policy.yaml", HOME_FILES.replace('["{', f'["{word}{{').replace("first", word))
        server.popen.send_signal(signal.SIGHUP)
        eventually(lambda: enter(lab, "cat ~/.config/acme/login").out == word + placeholder)
    assert enter(lab, "cat ~/it*").out == "edited\n"
    assert {path.name: path.read_text() for path in login.parent.glob("*.own")} == {
        "login.own": "mine\n", "login.own.own": "edited\n"}

    lab.write("policy.yaml", EXAMPLE)
    server.popen.send_signal(signal.SIGHUP)
    eventually(lambda: not any(path.is_file() for path in (lab.work / "out/home").rglob("*")))


def test_enter_finds_a_home_for_any_user_and_follows_moved_folders(lab):
    export(lab, "out", policy=HOME_FILES)
    spare, moved = lab.folder("spare"), lab.folder("moved")
    for home in "/proc/none", "":
        assert enter(lab, "cat ~/it*", HOME=home, TMPDIR=str(spare)).out == "first\n"
    enter(lab, f"test -s {moved}/acme/login", XDG_CONFIG_HOME=str(moved))
    nowhere = enter(lab, "git config acme.token", HOME="/proc/none", TMPDIR="/proc/none")
    assert nowhere.out.startswith("placeholder-") and "/proc/none" in nowhere.err


def test_export_removes_nothing_from_a_home_folder_that_is_not_its_own(lab):
    kept = lab.write(lab.work / "out/home/ada/notes", "mine")
    result = serve(lab, "out").wait()
    assert result.status == 1 and "folder of its own" in result.err and kept.exists()


def test_compose_file_ships_the_variables_of_its_policy(lab):
    shipped = Path(__file__).parents[2] / "deploy/docker"
    policy = lab.write("policy.yaml", (shipped / "policy/policy.yaml").read_text())
    lab.write(lab.state / "placeholder.key", (shipped / "placeholder.key").read_text())
    printed = lab.keymoat("env", "-p", policy, env={"GH_TOKEN": lab.secret})
    assert printed.out == (shipped / "exec.env").read_text()
