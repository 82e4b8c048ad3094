"""Pressing Tab in real shells, with the scripts in deploy/completion."""
import os
import re
from pathlib import Path

import pytest

from lab import namespaces
from lab.process import eventually

SCRIPTS = Path(__file__).parents[2] / "deploy/completion"

# Each finds its script as it would an installed one. `other` stands for any wrapped program.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], "keymoat", ".local/share/bash-completion/completions", """
        . /usr/share/bash-completion/bash_completion
        complete -W --its-own other"""),
    "zsh": (["zsh", "-fi"], "_keymoat", "functions", """
        fpath=(~/functions $fpath); autoload compinit; compinit -uD; bindkey -e
        _other() { compadd -- --its-own; }; compdef _other other"""),
}

# What is typed before Tab, and what that adds.
CASES = [
    ("ru", "n"), ("au", "dit"), ("audit v", "erify"), ("--ver", "sion"), ("nothing r", ""),
    ("run --env-s", "trict"), ("audit show --den", "ied"), ("check --den", ""),
    ("run -q -p npm --best", "-effort"), ("audit verify a.jsonl --he", ""),
    ("audit verify a.jsonl --hea", "d"),
    ("run -p clau", "de-code"), ("run --policy=hug", "gingface"), ("presets gem", "ini-cli"),
    ("check -p ./te", "am.yaml"), ("check -p te", "am.yaml"), ("check --policy=te", "am.yaml"),
    ("check -p two", " words.yaml"), ("audit verify te", "am.yaml"),
    ("run --state ./sto", "re/"), ("run --read ./sto", "r"), ("run --timeout te", ""),
    ("token -p clau", ""), ("audit show --format o", "tlp"), ("probe x /he", "althz"),
    ("run -- printen", "v"), ("run -p npm printen", "v"), ("run -- other --it", "s-own"),
    ("run --secret A@b:8443 --env=A=b other --it", "s-own"), ("run other --env-s", ""),
    ("cla", "ude"), ("--env-s", "trict"), ("-p gitl", "ab"), ("-p npm cod", "ex"),
    ("claude --env-s", ""), ("-q claude --env-s", ""), ("help tru", "st"),
]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(lab, shell):
    command, script, folder, setup = SHELLS[shell]
    lab.write(lab.home / folder / script, (SCRIPTS / script).read_text())
    lab.write(lab.home / "setup", setup + '\nkeep() { printf "%s\\n" "$*" >>~/kept; }\n')
    for name in "team.yaml", "two words.yaml", "store/x", "story":
        lab.write(name, "")
    kept = lab.write(lab.home / "kept", "")
    keyboard, terminal = os.openpty()
    lab.callback(os.close, keyboard)
    lab.spawn("setsid", "--ctty", *command, stdin=terminal, stdout=terminal, stderr=terminal,
              env={"PATH": f"{lab.machine.keymoat.parent}:{namespaces.PATH}", "TERM": "vt100"},
              start_new_session=False)
    os.close(terminal)
    screen = b""

    def enter(keys):
        nonlocal screen
        count = len(kept.read_text().splitlines())
        os.write(keyboard, f"{keys}\n".encode())
        line = eventually(lambda: kept.read_text().splitlines()[count:])[0]
        screen += os.read(keyboard, 1 << 16)
        return line

    enter(". ~/setup; keep ready")
    # Ctrl-A goes to the start of the line. zsh takes a folder's slash away again.
    got = [enter(f"keymoat {typed}\t\x01keep ").rstrip("/") for typed, _ in CASES]
    assert got == [f"keymoat {typed}{added}".rstrip("/") for typed, added in CASES], screen
    assert not re.search(rb"_keymoat:|bash: |zsh: ", screen), screen


def offered(lab, *words):
    return [line.split("\t")[1] for line in lab.keymoat("--complete", *words).out.splitlines()]


def test_every_command_and_option_is_offered(lab):
    commands = re.findall(r"^  (\w+(?: \w+)?)  +[A-Z]", lab.keymoat("--help").out, re.M)
    assert "audit verify" in commands
    assert offered(lab, "") == list(dict.fromkeys(command.split()[0] for command in commands))
    for command in map(str.split, commands):
        assert command[-1] in offered(lab, *command[:-1], "")
        said = lab.keymoat("help", *command).out
        options = re.findall(r"^  (?:-.,|   ) (--\S+)", said, re.M)
        if "is passed on" in said:
            assert command[0] in offered(lab, "--allow", "a.test", "")
        else:
            assert said == lab.keymoat(*command, "-h").out
            assert offered(lab, *command, "-") == [*options, "--help"]


@pytest.mark.parametrize("words", [[], ["", ""], ["audit", "no", ""], ["run", "--no="],
                                   ["run", "--quiet="], ["token", "--ttl", ""]])
def test_nothing_is_offered_where_nothing_is_known(lab, words):
    run = lab.keymoat("--complete", *words)
    assert (run.status, run.out, run.err) == (0, "", "")
