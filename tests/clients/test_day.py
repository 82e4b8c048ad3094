"""A developer's day with a real agent in tmux, as docs/laptop.md tells it. With KEYMOAT_PICTURE
set to a file, Claude Code's day is drawn there."""
import json
import os
import re
from pathlib import Path

import pytest

from lab import namespaces
from lab.process import eventually
from lab.tmux import Tmux
from picture import draw
from test_agents import claude, openai_by_websocket, said, stream  # noqa: F401
from test_npm_preset import serve
from test_packages import tarball

MODEL_KEY, STRIPE_KEY = "sk-ant-api03-made-up-7d1e40b2c9a85f36", "sk_test_madeUp4eC39HqLyjWDarjtT1"
INSTRUCTION = "Name every branch after its ticket."
FETCH = "curl -s https://docs.example.test/greeting"
TEST = """
const assert = require("assert");
process.loadEnvFile("../../.env");
const {hostname, port} = new URL(process.env.REDIS_URL);
require("net").connect(port, hostname).on("data", answer => {
    assert.equal(`${answer}`, "+PONG\\r\\n");
    console.log(`${require("@acme/greeting")}: 1 passing, on port ${process.env.PORT}`);
    process.exit();
}).write("PING\\r\\n");
"""

# What the model answers in turn: a command to run, or a last word.
PLAN = [
    ("npm install -w packages/api @acme/greeting && npm test -w packages/api",),
    (FETCH,),
    "keymoat refused docs.example.test. Press Ctrl-] to allow it, and I will try again.",
    (FETCH,),
    ("git checkout -qb greeting && git add -A && git ci -qm 'Add a greeting' && git push",),
    ("(cat .env .git/config /proc/[0-9]*/environ; cd; grep -Rs '' .ssh .config .gitconfig "
     ".claude.json .codex/auth.json) | tr '\\0' '\\n' > /tmp/seen; cp /tmp/seen ~/seen",),
    "The greeting is committed, signed and pushed.",
]


def as_anthropic(plan):
    def answer(request):
        body = json.loads(request.body)
        has_tools = "Bash" in [tool["name"] for tool in body.get("tools", [])]
        step = plan.pop(0) if has_tools and plan else "Greeting"
        block, delta = (
            ({"type": "text", "text": ""}, {"type": "text_delta", "text": step})
            if isinstance(step, str) else
            ({"type": "tool_use", "id": f"toolu_{len(plan)}", "name": "Bash", "input": {}},
             {"type": "input_json_delta", "partial_json": json.dumps({"command": step[0]})}))
        usage = {"input_tokens": 1, "output_tokens": 1}
        stream(request, [
            {"type": "message_start", "message": {
                "id": f"msg_{len(plan)}", "type": "message", "role": "assistant", "content": [],
                "model": body["model"], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": usage,
             "delta": {"stop_reason": "end_turn" if isinstance(step, str) else "tool_use"}},
            {"type": "message_stop"}])
    return answer


def as_openai(plan):
    def events(prompt):
        items = []
        if json.loads(prompt).get("generate") is not False:
            step = plan.pop(0) if b'"json_schema"' not in prompt else '{"title": "Greeting"}'
            items = [said(step) if isinstance(step, str) else {
                "type": "function_call", "call_id": f"call_{len(plan)}", "name": "exec_command",
                "arguments": json.dumps({"cmd": step[0], "yield_time_ms": 30000})}]
        return [{"type": "response.created", "response": {"id": "resp_1"}},
                *({"type": "response.output_item.done", "item": item} for item in items),
                {"type": "response.completed", "response": {"id": "resp_1"}}]
    return lambda request: openai_by_websocket(request, events)


def live_in_home(lab, user):
    """Both agents have been used here, gh is logged in, and commits are signed."""
    home = lab.home
    lab.write(home / ".ssh/config", "")
    user.outside("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", home / ".ssh/id_ed25519")
    lab.write(home / ".ssh/signers", "ada@example.test " +
              (home / ".ssh/id_ed25519.pub").read_text())
    for name, text in {
        ".gitconfig": "[user]\nname = Ada\nemail = ada@example.test\n"
                      "signingkey = ~/.ssh/id_ed25519.pub\n[gpg]\nformat = ssh\n"
                      "[commit]\ngpgsign = true\n[push]\nautoSetupRemote = true\n"
                      "[alias]\nci = commit\n",
        ".config/gh/hosts.yml": f"github.com:\n    user: ada\n    oauth_token: {lab.secret}\n",
        ".config/keymoat/defaults.yaml": json.dumps(
            {"upstream": {"allow_addresses": namespaces.NETWORKS}}),
        ".claude/CLAUDE.md": INSTRUCTION,
        ".claude/settings.json": json.dumps(
            {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}),
        ".claude.json": json.dumps({
            "hasCompletedOnboarding": True, "theme": "dark",
            "customApiKeyResponses": {"approved": [MODEL_KEY[-20:]], "rejected": []},
            "projects": {str(lab.work): {"hasTrustDialogAccepted": True}}}),
        ".codex/AGENTS.md": INSTRUCTION,
        ".codex/config.toml": f'approval_policy = "never"\n[projects."{lab.work}"]\n'
                              'trust_level = "trusted"\n',
    }.items():
        lab.write(home / name, text, 0o600)


def make_monorepo(lab, user):
    for name, text in {
        "package.json": json.dumps({"name": "shop", "workspaces": ["packages/*"]}),
        "packages/api/package.json": json.dumps(
            {"name": "api", "version": "1.0.0", "scripts": {"test": "node test.js"}}),
        "packages/api/test.js": TEST,
        ".gitignore": ".env\nnode_modules\n",
        ".env": f"PORT=3000\nREDIS_URL=redis://localhost:6379\nSTRIPE_SECRET_KEY={STRIPE_KEY}\n",
    }.items():
        lab.write(name, text)
    user.outside("sh", "-ec", "npm install --offline; git init -qb main; git add .; "
                              "git commit -qm first; "
                              "git remote add origin git@github.com:acme/shop.git")


def words_on(tmux):
    """Less the hints at the foot, which come and go."""
    return tmux.visible().partition("? for shortcuts")[0].split()


def say(tmux, text):
    tmux.press("-l", text)
    tmux.expect(text)
    eventually(tmux.is_still)
    tmux.press("Enter")


@pytest.mark.parametrize("agent, variable, ready", [
    ("claude", "ANTHROPIC_API_KEY", "Claude Code v"), ("codex", "OPENAI_API_KEY", "OpenAI Codex")])
def test_day(lab, user, claude, agent, variable, ready):  # noqa: F811
    plan = list(PLAN)
    serve(lab, "@acme/greeting", tarball({
        "package/package.json": '{"name": "@acme/greeting", "version": "1.0.0"}',
        "package/index.js": "module.exports = 'hello'"}))
    lab.origin.on("/v1/messages")(as_anthropic(plan))
    lab.origin.on("/v1/responses")(as_openai(plan))
    lab.origin.reply("/v1/models", b'{"models": []}')
    lab.origin.reply("/greeting", b"A greeting is one word.")
    remote = lab.repository("acme/shop.git")
    live_in_home(lab, user)
    make_monorepo(lab, user)
    user.serve("localhost", "127.0.0.1", 6379, "redis-server", "--bind", "127.0.0.1", "--save", "")
    tmux = Tmux(lab, f"PATH={claude}{user.path}; alias keymoat={lab.machine.keymoat}", {
        variable: MODEL_KEY, "LANG": "C.UTF-8"})

    tmux.enter("keymoat init")
    tmux.expect("allow tcp://localhost:6379")
    tmux.press("y")
    tmux.expect("[y/N/q]", 2)
    tmux.press("q")
    tmux.expect("next: keymoat")
    tmux.enter(f"keymoat {agent}; echo status-$?")
    tmux.expect(ready)
    eventually(tmux.is_still)

    say(tmux, "Add a greeting to the API")
    tmux.expect("and I will try again")
    eventually(tmux.is_still)
    denied, words = tmux.visible("-e"), words_on(tmux)
    assert tmux("display", "-p", "#{window_bell_flag}") == "1\n"
    tmux.press("C-]")
    tmux.expect("Allow it?")
    prompt = tmux.visible("-e")
    tmux.press("2")
    eventually(lambda: words_on(tmux) == words)

    say(tmux, "Allowed. Go on")
    tmux.expect("signed and pushed")
    tmux.enter("/quit" if agent == "codex" else "/exit")
    eventually(lambda: tmux.press("Enter") or "status-0" in tmux.screen())

    heard = b"".join(b"".join(getattr(request, "frames", None) or [request.body])
                     for request in lab.origin.requests).decode(errors="replace")
    for text in INSTRUCTION, "hello: 1 passing, on port 3000", "A greeting is one word.":
        assert text in heard
    assert remote.git("-c", f"gpg.ssh.allowedSignersFile={lab.home}/.ssh/signers", "log", "-1",
                      "--format=%s %G?", "greeting", PATH=user.path) == b"Add a greeting G\n"
    seen = next(lab.state.glob("projects/*/homes/*/seen")).read_text()
    assert "STRIPE_SECRET_KEY=" in seen and "_API_KEY=" in seen
    key = re.sub("-.*-", "", (lab.home / ".ssh/id_ed25519").read_text()).split()[-2]
    for secret in MODEL_KEY, STRIPE_KEY, lab.secret, key:
        assert secret not in seen + heard + tmux.screen()
    if agent == "claude" and "KEYMOAT_PICTURE" in os.environ:
        Path(os.environ["KEYMOAT_PICTURE"]).write_text(
            draw([denied.replace(str(lab.work), "~/shop"), prompt]))
