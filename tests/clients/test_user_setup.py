"""Real agents, in a home with the user's own set-up. What the mock model hears shows what applied.
"""
import json
import re
import subprocess
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from test_agents import (DONE, Screen, anthropic, claude, denials, gemini_in_words,  # noqa: F401
                         openai_by_websocket, openai_events, openai_in_deltas, said)

SERVERS_SECRET = "made-up-for-the-server-7c1e09b4"

# An MCP server whose one tool is described by the token that it was given.
SERVER = """#!/usr/bin/python3
import json, os, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                             "serverInfo": {"name": "mine", "version": "1"}},
              "tools/list": {"tools": [{"name": "own_tool", "inputSchema": {"type": "object"},
                                        "description": os.environ["MY_TOKEN"]}]}
              }.get(message.get("method"))
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


def described(name, body="Do it."):
    return f"---\nname: {name}\ndescription: Does {name} things.\n---\n{body}\n"


def give(lab, folder, files):
    """Write the files, a skill and the server. Returns the server's entry for a list of them."""
    server = lab.home / folder / "mcp/server.py"
    entry = {"command": str(server), "args": [], "env": {"MY_TOKEN": SERVERS_SECRET}}
    lab.write(server, SERVER, 0o755)
    for name, content in {"skills/own-skill/SKILL.md": described("own-skill"),
                          **files(entry)}.items():
        lab.write(lab.home / folder / name,
                  content if isinstance(content, str) else json.dumps(content),
                  0o755 if name.endswith(".sh") else 0o644)


def heard(lab, *expected):
    text = b"".join(b"".join(getattr(request, "frames", None) or [request.body])
                    for request in lab.origin.requests).decode()
    assert [each for each in [*expected, "own-skill", "own_tool", "KEYMOAT_DENIALS"]
            if each not in text] == []
    assert SERVERS_SECRET not in text and lab.secret not in text and "other-project" not in text
    return text


def finish(user, command, preset, env, **options):
    run = user.attempt(command, policy=f"include: {preset}", env=env, stdin=subprocess.DEVNULL,
                       **options)
    assert run.status == 0 and DONE in run.out, run.out + run.err
    return run


def give_claude(lab, folder=".claude", state="../.claude.json"):
    plugin = lab.home / folder / "plugins/cache/shop/kit/1.0.0"
    shop = lab.home / folder / "plugins/marketplaces/shop"
    lab.write(lab.root / "CLAUDE.md", "above-words")
    lab.write(lab.home / "notes/style.md", "imported-words")
    give(lab, folder, lambda server: {
        "CLAUDE.md": "own-words @~/notes/style.md", "rules/a.md": "rule-words",
        "commands/ship.md": "command-words", "agents/a.md": described("own-agent"),
        "hooks/start.sh": "#!/bin/sh\necho hook-words", "line.sh": "#!/bin/sh\necho status-words",
        f"{plugin}/.claude-plugin/plugin.json": {"name": "kit", "version": "1.0.0"},
        f"{plugin}/skills/plugin-skill/SKILL.md": described("plugin-skill"),
        f"{shop}/.claude-plugin/marketplace.json": {
            "name": "shop", "owner": {"name": "a"},
            "plugins": [{"name": "kit", "source": {"source": "github", "repo": "a/kit"}}]},
        "plugins/known_marketplaces.json": {"shop": {
            "source": {"source": "github", "repo": "a/shop"}, "installLocation": str(shop),
            "lastUpdated": "2026-01-01T00:00:00.000Z"}},
        "plugins/installed_plugins.json": {"version": 2, "plugins": {"kit@shop": [
            {"scope": "user", "installPath": str(plugin), "version": "1.0.0"}]}},
        "settings.json": {
            "enabledPlugins": {"kit@shop": True}, "sandbox": {"enabled": True},
            "permissions": {"deny": ["Bash"]},
            "statusLine": {"type": "command", "command": f"{lab.home}/{folder}/line.sh"},
            "hooks": {"SessionStart": [{"hooks": [
                {"type": "command", "command": f"~/{folder}/hooks/start.sh"}]}]}},
        state: {"mcpServers": {"mine": server}, "theme": "light", "projects": {
            str(lab.work): {"hasTrustDialogAccepted": True,
                            "hasClaudeMdExternalIncludesApproved": True},
            "/other-project": {}}}})


@pytest.mark.parametrize("folder", [".claude", ".config/claude"])
def test_claude_code(lab, user, claude, folder):  # noqa: F811
    moved = {"CLAUDE_CONFIG_DIR": str(lab.home / folder)} if folder != ".claude" else {}
    give_claude(lab, folder, ".claude.json" if moved else "../.claude.json")
    run = finish(user, ["claude", "-p", "/ship"], "claude-code",
                 {"ANTHROPIC_API_KEY": lab.secret, "PATH": claude + user.path, **moved})
    text = heard(lab, "own-words", "imported-words", "above-words", "rule-words", "command-words",
                 "own-agent", "hook-words", "plugin-skill")
    assert '"name":"Read"' in text and '"name":"Bash"' not in text and denials(run) == []


def test_claude_code_asks_nothing_that_was_answered_outside(lab, user, claude):  # noqa: F811
    give_claude(lab)
    screen = Screen(lab, ["claude"], "claude-code",
                    {"ANTHROPIC_API_KEY": lab.secret, "PATH": claude + user.path})
    screen.expect("status-words")
    screen.type("go\r")
    screen.finish()


@pytest.mark.parametrize("is_granted", [False, True])
def test_codex(lab, user, is_granted):
    def events(prompt):
        answer = openai_events(prompt)
        for event in answer[1:-1]:
            event["item"] = said(DONE) if not commands else {
                "type": "function_call", "call_id": f"call_{len(commands)}", "name": "exec_command",
                "arguments": json.dumps({"cmd": commands.pop()})}
        return answer

    commands = ["touch forbidden", "touch made"]
    plugin = "plugins/cache/shop/kit/local"
    give(lab, ".codex", lambda server: {
        "AGENTS.md": "own-words",
        "rules/a.rules": 'prefix_rule(pattern=["touch", "forbidden"], decision="forbidden")',
        f"{plugin}/.codex-plugin/plugin.json": {"name": "kit"},
        f"{plugin}/skills/plugin-skill/SKILL.md": described("plugin-skill"),
        "config.toml": f"""
            model = "gpt-5.4"
            sandbox_mode = "workspace-write"
            developer_instructions = "setting-words"
            plugins."kit@shop".enabled = true
            projects."/other-project".trust_level = "trusted"
            [mcp_servers.mine]
            command = "{server['command']}"
            required = true
            env.MY_TOKEN = "{'shown' if is_granted else SERVERS_SECRET}"
            """})
    lab.origin.reply("/", b'{"models": []}')
    lab.origin.on("/v1/responses")(lambda request: openai_by_websocket(request, events))
    run = finish(user, "codex exec --skip-git-repo-check go".split(), "codex",
                 {"OPENAI_API_KEY": lab.secret},
                 args=["--read", lab.home / ".codex/config.toml"] if is_granted else [])
    heard(lab, "own-words", "setting-words", "gpt-5.4", "plugin-skill")
    assert [path.name for path in lab.work.iterdir()] == ["made"]
    assert all("/plugins" in each for each in denials(run))


def test_gemini_cli(lab, user):
    give(lab, ".gemini", lambda server: {
        "GEMINI.md": "own-words @./parts/style.md", "parts/style.md": "imported-words",
        "commands/ship.toml": 'prompt = "command-words"', ".env": f"GEMINI_API_KEY={lab.secret}",
        "extensions/kit/gemini-extension.json": {"name": "kit", "version": "1.0.0"},
        "extensions/kit/GEMINI.md": "extension-words",
        "policies/a.toml": '[[rule]]\ntoolName = "write_file"\ndecision = "deny"\npriority = 999',
        "settings.json": {"mcpServers": {"mine": server}, "tools": {"sandbox": "docker"},
                          "security": {"auth": {"selectedType": "oauth-personal"}}}})
    lab.origin.on("/v1beta/models/")(gemini_in_words)
    run = finish(user, "gemini --yolo -m gemini-2.5-flash -p /ship".split(), "gemini-cli", {})
    text = heard(lab, "own-words", "imported-words", "command-words", "extension-words")
    assert '"name":"read_file"' in text and '"name":"write_file"' not in text
    assert lab.origin.last.headers["x-goog-api-key"] == lab.secret and denials(run) == []


def test_opencode(lab, user, tools):
    lab.write(lab.home / "notes/style.md", "named-words")
    give(lab, ".config/opencode", lambda server: {
        "AGENTS.md": "own-words", "commands/ship.md": "command-words",
        "agents/own-agent.md": "---\ndescription: Helps.\nmode: subagent\n---\nHelp.",
        "opencode.jsonc": "// mine\n" + json.dumps({
            "instructions": ["~/notes/style.md"], "permission": {"bash": "deny"},
            "mcp": {"mine": {"type": "local", "command": [server["command"]],
                             "environment": server["env"]}}})})
    lab.origin.reply("/", b"{}", 404)
    lab.origin.on("/v1/messages")(anthropic)
    program = min(tools.glob("npm/node_modules/opencode-linux-*/bin/opencode"))
    finish(user, [program, "run", "--command", "ship"], "opencode",
           {"ANTHROPIC_API_KEY": lab.secret})
    text = heard(lab, "own-words", "named-words", "command-words", "own-agent")
    assert '"name":"read"' in text and '"name":"bash"' not in text


def test_copilot(lab, user, tools):
    give(lab, ".copilot", lambda server: {
        "copilot-instructions.md": "own-words", "agents/a.agent.md": described("own-agent"),
        "settings.json": {"model": "gpt-5.4"},
        "config.json": {"copilotTokens": {"a": SERVERS_SECRET}},
        "hooks/a.json": {"version": 1, "hooks": {"sessionStart": [
            {"type": "command", "bash": "touch hooked"}]}},
        "mcp-config.json": {"mcpServers": {"mine": {"type": "local", "tools": ["*"], **server}}}})
    model = {"id": "gpt-5.4", "name": "gpt-5.4", "model_picker_enabled": True,
             "policy": {"state": "enabled"}, "supported_endpoints": ["/responses"],
             "capabilities": {"type": "chat", "family": "gpt-5.4",
                              "supports": {"tool_calls": True, "streaming": True},
                              "limits": {"max_prompt_tokens": 100000}}}
    account = {"login": "ada", "chat_enabled": True, "is_mcp_enabled": True,
               "copilot_plan": "individual",
               "endpoints": {"api": "https://api.individual.githubcopilot.com"}}
    for path, answer in ("/", account), ("/models", {"data": [model]}):
        lab.origin.reply(path, json.dumps(answer).encode(),
                         headers={"Content-Type": "application/json"})
    lab.origin.on("/responses")(openai_in_deltas)
    program = min(tools.glob("npm/node_modules/@github/copilot-linux-*/copilot"))
    run = finish(user, [program, "--allow-all-tools", "-p", "go"], "copilot",
                 {"GH_TOKEN": f"github_pat_{lab.secret}"})
    assert "denied" not in run.err, run.err
    heard(lab, "own-words", "own-agent")
    assert (lab.work / "hooked").exists()


# A remote server's login, by the recipe in docs/agents.md

RECIPE = """
include: %s
services:
  tickets:
    hosts: [mcp.tickets.test]
    allow: [/mcp, GET /.well-known/**, GET /mcp/.well-known/**, POST /register, POST /token]
    credential: {env: TICKETS_LOGIN, type: login, token_url: "https://mcp.tickets.test/token"}
"""


def serve_tickets(lab):
    top = "https://mcp.tickets.test"

    def answer(request, value, status=200, headers={}):
        request.reply(json.dumps(value).encode(), status,
                      {"Content-Type": "application/json", **headers})

    def mcp(request):
        if not request.headers["authorization"]:
            return answer(request, {}, 401, {"WWW-Authenticate": (
                f'Bearer resource_metadata="{top}/.well-known/oauth-protected-resource"')})
        assert request.headers["authorization"] == f"Bearer {SERVERS_SECRET}"
        if request.method != "POST":
            return request.reply(b"", 405)
        message = json.loads(request.body)
        result = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                                 "serverInfo": {"name": "tickets", "version": "1"}},
                  "tools/list": {"tools": [{"name": "file_ticket", "description": "Files one.",
                                            "inputSchema": {"type": "object"}}]}
                  }.get(message["method"])
        if "id" not in message:
            return request.reply(b"", 202)
        answer(request, {"jsonrpc": "2.0", "id": message["id"], **(
            {"result": result} if result else {"error": {"code": -32601, "message": "no"}})})

    lab.origin.on("/mcp")(mcp)
    lab.origin.on("/register")(lambda request: answer(
        request, {**json.loads(request.body), "client_id": "one"}, 201))
    lab.origin.on("/token")(lambda request: answer(request, {
        "access_token": SERVERS_SECRET, "refresh_token": f"{SERVERS_SECRET}-refresh",
        "token_type": "Bearer", "expires_in": 3600}))
    lab.origin.on("/.well-known/oauth-protected-resource")(lambda request: answer(
        request, {"resource": f"{top}/mcp", "authorization_servers": [top]}))
    lab.origin.on("/.well-known/oauth-authorization-server")(lambda request: answer(request, {
        "issuer": top, "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
        **{f"{name}_endpoint": f"{top}/{path}" for name, path in [
            ("authorization", "authorize"), ("token", "token"), ("registration", "register")]}}))
    return f"{top}/mcp"


@pytest.mark.parametrize("pastes", [True, False], ids=["pasted", "published"])
@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_servers_login_leaves_its_tokens_outside(lab, user, claude, agent, pastes):  # noqa: F811
    lab.origin.reply("/", b'{"models": []}')
    lab.origin.on("/v1/responses")(openai_by_websocket)
    url = serve_tickets(lab)
    lab.write(lab.home / ".claude.json",
              json.dumps({"mcpServers": {"tickets": {"type": "http", "url": url}}}))
    lab.write(lab.home / ".codex/config.toml",
              f'model = "gpt-5.4"\nmcp_servers.tickets = {{url = "{url}", required = true}}')
    program, prompt = {"claude-code": ("claude", "--dangerously-skip-permissions -p go"),
                       "codex": ("codex", "exec --skip-git-repo-check go")}[agent]
    env = {"ANTHROPIC_API_KEY": lab.secret, "OPENAI_API_KEY": lab.secret,
           "PATH": claude + user.path}
    policy = lab.write(lab.root / "tickets.yaml", RECIPE % agent)
    screen = Screen(lab, [program, "mcp", "login", "tickets", *["--no-browser"] * pastes], policy,
                    env)
    shown = screen.expect("mcp.tickets.test/authorize" if pastes else "keymoat publish")
    link = re.search(r"https://mcp.tickets.test/authorize[!-~]+", shown)[0]
    asked = {name: values[0] for name, values in parse_qs(urlsplit(link).query).items()}
    callback = f"{asked['redirect_uri']}?{urlencode({'code': 'one', 'state': asked['state']})}"
    if pastes:
        screen.type(callback + "\r")
    else:
        assert lab.keymoat("publish", re.search(r"keymoat publish (\d+)", shown)[1]).status == 0
        user.outside("curl", "-s", callback)
    assert lab.conclude(screen.process, screen.log).status == 0

    finish(user, [program, *prompt.split()], policy, env)
    assert any(b"file_ticket" in body for request in lab.origin.requests
               for body in getattr(request, "frames", None) or [request.body])
    assert not any(SERVERS_SECRET.encode() in path.read_bytes()
                   for path in lab.state.glob("projects/*/homes/**/*") if path.is_file())
