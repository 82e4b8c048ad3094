"""Hearing of a denial, and answering it, in the terminal that the workload is using."""
import json

import pytest

from lab.process import eventually
from lab.tmux import Tmux

QUESTION = "Allow it?"
FETCH = "curl -so /dev/null -w 'got-%{http_code}\\n' https://docs.example.test/guide"

# It draws only when its size changes, and reports each key. `a` has the terminal send answers.
FULL_SCREEN = r"""
import os, signal, subprocess, threading, tty
def draw(*_, last=[None]):
    if last[0] != (size := os.get_terminal_size()):
        last[0] = size
        print(f"\033[2J\033[Hdrawn-{size.columns}\r")
def ask_terminal():
    while True:
        os.write(1, b"\033[2;3H\033[6n\033[c\033[>c\033[>q\033[5n")
tty.setraw(0)
print("\033[?1049h\033[8m\033[?1003h", end="")
signal.signal(signal.SIGWINCH, draw)
draw()
while keys := os.read(0, 4096):
    open("keys", "ab").write(keys)
    if keys == b"f":
        subprocess.run(os.environ["FETCH"], shell=True)
    if keys == b"a":
        threading.Thread(target=ask_terminal, daemon=True).start()
"""


@pytest.fixture
def tmux(lab):
    policy = lab.write(lab.root / "policy.yaml",
                       'upstream: {allow_addresses: [192.0.2.0/24, "2001:db8::/64"]}')
    return Tmux(lab, f"alias run='{lab.machine.keymoat} run -p {policy}'", {"FETCH": FETCH})


def start_full_screen(lab, tmux):
    tmux.enter(f"run -- /usr/bin/python3 -ISu {lab.write('screen.py', FULL_SCREEN)}")
    tmux.expect("drawn-100")


def test_denial_is_told_at_once_and_one_key_allows_it(lab, tmux):
    tmux("pipe-pane", f"cat > {lab.work}/output")
    tmux.enter("run -- sh -c 'while read -r line; do echo \"line-$line\"; eval \"$FETCH\"; done'")
    tmux.enter("one")
    tmux.expect("docs.example.test was denied; to answer, press Ctrl-]")
    tmux.expect("got-403")
    eventually(lambda: b"]9;keymoat: a request to docs" in (lab.work / "output").read_bytes())
    before = tmux.screen()

    tmux.press("C-]")
    tmux.expect(QUESTION)
    tmux.press("Escape")
    eventually(lambda: tmux.screen() == before)
    tmux.press("C-]")
    tmux.expect("[2] reads on this host  GET docs.example.test")
    tmux.press("2")
    eventually(lambda: tmux.screen() == before)
    tmux.enter("two")
    tmux.expect("got-200")
    assert "line-two" in tmux.screen()


def test_full_screen_program_is_whole_again_and_saw_no_key(lab, tmux):
    escape = "\x1b[93;5u"
    start_full_screen(lab, tmux)
    tmux.press("-l", escape)
    eventually(lambda: (lab.work / "keys").exists() and (lab.work / "keys").stat().st_size)
    tmux.press("f")
    tmux.expect("got-403")
    eventually(lambda: json.loads(lab.keymoat("approve", "--json").out))
    assert "denied" not in tmux.screen()
    tmux.press("-l", escape)
    tmux.expect(QUESTION)
    assert "\x1b[8m" not in tmux.screen("-e")
    assert tmux("display", "-p", "#{mouse_all_flag}") == "0\n"
    tmux.press("o")
    tmux.expect("drawn-100")
    assert tmux("display", "-p", "#{alternate_on}#{mouse_all_flag}") == "11\n"
    tmux.press("f")
    tmux.expect("got-200")
    assert (lab.work / "keys").read_bytes() == escape.encode() + b"ff"


def test_program_that_lets_a_size_settle_is_whole_again(lab, tmux):
    program = FULL_SCREEN.replace("SIGWINCH, draw", "SIGWINCH, lambda *_: "
                                  "threading.Timer(0.12, draw).start()")
    tmux.enter(f"run -- /usr/bin/python3 -ISu {lab.write('screen.py', program)}")
    tmux.expect("drawn-100")
    tmux.press("f")
    eventually(lambda: json.loads(lab.keymoat("approve", "--json").out))
    tmux.press("C-]")
    tmux.expect(QUESTION)
    tmux.press("n")
    tmux.expect("drawn-100")


def test_workload_cannot_have_the_terminal_answer(lab, tmux):
    start_full_screen(lab, tmux)
    tmux.press("f")
    eventually(lambda: json.loads(lab.keymoat("approve", "--json").out))
    tmux.press("a")
    eventually(lambda: b"2;3R" in (lab.work / "keys").read_bytes())
    tmux.press("C-]")
    tmux.expect(QUESTION)

    # Replies that come late and in pieces, and a paste.
    for piece in "\x1b[", "2", ";", "3", "R", "\x1bP>|", "o", "\x1b\\", "33":
        tmux.press("-l", "--", piece)
    tmux.press("s")
    tmux.expect("[n]o: save")
    assert len(json.loads(lab.keymoat("approve", "--json").out)) == 1
    tmux.press("n")
    tmux.press("Escape")
    assert not any(b'"type":"allow"' in log.read_bytes() for log in lab.state.glob("logs/*"))


def test_held_request_is_answered_and_a_prompt_ends_with_its_run(lab, tmux):
    tmux.enter("run --ask -- sh -c 'eval \"$FETCH\"; curl -s http://192.0.2.77 >/dev/null; "
               "until [ -e end ]; do sleep 0.05; done'; echo status-$?")
    tmux.expect("is waiting for approval; to answer, press Ctrl-]")
    tmux.press("C-]")
    tmux.expect(QUESTION)
    tmux.press("o")
    tmux.expect("got-200")
    tmux.expect("was denied")
    tmux.press("C-]")
    tmux.expect(QUESTION)
    lab.write("end", "")
    tmux.expect("status-0")
    assert tmux("display", "-p", "#{alternate_on}") == "0\n"

    tmux.enter("run --sealed -- sh -c 'eval \"$FETCH\"; read -r _'")
    tmux.expect("got-403")
    assert "--live" in lab.keymoat("allow", "docs.example.test").err


def test_long_request_leaves_its_host_on_the_screen(lab, tmux):
    tmux.enter("run -- sh -c 'curl -so /dev/null \"$1/$(printf %9000s | tr \\  x)\"; read -r _' "
               "sh https://docs.example.test")
    tmux.expect("was denied")
    tmux.press("C-]")
    tmux.expect(QUESTION)
    assert "1 of 1 to answer" in tmux.visible()
    assert "GET docs.example.test/xxx" in tmux.visible() and "more bytes]" in tmux.screen()


def test_push_that_cannot_be_shown_whole_takes_no_yes(lab, tmux):
    lab.write("push", b"".join(
        b"%04x%s" % (len(line) + 4, line) for number in range(40)
        for line in [b"%s %s refs/tags/v%d" % (b"0" * 40, b"1" * 40, number)]) + b"0000")
    tmux.enter("GH_TOKEN=made-up-0f3a91 run -p github-write=acme/app -- curl -s --data-binary "
               "@push https://github.com/acme/app.git/git-receive-pack; echo status-$?")
    tmux.expect("is waiting for approval")
    tmux.press("C-]")
    tmux.expect("To see all of it")
    tmux.press("o")
    assert "push refs/tags/v39'" in lab.keymoat("approve", "--list").out
    tmux.press("n")
    tmux.expect("status-0")
    assert "the answer was no" in tmux.screen() and lab.origin.connections == 0


def test_key_for_a_request_that_was_withdrawn_does_not_answer_the_next(lab, tmux):
    tmux.enter("run --ask -- sh -c 'eval \"exec $FETCH\" & until [ -e swap ]; do sleep 0.05; done; "
               "kill $!; curl -s https://www.example.test/'")
    tmux.expect("is waiting for approval")
    tmux.press("C-]")
    tmux.expect(QUESTION)
    lab.write("swap", "")
    tmux.expect("Press a key")
    tmux.press("3")
    tmux.expect("[3] all on this host    www.example.test")
    assert lab.origin.connections == 0


def test_no_prompt_where_the_workload_can_draw_over_it(lab, tmux):
    tmux.enter("run -- sh -c 'stty raw; head -c1 >/dev/null; eval \"$FETCH\"; "
               "head -c1 | od -An -tx1' | cat")
    tmux.enter("")
    tmux.expect("got-403")
    eventually(lambda: json.loads(lab.keymoat("approve", "--json").out))
    tmux.press("C-]")
    tmux.expect(" 1d")
