"""keymoat as a person uses it: from an interactive shell, in a tmux of the test's own."""
import base64
import hashlib
import os
import pty
import select
import signal
import time

import pytest

from lab import bounds
from lab.disk import Disk
from lab.process import children_of, eventually, status_of
from lab.tmux import Tmux

PYTHON = "/usr/bin/python3 -ISu"


class Shell(Tmux):
    """In it, `run` is keymoat."""

    def __init__(self, lab):
        policy = lab.write(lab.root / "policy.yaml", """
            services: {cdn: {hosts: [cdn.example.test], allow: all}}
            upstream: {allow_addresses: [192.0.2.0/24, "2001:db8::/64"]}""")
        super().__init__(lab, f"alias run='{lab.machine.keymoat} run -p {policy} --'")

    def python(self, script):
        return f"{PYTHON} {self.lab.write('script.py', script).name}"


@pytest.fixture
def tmux(lab):
    return Shell(lab)


def test_terminal_is_private_and_like_the_users(tmux):
    tmux.enter("stty erase ^H; same() { [ \"$1\" = \"$2\" ] && echo same-$3 || echo other-$3; }")
    tmux.enter("run sh -c 'stty -g >modes; stat -Lc %d:%i /dev/stdin >device; "
               "printf \"\\033[31mre%s\\n\" d'; "
               "same $(<modes) $(stty -g) modes; same $(<device) $(stat -Lc %d:%i $(tty)) device")
    tmux.expect("other-device")
    assert "same-modes" in tmux.screen()
    assert "\x1b[31mred" in tmux.screen("-e")


def test_resizing_arrives(tmux):
    tmux.enter("run sh -c 'trap \"stty size\" WINCH; stty size; while :; do sleep 0.05; done'")
    tmux.expect("40 100")
    tmux("resize-window", "-x", 77, "-y", 33)
    tmux.expect("33 77")


@pytest.mark.parametrize("tail", ["", "| (trap '' INT; cat)"], ids=["alone", "pipeline"])
def test_ctrl_c_ctrl_z_and_fg_and_then_a_request(lab, tmux, tail):
    tmux.enter("run " + tmux.python("""
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGCONT])
print("ready")
for number in signal.SIGINT, signal.SIGCONT:
    print("caught", signal.Signals(signal.sigwait([number])).name)
print(f"read {input().upper()} {signal.SIGINT in signal.sigpending()}")
print("curl", os.system("curl -sfo /dev/null https://cdn.example.test/"))
""") + tail)
    tmux.expect("ready")
    tmux.press("C-c")
    tmux.expect("caught SIGINT")
    tmux.press("C-z")
    tmux.expect("Stopped")
    tmux.enter("echo shell-$((6 * 7)); fg")
    tmux.expect("caught SIGCONT")
    tmux.enter("line")
    tmux.expect("curl 0")
    assert "shell-42" in tmux.screen() and "read LINE False" in tmux.screen()
    assert len(lab.origin.requests) == 1


def test_suspended_workload_cannot_read_what_the_shell_is_told(lab, tmux):
    tmux.enter("run " + tmux.python("""
import os, signal
if os.fork() == 0:
    os.setsid()
    print("ready")
    open("stolen", "wb", 0).write(os.read(0, 99))
signal.pause()
"""))
    tmux.expect("ready")
    tmux.press("C-z")
    tmux.expect("Stopped")
    tmux.enter("echo shell-$((6 * 7))")
    tmux.expect("shell-42")
    assert (lab.work / "stolen").read_bytes() == b""


def test_input_cannot_be_pushed_into_a_terminal(tmux):
    tmux.enter("run " + tmux.python("""
import fcntl, termios
for request in termios.TIOCSTI, termios.TIOCLINUX:
    try:
        fcntl.ioctl(0, request, b"x")
    except PermissionError:
        print("refused")
"""))
    tmux.expect("refused", 2)


def test_workload_can_open_a_terminal_of_its_own(lab):
    script = "import os; a, b = os.openpty(); os.write(a, b'x\\n'); print(os.read(b, 9))"
    assert lab.run([*PYTHON.split(), "-c", script]).out == "b'x\\n'\n"


def test_what_was_typed_ahead_arrives(lab, tmux):
    tmux.enter("echo wait-$((1)); until [ -e go ]; do sleep 0.02; done; "
               "run tr a-z A-Z; echo end-$?")
    tmux.expect("wait-1")
    tmux.press("early", "Enter", "C-d")
    tmux.expect("early")
    lab.write("go", "")
    tmux.expect("end-0")
    assert "EARLY" in tmux.screen()


def test_large_paste_arrives_whole(lab, tmux):
    text = "".join(f"line {number} of a long paste\n" for number in range(20000))
    tmux("load-buffer", lab.write("paste", text))
    tmux.enter(f"run sh -c 'echo ready-$((1)); head -c {len(text)} | sha256sum'")
    tmux.expect("ready-1")
    tmux("paste-buffer")
    tmux.expect(hashlib.sha256(text.encode()).hexdigest())


def test_no_output_is_lost_at_exit(lab, tmux):
    tmux("pipe-pane", f"cat > {lab.work}/seen")
    tmux.enter("run seq 100000; echo end-$?")
    seen = lab.work / "seen"
    eventually(lambda: seen.exists() and b"end-0" in seen.read_bytes())
    assert "".join(f"{n}\r\n" for n in range(1, 100001)).encode() in seen.read_bytes()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU])
def test_terminal_is_restored(tmux, number):
    tmux.enter("was=$(stty -g); run sh -c 'ulimit -c 0; stty raw -echo; echo ready-$((1)); "
               "exec sleep 600'; echo end-$?-$(stty -g | grep -cx $was)")
    tmux.expect("ready-1")
    os.kill(tmux.keymoat, number)
    tmux.expect(f"end-{128 + number}-1")


def test_keymoats_own_lines_start_at_the_margin(tmux):
    tmux.enter("run sh -c 'echo ready-$((1)); read _; echo next-$((2))'")
    tmux.expect("ready-1")
    [worker] = [pid for pid, status in children_of(tmux.keymoat).items()
                if status["Name"] == "keymoat-worker"]
    os.kill(worker, signal.SIGKILL)
    tmux.expect("restarted")
    tmux.press("C-d")
    tmux.expect("lost\nnext-2")


def test_pager_keeps_the_keyboard(tmux):
    tmux.enter("run sh -c 'seq 500; exec sleep 600' | less")
    tmux.expect("39\n:")
    for page in 78, 117, 156:
        tmux.press("Space")
        tmux.expect(f"{page}\n:")


@pytest.mark.parametrize("wait", ["", "select.select([0], [], [])"], ids=["reads", "polls"])
def test_workload_in_a_pipeline_can_have_the_keyboard(tmux, wait):
    script = f"import select\nprint('ready')\n{wait}\nprint(input().upper())"
    tmux.enter(f"run {tmux.python(script)} | cat")
    tmux.expect("ready")
    tmux.enter("typed")
    tmux.expect("TYPED")


def test_password_prompt_works_with_input_from_a_pipe(tmux):
    script = "import getpass; print(getpass.getpass().upper(), input().upper())"
    tmux.enter(f"echo piped | run {tmux.python(script)}")
    tmux.expect("Password:")
    tmux.enter("made-up")
    tmux.expect("MADE-UP PIPED")
    assert "made-up" not in tmux.screen()


def test_background_run_prints_and_stops_only_for_input(tmux):
    tmux.enter("run sh -c 'echo back-$((1)); read line; echo got-$line' &")
    tmux.expect("back-1")
    tmux.expect("Stopped")
    tmux.enter("fg")
    eventually(lambda: "stopped" not in status_of(tmux.keymoat)["State"])
    tmux.enter("it")
    tmux.expect("got-it")


def test_closing_the_window_ends_the_run(lab, tmux):
    tmux.enter("run sh -c 'echo ready-$((1)); exec sleep 600'")
    tmux.expect("ready-1")
    tmux("kill-pane")
    [log] = (lab.state / "logs").iterdir()
    eventually(lambda: '"type":"seal"' in log.read_text())
    assert '"exit_status":129' in log.read_text()


def test_other_descriptors_pass_straight_through(lab, tmux):
    lab.write("in", "")
    tmux.enter("run readlink /proc/self/fd/{0,1,2} <in >out; echo end-$?")
    tmux.expect("end-0")
    first, second, third = (lab.work / "out").read_text().split()
    assert (first, second) == (f"{lab.work}/in", f"{lab.work}/out")
    assert third.startswith("/dev/pts/")


# The clipboard

COPIED = base64.b64encode(b"from-inside").decode()
ASK = """
import os, sys, tty
terminal = os.open("/dev/tty", os.O_RDWR)
tty.setraw(terminal)
os.write(1, b"\\033]52;c;?\\a\\033[c")
heard = b""
while not heard.endswith(b"c") or b"\\033[?" not in heard:
    heard += os.read(terminal, 999)
open("heard", "wb").write(heard)
"""


@pytest.fixture
def clipboard(tmux):
    """tmux's own, which it lets programs read and write."""
    tmux("set", "-g", "set-clipboard", "on")
    tmux("set-buffer", "decoy-content")
    return lambda: tmux("show-buffer")


def with_options(lab, options):
    return f"{lab.machine.keymoat} run -p {lab.root}/policy.yaml {options} --"


def test_clipboard_is_written_only_with_the_option(lab, tmux, clipboard):
    write = f"printf '\\033]52;c;{COPIED}\\a%.0s' 1 2; echo end-$?"
    tmux.enter(f"run {write}")
    tmux.expect("end-0")
    assert clipboard() == "decoy-content" and tmux.screen().count("--clipboard") == 1
    tmux.enter(f"{with_options(lab, '--clipboard')} {write}")
    tmux.expect("end-0", 2)
    assert clipboard() == "from-inside" and tmux.screen().count("kept from") == 1


@pytest.mark.parametrize("options, tail", [("", ""), ("--clipboard", ""), ("", "| cat")])
def test_clipboard_is_never_read(lab, tmux, clipboard, options, tail):
    secret = base64.b64encode(b"decoy-content")
    tmux.enter(f"was=$(stty -g); {tmux.python(ASK)}; stty $was; echo outside-$?")
    tmux.expect("outside-0")
    assert secret in (lab.work / "heard").read_bytes()
    tmux.enter(f"rm heard; {with_options(lab, options)} {tmux.python(ASK)} {tail}; echo end-$?")
    tmux.expect("end-0")
    assert secret[:4] not in (lab.work / "heard").read_bytes()
    assert "kept from reading the clipboard" in tmux.screen()


def test_passthrough_does_not_reach_the_terminal_around_tmux(lab, tmux, clipboard):
    inner = f"tmux -f /dev/null -S {lab.work}/inner"
    lab.write("attempts", f"\033Ptmux;\033\033]52;c;{COPIED}\a\033\\"
                          f"\033Ptmux;\033\033]5\033\\\033Ptmux;2;c;{COPIED}\a\033\\")
    lab.write("steps", f"""tmux set -g allow-passthrough on; echo ready; read _
        {with_options(lab, "")} cat attempts; echo inside; read _
        cat attempts; echo outside; read _""")
    tmux.enter(f"{inner} new-session sh steps")
    for step, content in [("ready", "decoy-content"), ("inside", "decoy-content"),
                          ("outside", "from-inside")]:
        tmux.expect(step)
        assert clipboard() == content
        tmux.press("Enter")


def on_terminal(lab, command, descriptors):
    """All that a run sends to a terminal which is only some of its descriptors."""
    master, slave = pty.openpty()
    lab.callback(os.close, master)
    lab.machine.give(f"/proc/self/fd/{slave}")
    redirections = " ".join(f"{number}>&3" for number in descriptors)
    process, log = lab.launch(command, stdin=slave, wrapper=[
        "sh", "-c", f'exec 3>&0 0</dev/null; exec "$@" {redirections}', "-"])
    os.close(slave)
    seen = b""
    while select.select([master], [], [], 30)[0]:
        try:
            seen += os.read(master, 65536)
        except OSError:
            break
    assert lab.conclude(process, log).status == 0
    return seen


@pytest.mark.parametrize("descriptor", [0, 1, 2])
def test_every_way_to_the_terminal_is_filtered(lab, descriptor):
    seen = on_terminal(lab, ["bash", "-c", f"""
        try() {{ printf '\\033]52;c;{COPIED}\\a<reached>'; }}
        for fd in 0 1 2 3; do try >&$fd; done
        for path in /dev/tty /dev/console /dev/pts/[0-9]* /proc/*/fd/*; do try > $path; done
        true"""], [descriptor])
    assert b"<reached>" in seen and b"\033" not in seen


def test_ordinary_output_arrives_byte_for_byte_with_nothing_added(lab):
    output = ("\u201d52; \u276f \033[1;31mred\033[0m \033]0;title\a\033]11;?\033\\"
              "\033]8;;https://a.test\033\\link\033]8;;\033\\\033Pq#0~@\033\\\033_Ga=T;AAAA\033\\"
              "\033]1337;File=inline=1:AAAA\a\033[?1049h\033[?25l\033[?25h\033[?1049l") * 200
    assert on_terminal(lab, ["cat", str(lab.write("output", output))], [1]) == output.encode()


# What the workload leaves changed

FLAGS = ("#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{mouse_sgr_flag} #{keypad_flag} "
         "#{keypad_cursor_flag} #{wrap_flag} #{insert_flag} #{origin_flag} "
         "#{scroll_region_upper} #{scroll_region_lower}")
UNTIDY = "\033[?1049h\033[?25l\033[?1002;1006h\033[?1h\033=\033[?7l\033[4h\033[3;9r\033[8m\033(0"


def start_untidy(lab, tmux, options=""):
    """Returns the terminal's flags as they were, and as the workload has made them."""
    before = tmux("display", "-p", FLAGS)
    lab.write("untidy", UNTIDY + "READY")
    lab.write("job", """curl -s https://denied.example.test/ >/dev/null; cat untidy
        trap 'printf REDRAWN' WINCH; until read _; do :; done; printf '\\033Pq'""")
    tmux.enter(f"{with_options(lab, options)} sh job; echo end-$?")
    tmux.expect("READY")
    changed = tmux("display", "-p", FLAGS)
    assert changed == "1 0 1 1 1 1 0 1 0 2 8\n"
    return before, changed


@pytest.mark.parametrize("ending, status", [("exit", 0), ("kill", 137), ("init", 137),
                                            ("stop", 125)])
def test_report_is_visible_whatever_the_workload_left(lab, tmux, ending, status):
    key = lab.write("key", "decoy-content")
    policy = lab.write(lab.root / "deny.yaml", f"fs: {{deny: {key}}}")
    before, _ = start_untidy(lab, tmux, f"-p {policy}")
    [init] = [pid for pid, facts in children_of(tmux.keymoat).items() if "init" in facts["Name"]]
    if ending == "exit":
        tmux.press("Enter")
    elif ending == "kill":
        os.kill(*children_of(init), signal.SIGKILL)
    elif ending == "init":
        os.kill(init, signal.SIGKILL)
    else:
        (lab.work / "link").symlink_to("elsewhere")
        (lab.work / "link").rename(key)  # which no mask can follow
    tmux.expect(f"end-{status}")
    assert tmux("display", "-p", FLAGS) == before
    assert "1 denied" in tmux.screen() and not {"\033", "\016"} & set(tmux.screen("-e"))


def test_modes_are_undone_on_suspend_and_redone_on_resume(lab, tmux):
    before, changed = start_untidy(lab, tmux)
    tmux.press("C-z")
    tmux.expect("Stopped")
    assert tmux("display", "-p", FLAGS) == before and "\033" not in tmux.screen("-e")
    tmux.enter("fg; echo back-$?")
    tmux.expect("REDRAWN")
    assert tmux("display", "-p", FLAGS) == changed and "\033[8m" in tmux.screen("-e")
    tmux.press("Enter")
    tmux.expect("back-0")
    assert tmux("display", "-p", FLAGS) == before


def test_modes_stay_undone_in_the_background(lab, tmux):
    before = tmux("display", "-p", FLAGS)
    lab.write("job", """printf '\\033[?1049h\\033[?1000hready'
        until [ -e go ]; do sleep 0.02; done; echo running; exec sleep 600""")
    tmux.enter("run bash job")  # dash cannot be stopped while its child of vfork() is
    tmux.expect("ready")
    tmux.press("C-z")
    tmux.expect("Stopped")
    tmux.enter("touch go; bg")
    tmux.expect("running")
    assert tmux("display", "-p", FLAGS) == before
    tmux.enter("fg")
    eventually(lambda: tmux("display", "-p", "#{alternate_on}#{mouse_any_flag}") == "11\n")


def test_secret_saved_outside_is_masked_again_and_the_run_goes_on(lab, tmux):
    secret = "decoy-7f3a9c1e5b2d8046"
    lab.write("api/.env", f"API_TOKEN={secret}\n")
    lab.write("api/key.pem", "")
    tmux.enter("run env PS1='inside> ' sh")
    tmux.expect("inside> ", 2)
    lab.write("draft", f"PORT=2\nAPI_TOKEN={secret}\n").rename(lab.work / "api/.env")
    tmux.expect("api/.env was saved during")
    time.sleep(2 * bounds.AUDIT_CHECKPOINT_MS / 1000)  # or the prompt would count as a write
    lab.write("new/id_rsa", f"-----BEGIN PRIVATE KEY-----\n{secret}\n")
    tmux.expect("new/id_rsa was saved during")
    tmux.enter("cat api/.env new/id_rsa; mv new moved; exit 7")
    tmux.expect("api/.env was saved during", 2)
    tmux.enter("echo status-$?")
    tmux.expect("status-7")
    assert "PORT=2" in tmux.screen() and secret not in tmux.screen() and (lab.work / "new").exists()


def test_end_of_a_run_offers_each_held_change(lab, tmux):
    tmux.enter("run sh -c 'echo one > .envrc; echo two > .mcp.json; read line'")
    tmux.press("-l", "line\ry\ry\r")  # typed ahead, and so no answer
    tmux.expect("accept .envrc (added)?")
    tmux.enter("d")
    tmux.expect("+one")
    tmux.enter("y")
    tmux.expect("accept .mcp.json (added)?")
    tmux.press("C-c")
    tmux.expect("prompt>", 2)
    assert [path.name for path in lab.work.iterdir()] == [".envrc"]
    assert lab.keymoat("accept").status == 0 and (lab.work / ".mcp.json").exists()


# A slow disk

@pytest.mark.parametrize("held", ["syncs", "writes"])
def test_terminal_goes_on_while_the_logs_disk_hangs(lab, tmux, held):
    disk = Disk(lab)
    tmux.enter(f"{' '.join(disk.wrapper)} {lab.machine.keymoat} run -- sh -c "
               "'while echo re$((1))dy; read -r name; do getent hosts $name; done'")
    tmux.expect("re1dy")
    with disk.holding_syncs() if held == "syncs" else disk.holding_writes(tmux.keymoat):
        tmux.enter("first.test")  # which gives it something to sign
        disk.await_caller()
        tmux.enter("second.test")
        tmux.expect("re1dy", 3)


def test_exec_has_a_private_terminal_with_the_same_guards(lab, tmux):
    box = lab.start(args=["--live"])
    tmux("set", "-g", "set-clipboard", "on")
    tmux.enter(f"stat -Lc %d:%i $(tty) >outer; {lab.machine.keymoat} exec -- bash --norc")
    tmux.expect("bash-")
    tmux.enter("stat -Lc %d:%i /dev/stdin >inner; tty; stty size; sleep 600")
    tmux.expect("40 100")
    assert (lab.work / "inner").read_text() != (lab.work / "outer").read_text()
    eventually(lambda: box.sh("grep -qa '^sleep.600' /proc/*/cmdline").status == 0)
    tmux.press("C-c")
    tmux("resize-window", "-x", 77, "-y", 33)
    tmux.enter("until stty size | grep 77; do sleep 0.05; done; suspend")
    tmux.expect("33 77")
    tmux.expect("Stopped")
    assert box.get("https://cdn.example.test/").status == 200  # the run goes on
    tmux.enter("fg")
    tmux.enter(r"printf '\e]52;c;aGk=\a\e[?1049h'; echo A=1 >.env; exit 5")
    tmux.expect("kept from writing to the clipboard")
    tmux.enter("echo status-$?")
    tmux.expect("status-5")
    assert tmux("list-buffers") == "" and tmux("display", "-p", "#{alternate_on}") == "0\n"
    run = box.stop()
    assert run.status == 0 and "could not see" not in run.err
