"""`user_files`: the user's own instructions, skills and settings in an agent's private home."""
import json
import os
import re
import signal
import tomllib

import pytest

from lab import bounds

CLAUDE, CODEX = ({"policy": f"include: {name}"} for name in ["claude-code", "codex"])
NPM = {"policy": None, "args": ["-p", "npm=mirror.example.test/repo", "-p", "pip", "-p", "cargo"]}
TOKEN = "ghp_" + "a1B2" * 9
MASK = "masked-by-keymoat-"


def inside(lab, script, **options):
    run = lab.run(script, **options)
    assert run.status == 0, run.out + run.err
    return run


def give(lab, files, folder=None):
    """Write files in the user's home. A script can be run."""
    for name, content in files.items():
        text = content if isinstance(content, (str, bytes)) else json.dumps(content)
        lab.write((folder or lab.home) / name, text, 0o755 if name.endswith(".sh") else 0o644)


def link(lab, path, target):
    lab.write(path, "").unlink()
    path.symlink_to(target)
    os.lchown(path, lab.home.stat().st_uid, -1)


def seen(lab, name=".claude/settings.json", **options):
    text = inside(lab, f"cat ~/{name}", **(CLAUDE | options)).out
    return tomllib.loads(text) if name.endswith(".toml") else json.loads(text)


def everything(lab):
    """All that keymoat has stored for any project."""
    return b"".join(path.read_bytes() for path in (lab.state / "projects").rglob("*")
                    if path.is_file() and not path.is_symlink())


# Instructions and skills

def test_files_are_current_and_changes_stay_inside(lab):
    files = {".claude/CLAUDE.md": "mine\n", ".claude/skills/a/SKILL.md": "a\n",
             ".claude/skills/b/SKILL.md": "b\n", ".claude/commands/c.md": "c\n",
             ".claude/commands/d.md": "d\n", ".claude/hooks/run.sh": "#!/bin/sh\necho ran\n"}
    give(lab, files | {".claude/history.jsonl": "x", ".claude/projects/other/1.jsonl": "x",
                       ".claude/.credentials.json": "x"})
    out = inside(lab, """cd ~/.claude; cat CLAUDE.md; hooks/run.sh; ls -A
        echo edit | tee -a commands/c.md commands/d.md skills/new.md; rm -r skills/a""",
                 **CLAUDE).out
    assert out.startswith("mine\n") and "$KEYMOAT_DENIALS" in out and "keymoat allow RULE" in out
    assert out.endswith("ran\nCLAUDE.md\ncommands\nhooks\nskills\nedit\n")
    assert all((lab.home / name).read_text() == text for name, text in files.items())

    give(lab, {".claude/commands/d.md": "newer\n"})
    (lab.home / ".claude/skills/b/SKILL.md").unlink()
    script = "cd ~/.claude; cat commands/{c.md,d.md,d.md.own} skills/a/*; ls skills"
    assert inside(lab, script, **CLAUDE).out == "c\nedit\nnewer\nd\nedit\na\na\nnew.md\n"

    off = "{include: claude-code, user_files: off}"
    assert inside(lab, "cd ~/.claude; head -1 CLAUDE.md; ls . skills", policy=off).out == (
        "# The sandbox\n.:\nCLAUDE.md\ncommands\nskills\n\nskills:\nnew.md\n")
    assert inside(lab, "ls -A ~").out == ".gitconfig\n.pki\n"


def test_imports_and_files_above_the_project_come_along(lab):
    work = lab.write(lab.home / "src/team/app/file", "").parent
    give(lab, {"dotfiles/claude/CLAUDE.md": "\ufeff@style.md\r\nSee @~/notes/my\\ 1.md.\r\n"
                                            "`@~/code.md`\n```\n@~/code.md\n```\n"
                                            "@~/.netrc @~/id_rsa",
               "dotfiles/claude/style.md": "style\n", "notes/my 1.md": "@2.md\n", "code.md": "x",
               "dotfiles/skills/a/SKILL.md": "skill\n", "src/CLAUDE.md": "above @shared/x.md\n",
               "src/shared/x.md": "shared\n", "src/team/.claude/rules/r.md": "rule\n",
               "src/team/other/file": "x", ".netrc": "machine a.test password hunter2\n",
               "id_rsa": "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "A" * 70})
    give(lab, {f"notes/{n}.md": f"@{n + 1}.md\n" for n in range(2, bounds.USER_IMPORTS_MAX + 2)})
    link(lab, lab.home / ".claude/CLAUDE.md", "../dotfiles/claude/CLAUDE.md")
    link(lab, lab.home / ".claude/skills/a", lab.home / "dotfiles/skills/a")
    link(lab, lab.home / "dotfiles/skills/a/loop", lab.home / "dotfiles/skills/a")
    run = inside(lab, """cd; cat .claude/{style.md,skills/a/loop/SKILL.md} src/{CLAUDE,shared/x}.md
        cat src/team/.claude/rules/r.md; ls notes src/team; ! echo > src/CLAUDE.md
        ! grep -s hunter2 .netrc; test ! -e code.md -a ! -e id_rsa -a ! -e dotfiles""",
                 cwd=work, **CLAUDE)
    assert run.out == ("style\nskill\nabove @shared/x.md\nshared\nrule\n"
                       "notes:\n2.md\n3.md\n4.md\n5.md\nmy 1.md\n\nsrc/team:\napp\n")


def test_subfolder_of_a_checkout_has_the_instructions_above_it(lab):
    give(lab, {"src/CLAUDE.md": "above\n", "src/mono/CLAUDE.md": "top\n", "src/mono/app/file": ""})
    made = lab.spawn("sh", "-ec", "git init -q; git add .; "
                     "git -c user.name=a -c user.email=a@a.test commit -qm a",
                     cwd=lab.home / "src/mono").wait()
    assert made.status == 0, made.err
    assert inside(lab, "cat ../../CLAUDE.md ../CLAUDE.md; git status -s",
                  cwd=lab.home / "src/mono/app", **CLAUDE).out == "above\ntop\n"


@pytest.mark.parametrize("preset, variable, below, usual", [
    ("claude-code", "CLAUDE_CONFIG_DIR", "", ".claude"), ("codex", "CODEX_HOME", "", ".codex"),
    ("gemini-cli", "GEMINI_CLI_HOME", ".gemini", ".gemini"),
    ("opencode", "XDG_CONFIG_HOME", "opencode", ".config/opencode"),
    ("copilot", "COPILOT_HOME", "", ".copilot")])
def test_folder_that_a_variable_has_moved_is_found(lab, preset, variable, below, usual):
    moved = lab.folder("moved")
    give(lab, {"skills/a/SKILL.md": "moved\n"}, moved / below)
    give(lab, {f"{usual}/skills/a/SKILL.md": "stale\n"})
    script = f"cat {{~/{usual},{moved / below}}}/skills/a/SKILL.md; echo ${{{variable}-}}"
    out = inside(lab, script, policy=f"include: {preset}",
                 env={variable: str(moved), "GH_TOKEN": lab.secret}).out
    assert out.startswith("moved\nmoved\n") and str(moved) not in out


def test_secrets_in_skills_are_masked_and_code_is_not(lab):
    code = ('token = get_token2()\nkey = cache.sha256Base64Digest\nTOKEN="$MY_TOKEN1"\n'
            'commit 0f3a9c1d5e7b2a4c6d8e0f1a3b5c7d9e1f2a4b6c\nconst key = "ctrl+shift+1"\n'
            'CACHE_KEY=build-v1-linux\nPASS=green\nPASSWORD=args.password\nPASSWORD: required\n'
            'docker run -u 1000:1000\nUse --password when asked\nhttps://me:$PASSWORD@a.test\n')
    give(lab, {
        "skills/a/SKILL.md": f"Use {TOKEN}, or https://me:{lab.secret}@a.test.\n",
        "skills/a/run.sh": f"API_KEY={lab.secret}\ncurl -H 'Authorization: Bearer {lab.secret}' "
                           f"https://hooks.slack.com/services/T1/B1/{lab.secret}\n"
                           "PGPASSWORD=hunter psql; curl -u me:hunter2222 --token hunter2222",
        "skills/a/wide.md": TOKEN.encode("utf-16"), "skills/a/code.py": code,
        "skills/a/.env": "PASSWORD=hunter2\n", "skills/a/.git/config": lab.secret,
        "skills/a/key.pem": "-----BEGIN PRIVATE KEY-----\n" + "A" * 70, "skills/a/k.txt": "hunter2",
        "skills/private/SKILL.md": "hunter2", "vault/x": "hunter2",
        "plugins/cache/p/.mcp.json": '{"s": {"args": [\n"--token",\n"hunter2"]}}'},
        lab.home / ".claude")
    link(lab, lab.home / ".claude/.credentials.json", "vault/x")
    link(lab, lab.home / ".claude/skills/a/login", "../../vault/x")
    link(lab, lab.home / ".claude/skills/a/state", lab.state)
    policy = """
        include: claude-code
        fs: {deny: ~/.claude/skills/private}
        services:
          a: {hosts: a.test, allow: all,
              credential: {env: A, from: {file: ~/.claude/skills/a/k.txt}}}"""
    out = inside(lab, "cd ~/.claude/skills/a; cat code.py; ls -A", policy=policy).out
    assert out == code + ".env\nSKILL.md\ncode.py\nrun.sh\nwide.md\n"
    assert not re.search(f"hunter|{lab.secret}|{TOKEN}".encode(), everything(lab))


def test_workload_chooses_nothing_that_is_copied_in(lab):
    give(lab, {"diary.md": "private\n", "src/mono/app/file": "", "dotfiles/skills/a/SKILL.md": "a",
               "notes.md": "notes\n", "dotfiles/CLAUDE.md": "", "src/CLAUDE.md": "@~/notes.md"})
    link(lab, lab.home / ".claude/skills", "../dotfiles/skills")
    link(lab, lab.home / ".claude/CLAUDE.md", "../dotfiles/CLAUDE.md")
    inside(lab, "ln -s ~/diary.md skills/b; echo @~/diary.md > CLAUDE.md",
           cwd=lab.home / "dotfiles")
    inside(lab, "ln -s ~/diary.md CLAUDE.local.md; echo @~/diary.md > CLAUDE.md",
           cwd=lab.home / "src/mono")
    options = CLAUDE | {"cwd": lab.home / "src/mono/app"}
    run = inside(lab, f"""cat ~/notes.md ~/.claude/skills/a/*
        echo @~/diary.md >> ~/.claude/CLAUDE.md
        rm -r ~/.claude/skills; ln -s {lab.home}/dotfiles ~/.claude/skills""", **options)
    assert run.out == "notes\na" and run.err.count(f"add --read {lab.home}/diary.md") == 4
    assert inside(lab, "cat ~/.claude/skills/a/* $KEYMOAT_DENIALS", **options).out == "a"
    assert b"private" not in everything(lab) and not (lab.home / "dotfiles/a").exists()
    assert inside(lab, "cat ~/.claude/skills/b", args=["--read", lab.home / "diary.md"],
                  **options).out == "private\n"


def test_large_files_and_packages_are_shown_without_a_copy(lab):
    give(lab, {"edge": "x" * bounds.USER_FILE_MAX, "over": "y" * (bounds.USER_FILE_MAX + 1),
               "node_modules/p/index.js": "module\n"}, lab.home / ".claude/skills")
    script = "cd ~/.claude/skills; cat node_modules/p/*; wc -c < over; echo >> edge; ! echo >> over"
    assert inside(lab, script, **CLAUDE).out == f"module\n{bounds.USER_FILE_MAX + 1}\n"
    assert b"yyyy" not in everything(lab) and b"module\n" not in everything(lab)


def test_too_many_files_are_left_out_aloud(lab):
    give(lab, {"big/0": ""})
    for number in range(1, 1000):
        os.mkfifo(lab.home / f"big/{number}")
    for number in range(bounds.USER_FILES_MAX // 1000):
        link(lab, lab.home / f"a/{number}", "../big")
    assert f"over {bounds.USER_FILES_MAX} files" in inside(
        lab, "true", policy="user_files: {copy: a}").err


# Settings

def test_settings_follow_the_users_and_keep_what_was_changed_inside(lab):
    theirs = {"model": "a", "theme": "a", "permissions": {"deny": ["x", "y"]}, "gone": 1,
              "sandbox": {"enabled": True}}
    give(lab, {".claude/settings.json": theirs})
    mine = {"model": "b", "theme": "b", "permissions": {"deny": ["x", "z"]}, "gone": 1, "new": 1}
    inside(lab, f"echo '{json.dumps(mine)}' > ~/.claude/settings.json", **CLAUDE)
    give(lab, {".claude/settings.json": '// mine\r\n{"model": "a", "theme": "c", /* "//" */\r\n'
                                        '"permissions": {"deny": ["y",],},}'.encode("utf-16")})
    expected = {"model": "b", "theme": "c", "permissions": {"deny": ["z", "y"]}, "new": 1}
    assert seen(lab) == expected

    give(lab, {".claude/settings.json": '{\n"model": oops}'})
    run = inside(lab, "cat ~/.claude/settings.json; echo { > ~/.claude/settings.json", **CLAUDE)
    assert json.loads(run.out) == expected and "settings.json is damaged at line 2" in run.err

    lab.write(lab.home / ".claude/settings.json", "{}".ljust(bounds.USER_SETTINGS_MAX + 1))
    run = inside(lab, "cat ~/.claude/settings.json{.damaged,}", **CLAUDE)
    assert run.out.startswith("{\n{") and '"c"' in run.out
    assert "is made anew" in run.err and "too large" in run.err


def test_only_this_projects_entries_come_along(lab):
    entry = {"hasTrustDialogAccepted": True, "history": ["x"]}
    give(lab, {".claude.json": {"oauthAccount": {}, "primaryApiKey": "x", "theme": "light",
                                "projects": {str(lab.work): entry, f"{lab.work}2": entry}},
               ".claude/plugins/installed_plugins.json": {"plugins": {
                   "a": [{"scope": "user"}], "b": [{"projectPath": "/other"}]}}})
    assert seen(lab, ".claude.json") == {
        "theme": "light", "hasCompletedOnboarding": True,
        "projects": {str(lab.work): {"hasTrustDialogAccepted": True}}}
    assert seen(lab, ".claude/plugins/installed_plugins.json") == {
        "plugins": {"a": [{"scope": "user"}]}}


@pytest.mark.parametrize("is_link", [False, True])
def test_presets_needs_hold_over_the_users_settings(lab, is_link):
    path = lab.home / ".codex/config.toml"
    lab.write(lab.home / "real.toml" if is_link else path,
              'sandbox_mode = "read-only"\nweb_search = "disabled"\n[mcp_servers."a.b"]\n'
              'env = {TOKEN = "hunter2"}\nbearer_token_env_var = "A_TOKEN"\n')
    if is_link:
        link(lab, path, "../real.toml")
    whole = ["--read" if is_link else "--write", path.parent]
    for args in [], ["--read", path], ["--write", path], whole, []:
        settings = seen(lab, ".codex/config.toml", args=args, **CODEX)
        server = settings["mcp_servers"]["a.b"]
        assert (settings["sandbox_mode"], settings["web_search"]) == ("danger-full-access",
                                                                      "disabled"), args
        assert (server["env"]["TOKEN"] == "hunter2") == (path in args), args
        assert server["bearer_token_env_var"] == "A_TOKEN"
    assert "read-only" in path.read_text()
    assert not any(b"hunter2" in each.read_bytes()
                   for each in lab.state.glob("projects/*/homes/codex/.codex/config*"))


def test_masked_secret_of_a_server_is_one_step_from_working(lab):
    give(lab, {".claude.json": {"mcpServers": {
        "web": {"url": "https://a.test/mcp", "headers": {"Authorization": f"Bearer {lab.secret}"}},
        "odd": {"url": "https://b.test/mcp", "headers": {"X-Token": "second", "X-Tools": "a"}},
        "query": {"url": "https://c.test/mcp?tools=a&api_key=third"},
        "local": {"command": "x", "args": ["--save-session", "--api-key", "fourth",
                                           "postgres://u:fifth@d.test/a",
                                           "git+https://a.test/b@" + "0f3a9c1d5e" * 4],
                  "env": {"PORT": "1", "API_KEY": "sixth", "B": "${OUTER_TOKEN}"}}}}})
    give(lab, {".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": "seventh-made-up-key"}}})
    env = {"OUTER_TOKEN": "eighth"}
    run = inside(lab, "cat ~/.claude.json $KEYMOAT_DENIALS", env=env, **CLAUDE)
    assert run.out.count(MASK) == 6 and f'"Bearer {MASK}' in run.out
    for step in ["--secret MCP_WEB_AUTHORIZATION@a.test --allow a.test/mcp",
                 "--secret MCP_LOCAL_API_KEY@HOST", "--secret OUTER_TOKEN@HOST"]:
        assert step in run.err and step in run.out
    assert "stays outside" not in inside(lab, "true", env=env, **CLAUDE).err

    services = ", ".join(re.findall("policy's services: (.*)", run.err))
    box = lab.start(policy=f"{{include: claude-code, services: {{{services}}}}}",
                    args=["--live", "--secret", "MCP_WEB_AUTHORIZATION@a.test", "--allow",
                          "a.test/mcp"])
    assert lab.keymoat("allow", "GET e.test").status == 0  # the secrets outlast a change of policy
    servers = json.loads(box.sh("cat ~/.claude.json").out)["mcpServers"]
    for server in map(servers.get, ["web", "odd", "query"]):
        assert box.request("POST", server["url"], headers=server.get("headers", {})).status == 200
    key = json.loads(box.sh("cat ~/.claude/settings.json").out)["env"]["ANTHROPIC_API_KEY"]
    box.request("POST", "https://api.anthropic.com/v1/messages", body=b"{}",
                headers={"x-api-key": key, "Content-Type": "application/json"})
    web, odd, query, model = lab.origin.requests
    assert web.headers["authorization"] == f"Bearer {lab.secret}"
    assert odd.headers["x-token"] == "second" and query.target.endswith("api_key=third")
    assert model.headers["x-api-key"] == "seventh-made-up-key"
    assert not re.search(f"{lab.secret}|second|third|fourth|fifth|sixth|seventh".encode(),
                         everything(lab))

    give(lab, {".claude.json": {"mcpServers": {name: {"env": {"API_KEY": name}} for name in "ab"}}})
    run = lab.run("true", args=["--secret", "API_KEY@a.test"], **CLAUDE)
    assert run.status == 125 and "MCP_A_API_KEY and MCP_B_API_KEY" in run.err


def test_program_that_is_out_of_view_fails_with_the_fix(lab):
    give(lab, {".claude/status/line.sh": '#!/bin/sh\ncat "${0%/*}/text"', ".claude/log.txt": "x",
               ".claude/status/text": "line\n", "my bin/hook.sh": "#!/bin/sh\necho hook\n",
               "server/package.json": "", "server/dist/main.sh": "echo server\n",
               ".claude/settings.json": {
                   "statusLine": {"command": "~/.claude/status/line.sh 2>> ~/.claude/log.txt"},
                   "hook": {"command": '"$HOME/my bin"/hook.sh'},
                   "mcpServers": {"a": {"command": "sh",
                                        "args": [f"{lab.home}/server/dist/main.sh"]}}}})
    script = """python3 -c 'import json, os, subprocess
s = json.load(open(os.path.expanduser("~/.claude/settings.json"))); a = s["mcpServers"]["a"]
for name in "statusLine", "hook": subprocess.run(s[name]["command"], shell=True)
subprocess.run([a["command"], *a["args"]])' 2>&1; cat ~/.claude/log.txt"""
    out = inside(lab, script, **CLAUDE).out
    assert out.startswith("line\n") and out.endswith("No such file\n")
    assert f"--read '{lab.home}/my bin/hook.sh'\n" in out and f"--read {lab.home}/server\n" in out
    grants = ["--read", lab.home / "my bin/hook.sh", "--read", lab.home / "server"]
    assert inside(lab, script, args=grants, **CLAUDE).out == "line\nhook\nserver\n"


@pytest.mark.parametrize("item, message", [
    ("on", "is 'off', or a list"), ("{copy: ../x}", "no '..'"), ("{copy: '*/a'}", "last part"),
    ("{settings: a.ini}", "list others in 'copy'"), ("{moved_by: $A}", "no '$'"),
    ("{omit: a}", "apply to 'settings'"), ("{settings: a.json, set: a=1}", "not in the syntax")])
def test_bad_item_is_refused(lab, item, message):
    run = lab.run("true", policy=f"user_files: {item}")
    assert run.status == 125 and message in run.err


# Package tools' seeded files

def test_changes_to_a_tools_settings_last_below_the_presets(lab):
    give(lab, {".npmrc": "ignore-scripts=true\n"})
    box = lab.start(**NPM)
    inside(lab, r"""
        printf 'fund=false\nregistry=https://a.test\nignore_scripts=0\n[a]\nb=1' >> ~/.npmrc
        sed -i '/^\[global/a timeout = 9' ~/.config/pip/pip.conf
        printf '[alias]\nb = "build"\n' >> ~/.cargo/config.toml
        echo 'enableColors: false' >> ~/.yarnrc.yml""", **NPM)
    assert "fund" not in box.sh("cat ~/.npmrc; sed -i --follow-symlinks '1i color=0' ~/.npmrc").out
    box.stop()
    npm, pip, cargo, yarn = inside(lab, """for name in .npmrc .config/pip/pip.conf \
        .cargo/config.toml .yarnrc.yml; do cat ~/$name; echo ===; done
        sed -i --follow-symlinks /fund/d ~/.npmrc""", **NPM).out.split("===")[:4]
    assert npm.startswith("fund=false\ncolor=0\n") and "a.test" not in npm
    assert "mirror.example.test" in npm and npm.endswith("ignore-scripts=true\n[a]\nb=1\n")
    assert pip.count("[global]") == 1 and "timeout = 9" in pip and "index-url" in pip
    assert tomllib.loads(cargo)["alias"] == {"b": "build"} and "enableColors: false" in yarn
    (lab.home / ".npmrc").unlink()
    assert inside(lab, "cat ~/.npmrc").out == "color=0\n[a]\nb=1\n"


def test_changes_outlast_a_kill_and_damage_is_kept(lab):
    process, log = lab.launch(["sh", "-c", "echo fund=false >> ~/.npmrc; echo; exec sleep 60"],
                              stdout=-1, **NPM)
    process.popen.stdout.readline()
    process.popen.send_signal(signal.SIGKILL)
    lab.conclude(process, log)
    run = inside(lab, f"""grep fund ~/.npmrc; echo '[oops' >> ~/.cargo/config.toml
        yes '#' | head -c {bounds.SEED_CHANGES_MAX} >> ~/.yarnrc || true""", **NPM)
    assert run.out == "fund=false\n" and run.err.count("damaged or too long") == 2
    assert inside(lab, "cd ~/.cargo; grep -l oops *", **NPM).out == "config.toml.damaged\n"


# Links

def test_link_is_shown_and_never_opened(lab):
    url = "https://a.test/login?redirect_uri=http%3A%2F%2Flocalhost%3A4711%2Fcallback"
    run = inside(lab, f"$BROWSER '{url}'$'\\e[2J'", env={"BROWSER": "firefox"}, **CLAUDE)
    assert f"{url}[2J" in run.err and "keymoat publish 4711" in run.err
    assert lab.origin.connections == 0
