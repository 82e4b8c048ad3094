"""The man pages leave nothing out, and every policy that the documents show can be loaded."""
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from lab import namespaces

SOURCE = Path(__file__).parents[2]
PAGES = ["keymoat.1", "keymoat-policy.5"]


def tool(*command, **options):
    done = subprocess.run(command, env={"PATH": namespaces.PATH}, capture_output=True, text=True,
                          **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def page(lab, name):
    """As `make` fills it."""
    return tool("awk", "-v", f"program={lab.machine.keymoat}", "-v", "version=1", "-v", "docdir=/d",
                "-f", "fill.awk", f"{name}.in", cwd=SOURCE / "docs/man")


def typeset(lab, roff, *options):
    lab.write("man.local", "")  # which the lab's /etc lacks
    return tool("groff", "-M", lab.work, "-man", "-ww", "-P-cbu", *options, input=roff)


def sections(roff):
    """The text under each heading."""
    parts = re.split(r"^\.S[HS] (.*)\n", roff.replace("\\\n", ""), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def tags(roff):
    """The words that a section has an entry for."""
    return set(re.findall(r"\w+", " ".join(re.findall(r"^\.TP\n\.\w+ (.*)", roff, re.M))))


def sources(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in SOURCE.glob(pattern))


@pytest.mark.parametrize("name", PAGES)
def test_page_is_set_without_a_warning(lab, name):
    roff = page(lab, name)
    assert "SEE ALSO" in typeset(lab, roff, "-Tutf8")
    assert tool("mandoc", "-Tlint", "-Wwarning", input=roff) == ""
    assert not re.search(r"^@|@\w+@", roff, re.M)


def test_page_has_every_command_option_and_preset(lab):
    text = typeset(lab, page(lab, "keymoat.1"), "-Tascii", "-rLL=500n")
    parts = re.split(r"^(?:   keymoat )?(\S.*)\n", text, flags=re.M)
    shown = {name: " ".join(body.lower().split()) for name, body in zip(parts[1::2], parts[2::2])}
    commands = re.findall(r"^  (\w+(?: \w+)?)  +[A-Z]", lab.keymoat("--help").out, re.M)
    assert "audit verify" in commands
    for name, said in [("PRESETS", lab.keymoat("presets")),
                       *((name, lab.keymoat("help", *name.split())) for name in commands)]:
        for line in re.sub("Usage:|Options:", "", said.out).lower().splitlines():
            assert " ".join(line.split()) in shown[name]


def test_page_has_every_exit_status_and_variable(lab):
    found = sections(page(lab, "keymoat.1"))
    statuses = re.findall(r"STATUS_\w+ = (\d+)", sources("proxy/base/exit_status.h",
                                                         "proxy/cli/*.c"))
    assert len(statuses) > 5 and set(statuses) <= tags(found["EXIT STATUS"])
    names = re.findall(r'(?:getenv\(|settings_add_variable\([^,]*, |_VARIABLE )"(\w+)"',
                       sources("proxy/*/*.[ch]", "netns/*.c", "ca/*.c"))
    internal = {"KEYMOAT_SCORE_TOKEN"}
    assert len(names) > 10 and set(names) - tags(found["ENVIRONMENT"]) <= internal


def test_policy_page_has_each_mapping_with_all_its_keys_and_no_others(lab):
    tables = [frozenset(re.findall(r'\{"(\w+)",', table)) for table in re.findall(
        r"struct key \w+\[\] = \{(.*?)\{0\}", sources("proxy/config/*.c"), re.S)]
    found = sections(re.search(r"^\.SH KEYS\n(.*?)^\.SH", page(lab, PAGES[1]), re.M | re.S)[1])
    assert len(tables) > 20
    # An entry of fs.deny shares its section with one of fs.allow.
    assert {frozenset(tags(text)) for text in found.values()} == set(tables) - {frozenset(["path"])}


def find_examples():
    """Every block of YAML or JSON, unless a comment before it says that it is something else."""
    for path in sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")]):
        text = path.read_text()
        for block in re.finditer(r"^( *)```(?:ya?ml|json)\n(.*?)^\1```", text, re.M | re.S):
            if not text[:block.start()].rstrip().endswith("<!-- not a policy -->"):
                yield path, text.count("\n", 0, block.start()) + 1, textwrap.dedent(block[2])
    for path in sorted(SOURCE.glob("docs/man/*.in")):
        text = path.read_text()
        for block in re.finditer(r"^\.EX\n(?!keymoat )(.*?)^\.EE", text, re.M | re.S):
            yield (path, text.count("\n", 0, block.start()) + 1,
                   block[1].replace("\\-", "-").replace("\\(ti", "~"))


EXAMPLES = {f"{path.name}:{line}": text for path, line, text in find_examples()}


def test_examples_are_found():
    files = {name.partition(":")[0] for name in EXAMPLES}
    assert {"README.md", "CONTRIBUTING.md", "policy.md", "keymoat-policy.5.in"} <= files


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_loads_and_passes_its_own_tests(lab, name):
    lab.write(lab.home / ".npmrc", "registry=https://npm.example.test/\n")
    lab.write("corp-root.pem", lab.ca.pem)
    lab.write("ci.json", '{"keys": []}')
    run = lab.keymoat("check", "-p", lab.write("example.yaml", EXAMPLES[name]))
    assert run.status == 0, run.err + run.out
