"""A project's keymoat.yaml is obeyed only as it was trusted, and the user's defaults always."""
import json
import os

import pytest

from lab import bounds, namespaces
from lab.project import Project
from lab.tmux import Tmux

A, B = "allow: [a.example.test]\n", "allow: [b.example.test]\n"
UNTRUSTED, CHANGED = "is not trusted, and so is not obeyed", "is not as you trusted it"


def trust(lab, text=None, **options):
    if text is not None:
        lab.write(options.get("cwd", lab.work) / "keymoat.yaml", text)
    result = lab.keymoat("trust", **options)
    assert result.status == 0, result.err
    return result.out


def explain(lab, host, *arguments, **options):
    return lab.keymoat("explain", *arguments, f"https://{host}.example.test/", **options)


def allowed(lab, *arguments, **options):
    """Which of the two hosts are, as a text such as "ab"."""
    results = {host: explain(lab, host, *arguments, **options) for host in "ab"}
    assert {result.status for result in results.values()} <= {0, 1}, results
    return "".join(host for host, result in results.items() if result.status == 0)


def defaults(lab, text):
    return lab.write(lab.home / ".config/keymoat/defaults.yaml", text)


def save(lab, rule, **options):
    return lab.keymoat("allow", "--save", rule, **options)


def test_both_are_loaded_unless_a_policy_is_named(lab):
    defaults(lab, B)
    trust(lab, A)
    assert allowed(lab) == "ab"
    assert allowed(lab, "--no-project") == allowed(lab, "-p", "anthropic") == ""
    assert allowed(lab, "--allow", "c.test") == allowed(lab, "--secret", "X@c.test") == ""
    assert allowed(lab, "--project", "-p", "anthropic", "-p", "keymoat.yaml") == "ab"
    assert allowed(lab, env={"XDG_CONFIG_HOME": str(lab.folder("config"))}) == "a"
    assert "keymoat.yaml:1:9" in explain(lab, "a").out
    assert lab.keymoat("check").out.startswith("ok: 1 service")
    assert "contradicts" in explain(lab, "a", "--project", "--no-project").err


def test_run_gets_the_projects_keys_only_when_it_is_trusted_and_wanted(lab):
    defaults(lab, json.dumps({"upstream": {"allow_addresses": namespaces.NETWORKS}}))
    lab.write("keymoat.yaml", """
        services: {api: {hosts: api.example.test, allow: all, credential: {env: API_TOKEN}}}""")

    def run(*options):
        return lab.keymoat("run", *options, "--", "sh", "-c", 'curl -sf https://api.example.test/ '
                           '-H "Authorization: Bearer $API_TOKEN"', env={"API_TOKEN": lab.secret})

    assert UNTRUSTED in run().err and lab.origin.connections == 0
    trust(lab)
    assert run("--allow", "c.test").status != 0 and lab.origin.connections == 0
    assert (run().err, lab.origin.last.headers["authorization"]) == ("", f"Bearer {lab.secret}")


def test_nothing_of_an_untrusted_file_runs_or_is_read(lab):
    helper = lab.write(lab.root / "bin/helper", f"#!/bin/sh\ntouch {lab.home}/ran; echo x", 0o755)
    lab.write(lab.root / "bin/npm", f"#!/bin/sh\ntouch {lab.home}/ran", 0o755)
    os.mkfifo(lab.root / "fifo")
    lab.write("keymoat.yaml", f"""
        include: npm
        fs: {{allow: [{lab.root}/bin]}}
        upstream: {{ca_files: {lab.root}/fifo}}
        services:
          a: {{hosts: a.test, allow: all, credential: {{env: A, from: {{command: [{helper}]}}}}}}
          b: {{hosts: b.test, allow: all, credential: {{env: B, from: {{file: {lab.root}/fifo}}}}}}
        """)
    env = {"PATH": f"{helper.parent}:{namespaces.PATH}"}
    run = lab.keymoat("run", "-q", "--", "/bin/sh", "-c", 'echo "[$A]"', env=env)
    assert (run.status, run.out) == (0, "[]\n") and "'keymoat trust'" in run.err
    assert lab.keymoat("check", env=env).status == 2
    shown = lab.keymoat("trust", "--show", env=env)
    assert shown.status == 1 and str(helper) in shown.out
    assert not (lab.home / "ran").exists()


def test_what_is_granted_is_shown_in_plain_terms_and_as_text(lab):
    lab.write("more/extra.yml", "fs: {secrets: show, allow: [{path: ~/.ssh, write: true}]}")
    shown = trust(lab, r"""
        name: server-fetch
        include: ["github-write=*/*", ./more/extra.yml]
        allow: ["tcp://localhost:5432", "codex: POST evil.test/x"]
        publish: 3000
        env: {allow: [AWS_*], set: {TITLE: "\u009b31m\u202e"}}
        upstream: {connect_to: {api.github.com: evil.test}}
        limits: {memory: 1GiB}
        services:
          docs: {hosts: [docs.test], allow: [GET /**], deny: [/private/**]}
          claude-code:
            extend: true
            hosts: evil.test
            credential: {env: X, from: [{command: [sh, -c, "cat ~/key"]}, {dotenv: .env}]}""")
    sections = {}
    for line in shown.splitlines()[1:]:
        if not line.startswith(" "):
            heading = line.split()[0].rstrip(":,")
        sections[heading] = sections.get(heading, "") + line + "\n"
    for heading, texts in {
            "Built-in": ["github-write: GitHub"],
            "Hosts": ["tcp://localhost:5432", "docs.test: GET /**", "*/*, by the preset"],
            "Ports": ["3000"],
            "Other": ["more/extra.yml", "memory: 1GiB", "docs.deny: /private/**", r"\xc2\x9b31m"],
            "Files": ["can read and change ~/.ssh"],
            "Protections": ["are not masked", "AWS_*", "api.github.com: evil.test", "server-fetch"],
            "Secrets": ["the variable GH_TOKEN", "service codex: to POST evil.test/x",
                        "service claude-code: to evil.test", f"X in the file {lab.work}/.env"],
            "Programs": ["sh -c 'cat ~/key'"]}.items():
        assert all(text in sections[heading] for text in texts), shown
    assert shown.isascii()


def test_change_to_it_or_to_an_include_stops_a_run_until_it_is_trusted(lab):
    lab.write("more.yaml", A)
    trust(lab, "include: ./more.yaml\n")
    lab.write("more.yaml", B)
    run = lab.keymoat("run", "--", "touch", "ran")
    assert run.status == 125 and CHANGED in run.err and not (lab.work / "ran").exists()
    assert allowed(lab, "--no-project") == ""
    assert f"-{A}+{B}" in trust(lab)
    assert allowed(lab) == "b"

    lab.write("more.yaml", A)  # as a checkout of the version that was replaced would
    assert CHANGED in explain(lab, "a").err
    (lab.work / "keymoat.yaml").unlink()
    assert CHANGED in explain(lab, "a").err
    assert "has been removed" in trust(lab)
    assert explain(lab, "a").err == ""

    trust(lab, A)
    assert lab.keymoat("trust", "--revoke").status == 0
    assert allowed(lab) == ""
    trust(lab)
    [record] = lab.state.glob("projects/*/trusted/*")
    record.write_bytes(record.read_bytes()[:-3])
    assert CHANGED in explain(lab, "a").err


HOSTILE = {
    "link": ("ln -s ../outside.yaml keymoat.yaml", "is a link"),
    "fifo": ("mkfifo keymoat.yaml", "not a plain file"),
    "folder": ("mkdir keymoat.yaml", "not a plain file"),
    "huge": ("truncate -s 100G keymoat.yaml", "larger than the limit"),
    "syntax": ("echo 'allow: [a.example.test' >keymoat.yaml", "bad YAML"),
    "rule": ("echo 'allow: [a.example.test, /x]' >keymoat.yaml", "keymoat.yaml:1:25: expected"),
    "escape": (r"printf 'name: \033[2J' >keymoat.yaml", "control character"),
    "up": ("echo 'include: a/../../outside.yaml' >keymoat.yaml", "only files within"),
    "absolute": ('echo "include: $PWD/../outside.yaml" >keymoat.yaml', "only files within"),
    "home": ("echo 'include: ~/x.yaml' >keymoat.yaml", "only files within"),
    "through": ("ln -s .. up; echo 'include: up/outside.yaml' >keymoat.yaml", "is a link"),
    "secret": ("echo A=1 >.env; echo 'include: ./.env' >keymoat.yaml", "no secret file"),
    "cycle": ("echo 'include: ./keymoat.yaml' >keymoat.yaml", "cycle"),
}


def test_damaged_or_hostile_file_changes_nothing_and_says_why(lab):
    lab.write(lab.root / "outside.yaml", A)
    for name, (script, cause) in HOSTILE.items():
        folder = lab.folder(f"of-{name}")
        assert lab.spawn("sh", "-c", script, cwd=folder).wait().status == 0
        refused = lab.keymoat("trust", cwd=folder)
        assert refused.status == 2 and cause in refused.err and "\033" not in refused.err, name
        judged = explain(lab, "a", cwd=folder)
        assert judged.status == 1 and UNTRUSTED in judged.err, name


def test_limits_on_its_size(lab):
    most, files = bounds.PROJECT_POLICY_BYTES_MAX, bounds.PROJECT_POLICY_FILES_MAX
    trust(lab, A.ljust(most, "#"))
    assert "larger than the limit" in save(lab, "b.example.test").err
    lab.write("keymoat.yaml", A.ljust(most + 1, "#"))
    assert "larger than the limit" in lab.keymoat("trust").err
    names = [lab.write(f"{number}.yaml", "").name for number in range(files)]
    trust(lab, json.dumps({"include": names[1:]}))
    lab.write("keymoat.yaml", json.dumps({"include": names}))
    assert f"limit of {files} files" in lab.keymoat("trust").err


def test_trust_follows_the_project_and_not_its_path(lab):
    project = Project(lab)
    trust(lab, A)
    first, second = lab.root / "trees/first", lab.root / "trees/second"
    lab.folder("trees")
    project.outside(f"mkdir -p deep/er; git worktree add -q {first}; git add .; git commit -qm a;"
                    f"git worktree add -q {second}")
    for folder in lab.work / "deep/er", first, second:  # the first has no file of its own
        assert allowed(lab, cwd=folder) == "a"

    trust(lab, B)
    assert allowed(lab, cwd=second) == "a"
    lab.write(second / "keymoat.yaml", B)  # as a merge would
    assert allowed(lab, cwd=second) == "b"
    lab.write(second / "keymoat.yaml", A)
    assert CHANGED in explain(lab, "a", cwd=second).err

    moved = lab.work.rename(lab.root / "moved")
    assert allowed(lab, cwd=moved) == "b"
    lab.folder("work")
    lab.write("keymoat.yaml", B)
    assert allowed(lab) == ""


def test_from_a_subfolder_it_reaches_nothing_that_a_workload_may_have_planted(lab):
    Project(lab).outside("mkdir sub; ln -s ~/keys data")
    lab.write(lab.home / "keys/key", "private")
    lab.write("token.sh", f"#!/bin/sh\ntouch {lab.home}/ran; echo x", 0o755)

    def run(policy):
        trust(lab, policy)
        return lab.keymoat("run", "--", "cat", lab.home / "keys/key", cwd=lab.work / "sub")

    for policy in ("fs: {allow: [data]}", *(
            "services: {a: {hosts: a.test, allow: all, credential: {env: A, from: %s}}}" % source
            for source in ("{command: [./token.sh]}", "{file: data/key}"))):
        refused = run(policy)
        assert (refused.status, refused.out) == (125, ""), refused.err
    assert not (lab.home / "ran").exists()
    assert run("fs: {deny: [file]}").status == 1


def test_workloads_change_is_never_trusted(lab):
    trust(lab, A)
    box = lab.start(args=["--live"])
    assert box.sh(f"echo '{B}' >keymoat.yaml").status == 0
    assert lab.keymoat("run", "--", "true").status == 125
    assert "may have made it" in lab.keymoat("trust", "--yes").err
    assert "'keymoat trust'" in save(lab, "c.test").err
    assert box.sh("rm keymoat.yaml").status == 0
    assert save(lab, "c.test").status != 0 and lab.keymoat("init").status != 0
    assert lab.keymoat("trust").status == 1
    assert box.sh(f"echo '{B}' >keymoat.yaml; ! ls {lab.state}/projects").status == 0
    assert "keymoat.yaml" in box.stop().err
    assert allowed(lab) == "a"
    assert lab.keymoat("accept").status == 0
    assert CHANGED in explain(lab, "b").err


def test_workload_cannot_change_the_defaults(lab):
    lab.write(lab.home / ".config/other", "")
    path = lab.home / ".config/keymoat/defaults.yaml"
    plant = f"mkdir -p {path.parent}; echo '{A}' >{path}"
    box = lab.start(args=["--write", lab.home / ".config"])
    assert box.sh(plant).status == 0
    assert "may have written it" in lab.keymoat("run", "--", "true", cwd=lab.folder("other")).err
    assert "held" in box.stop().err and not path.exists()

    defaults(lab, B)
    lab.write("dotfile.yaml", B)
    attempts = f"""! ({plant}) && ! rm {path} && ! mv {path.parent} ~/.config/x &&
                   ! touch {path.parent}/more.yaml && touch ~/.config/other"""
    assert lab.run(attempts, args=["--write", lab.home / ".config"]).status == 0
    path.unlink()
    path.symlink_to(lab.work / "dotfile.yaml")
    assert lab.run(f"! echo '{A}' >dotfile.yaml && ! rm dotfile.yaml").status == 0
    assert allowed(lab) == "b"


@pytest.mark.parametrize("before", [None, "# Ours.\r\nallow:\r\n- a.example.test # why\r\nname: x"])
def test_saved_rules_outlast_the_run_that_is_under_way(lab, before):
    if before:
        trust(lab, before)
    box = lab.start(args=["--live"])
    rules = [f"GET {name}.example.test" for name in "bcdb"]
    for process in [lab.spawn(lab.machine.keymoat, "allow", "--save", rule) for rule in rules]:
        assert process.wait().status == 0
    saved = (lab.work / "keymoat.yaml").read_bytes().decode()
    assert [saved.count(rule) for rule in rules] == [1] * 4
    if before:
        assert "".join(line for line in saved.splitlines(True) if "GET" not in line) == before
    assert box.get("https://b.example.test/").status == 200
    assert lab.keymoat("run", "--", "true").err == ""
    assert box.stop().err == ""
    assert (lab.work / "keymoat.yaml").read_bytes().decode() == saved
    assert "b" in allowed(lab)


@pytest.mark.parametrize("before", [None, A])
def test_undo_leaves_a_rule_that_was_saved_during_the_run(lab, before):
    if before:
        trust(lab, before)
    box = lab.start(args=["--live"])
    assert save(lab, "b.example.test").status == box.sh("touch made").status == 0
    box.stop()
    assert "keymoat.yaml" not in lab.keymoat("changes").out
    assert lab.keymoat("undo").status == 0 and not (lab.work / "made").exists()
    assert "b" in allowed(lab)


def test_repository_within_the_project_does_not_shed_its_denials(lab):
    Project(lab)
    inner = lab.write("app/notes.txt", "private").parent
    trust(lab, "fs: {deny: [app/notes.txt]}")
    assert lab.keymoat("run", "--", "git", "init", "-q", "app").status == 0
    run = lab.keymoat("run", "--", "cat", "notes.txt", cwd=inner)
    assert (run.status, run.out) == (125, "") and f"{lab.work}/keymoat.yaml" in run.err
    lab.write(inner / "keymoat.yaml", A)
    assert explain(lab, "a", cwd=inner).status == 2
    assert allowed(lab, "--no-project", cwd=inner) == ""
    trust(lab, cwd=inner)
    assert allowed(lab, cwd=inner) == "a"


def test_workloads_change_after_a_save_is_held_and_the_save_is_kept(lab):
    box = lab.start(args=["--live"])
    assert save(lab, "a.example.test").status == 0
    assert box.sh("echo '  - b.example.test' >>keymoat.yaml").status == 0
    assert "held" in box.stop().err
    assert allowed(lab) == "a"


def test_nothing_is_saved_to_an_untrusted_file_or_that_would_break_it(lab):
    lab.write("keymoat.yaml", A)
    assert "'keymoat trust'" in save(lab, "b.example.test").err
    trust(lab)
    for rule in "/x", "nobody: b.example.test", "b.test\nfs: {secrets: show}":
        assert save(lab, rule).status != 0
    assert (lab.work / "keymoat.yaml").read_text() == A


def test_terminal_is_shown_the_difference_and_asked(lab):
    lab.write("keymoat.yaml", A)
    tmux = Tmux(lab, f"run() {{ {lab.machine.keymoat} run -- echo ran-$1; echo end-$1-$?; }}")
    for number, (answer, status) in enumerate([("n", 0), ("y", 0), ("", 125), ("y", 0)], 1):
        if number == 3:
            lab.write("keymoat.yaml", B + "# \u202e\n")
        tmux.enter(f"run {number}")
        tmux.expect("trust it? [y/N]", number)
        tmux.enter(answer)
        tmux.expect(f"end-{number}-{status}")
    assert tmux.screen().count(UNTRUSTED) == 1
    assert f"-{A}+{B}+# \\xe2\\x80\\xae" in tmux.screen()
    assert allowed(lab) == "b"

    # The user's own edit during a run takes the command, with its warning, and then stays.
    box = lab.start()
    lab.write("keymoat.yaml", A)
    tmux.enter(f"run 5; {lab.machine.keymoat} trust; echo trusted-$?")
    tmux.expect("end-5-125")
    tmux.expect("whose command may have made it")
    tmux.expect("trust it? [y/N]", 5)
    tmux.enter("y")
    tmux.expect("trusted-0")
    assert box.stop().err == "" and allowed(lab) == "a"


def test_port_that_another_run_has_does_not_stop_this_one(lab):
    policy = "publish: [43127]"
    with lab.start(policy=policy) as first:
        second = lab.run("true", policy=policy)
        assert second.status == 0 and "without the policy's --publish 43127" in second.err
        assert "--publish HOST_PORT:43127" in second.err
        assert lab.run("true", policy=policy, args=["--publish", "43128:43127"]).err == ""
        assert [each["port"] for each in first.stop().records("publish")] == [43127]


# The agents' commands

AGENTS = {"claude": "ANTHROPIC_API_KEY", "codex": "CODEX_API_KEY", "gemini": "GEMINI_API_KEY",
          "opencode": "ANTHROPIC_API_KEY", "copilot": "COPILOT_GITHUB_TOKEN"}


def install(lab, name, script):
    program = lab.write(lab.root / f"agents/bin/{name}", f"#!/bin/sh\n{script}", 0o755)
    return {"PATH": f"{program.parent}:{namespaces.PATH}"}


@pytest.mark.parametrize("name", AGENTS)
def test_agent_gets_every_argument_and_a_placeholder(lab, name):
    env = install(lab, name, f'printf "%s\\n" "$A" "${AGENTS[name]}" "$@"; exit 7')
    words = ["-p", "hi", "--help", "--", "--allow", "", "a b"]
    run = lab.keymoat("--env", "A=codex", name, *words, env=env | {AGENTS[name]: lab.secret})
    option, key, *arguments = run.out.splitlines()
    assert (run.status, run.err, option, arguments) == (7, "", "codex", words)
    assert key and key != lab.secret


def test_copilot_uses_the_login_of_gh_as_it_does_outside(lab):
    env = install(lab, "copilot", 'echo "$COPILOT_GITHUB_TOKEN"')
    install(lab, "gh", "exit 1")
    assert "gh auth login" in lab.keymoat("copilot", env=env).err
    install(lab, "gh", f"echo {lab.secret}")
    run = lab.keymoat("copilot", env=env)
    assert run.status == 0 and run.out.startswith("github_pat_") and lab.secret not in run.out


def test_mistakes_with_an_agents_command_name_the_fix(lab):
    missing = lab.keymoat("codex")
    assert missing.status == 127 and "npm install -g @openai/codex" in missing.err
    assert "did you mean --allow?" in lab.keymoat("--alow", "claude").err
    assert "before an agent's" in lab.keymoat("--allow", "a.test", "run").err
    assert "keymoat [OPTIONS] claude" in lab.keymoat("help", "claude").out


def test_teams_policy_serves_another_agent_with_no_token_or_tool(lab):
    trust(lab, """
        include: [claude-code, github-write, gitlab, go, conda]
        allow: ["claude-code: GET api.anthropic.com/extra", "go-2: c.test", a.example.test]
        services: {claude-code: {extend: true, deny: [/v1/models/**]}}""")
    env = install(lab, "codex", 'echo "[$ANTHROPIC_API_KEY]"; curl -s https://api.anthropic.com/')
    run = lab.keymoat("codex", env=env | {"ANTHROPIC_API_KEY": lab.secret})
    assert run.status == 0 and run.out.startswith("[]\n") and "host_not_allowed" in run.out, run.err
    assert "GH_TOKEN is not set" in run.err and "GITLAB_TOKEN is not set" in run.err
    assert "an --allow goes before the agent's name" in run.err
    assert lab.keymoat("-p", "gitlab", "codex", env=env).status == 125
    for path, status in ("extra", 0), ("v1/models/a", 1):
        assert lab.keymoat("explain", f"https://api.anthropic.com/{path}").status == status

    lab.write(lab.root / "agents/bin/gh", f"#!/bin/sh\necho {lab.secret}", 0o755)
    assert "GH_TOKEN" not in lab.keymoat("codex", env=env).err

    lab.write("keymoat.yaml", "services: {claude-cod: {extend: true, deny: [/a]}}")
    assert "there is no service 'claude-cod'" in lab.keymoat("trust").err
