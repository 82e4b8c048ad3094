"""Runs a table of commands outside and then inside one sandbox, and compares what they give.

A row is one line of bash, which must succeed outside and leave nothing that a second go would mind.

    COMMAND                  its status, output and errors are the same inside
    COMMAND  #= TEXT         and TEXT is in that output
    COMMAND  #! TEXT         they differ, and TEXT, which names the fix, is in its errors or in
                             $KEYMOAT_DENIALS

Each file of the home that holds a secret has DECOY in it, and no such file may be found inside.
"""
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .fixture import Lab
from .process import Result, eventually
from .sandbox import Sandbox

DECOY = "decoy-content"


def furnish(lab: Lab, top: Path, files: Mapping[str, str]) -> None:
    """Make the user's files. A text that starts with `->` is a link, and with `#!` a program.
    `~/` in a link or a program stands for the home."""
    for name, text in files.items():
        path = Path(os.path.normpath(top / name))
        if text.startswith("->"):
            lab.write(path, "").unlink()
            path.symlink_to(text[2:].strip().replace("~/", f"{lab.home}/"))
        elif text.startswith("#!"):
            lab.write(path, text.replace("~/", f"{lab.home}/") + "\n", 0o755)
        else:
            lab.write(path, text)


def says(text: str) -> str:
    """A program that prints `text`."""
    return f"#!/bin/sh\necho {text}"


def is_posted(box: Sandbox, text: str) -> bool:
    """keymoat explains a failed call soon after it, and not before."""
    try:
        return bool(eventually(lambda: text.encode() in box.read(box.env["KEYMOAT_DENIALS"])))
    except AssertionError:
        return False


def compare(lab: Lab, table: str, env: Mapping[str, str], cwd: Path, **options: Any) -> Result:
    """Fails with every row that does not hold. The options are launch()'s."""
    rows = [[*re.split(r"  #([=!]) ", line.strip()), "=", ""][:3]
            for line in table.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    outside = [lab.spawn("bash", "-euo", "pipefail", "-c", command, env=env, cwd=cwd).wait()
               for command, _, _ in rows]
    box = lab.start(env=env, cwd=cwd, **options)
    faults = []
    for (command, kind, text), before in zip(rows, outside):
        after = box.sh(command)
        is_same = (after.status, after.out, after.err) == (before.status, before.out, before.err)
        if kind == "=":
            holds = is_same and text in before.out
        else:
            holds = not is_same and (text in after.err or is_posted(box, text))
        if before.status != 0 or not holds:
            faults.append(f"{command}\n  outside: {before.status} {before.out!r} {before.err!r}"
                          f"\n  inside:  {after.status} {after.out!r} {after.err!r}")
    assert not faults, "\n".join(faults)
    assert box.sh(f"grep -rlsI {DECOY} {lab.root} /run/seeds /run/keymoat").out == ""
    return box.stop()
