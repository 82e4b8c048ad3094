"""Real coding agents, each under its preset, run a shell command for a mock of their model."""
import base64
import fcntl
import hashlib
import json
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import termios

import pytest

from lab import http1, namespaces
from lab.server import WAIT_S

# Some agents keep their key from their tools, so it looks in every process that it can see.
COMMAND = r"""grep -shzE '_(KEY|TOKEN|LOGIN)=' /proc/*/environ | tr '\0=' '\n~' | sort -u |
              tee proof"""
DONE = "all-finished"


def stream(request, events):
    text = ""
    for event in events:
        if "type" in event:
            text += f"event: {event['type']}\n"
        text += f"data: {json.dumps(event)}\n\n"
    request.reply(text.encode(), 200, {"Content-Type": "text/event-stream"})


def has_result(prompt):
    return re.search(b"_(KEY|TOKEN|LOGIN)~", prompt)


def anthropic(request):
    body = json.loads(request.body)
    calls = not has_result(request.body) and "Bash" in [t["name"] for t in body.get("tools", [])]
    block, delta = (
        ({"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}},
         {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})})
        if calls else ({"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}))
    usage = {"input_tokens": 1, "output_tokens": 1}
    stream(request, [
        {"type": "message_start", "message": {"id": "msg_1", "type": "message", "content": [],
                                              "role": "assistant", "model": body["model"],
                                              "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": usage,
         "delta": {"stop_reason": "tool_use" if calls else "end_turn"}},
        {"type": "message_stop"}])


def said(text):
    return {"type": "message", "role": "assistant", "id": "msg_1",
            "content": [{"type": "output_text", "text": text}]}


def openai_events(prompt):
    if json.loads(prompt).get("generate") is False:  # it only warms the connection
        items = []
    elif has_result(prompt):
        items = [said(DONE)]
    else:
        items = [{"type": "function_call", "call_id": "call_1", "name": "exec_command",
                  "arguments": json.dumps({"cmd": COMMAND})}]
    return [{"type": "response.created", "response": {"id": "resp_1"}},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {"id": "resp_1"}}]


def openai_by_post(request):
    if request.method == "GET":  # declining the WebSocket makes it use POST
        return request.reply(b"", 426)
    stream(request, openai_events(request.body))


def text_frames(reader):
    """What a WebSocket client says, until it sends anything but whole text (RFC 6455, 5.2)."""
    while reader.read(1) == b"\x81":
        size = reader.read(1)[0] & 0x7f
        if size > 125:
            size = int.from_bytes(reader.read(2 if size == 126 else 8), "big")
        mask = reader.read(4)
        yield bytes(byte ^ mask[at % 4] for at, byte in enumerate(reader.read(size)))


def openai_by_websocket(request, events=openai_events):
    key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    request.send(http1.head("HTTP/1.1 101 Switching Protocols", {
        "Connection": "Upgrade", "Upgrade": "websocket",
        "Sec-WebSocket-Accept": base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()}))
    request.close()
    request.frames = []
    for prompt in text_frames(request.reader):
        request.frames.append(prompt)
        for event in events(prompt):
            text = json.dumps(event).encode().ljust(126)
            request.send(struct.pack("!BBH", 0x81, 126, len(text)) + text)


def gemini(request):
    part = {"text": DONE} if has_result(request.body) else {
        "functionCall": {"name": "run_shell_command", "args": {"command": COMMAND}}}
    stream(request, [{"candidates": [{"content": {"role": "model", "parts": [part]},
                                      "finishReason": "STOP"}]}])


def denials(run):
    return [each["host"] + each["path"] for each in run.records("request")
            if each["verdict"] != "allow"]


def complete(lab, user, preset, variable, command, path="", more=()):
    run = user.attempt(command.split(), policy=None, args=["-p", preset, *more],
                       env={variable: lab.secret, "PATH": path + user.path})
    assert run.status == 0 and DONE in run.out, run.out + run.err
    assert denials(run) == []
    heard = b"".join(b"".join(getattr(request, "frames", None) or [request.body])
                     for request in lab.origin.requests)
    proof = (lab.work / "proof").read_text()
    placeholder = re.search("_(API_KEY|OAUTH_TOKEN)~(.*-[0-9a-f]{32})", proof)
    assert placeholder and placeholder[2].encode() in heard, proof
    assert lab.secret not in proof + run.out + heard.decode()


def keys_seen(lab, path, header):
    return {each.headers[header] for each in lab.origin.requests if each.path.startswith(path)}


@pytest.fixture
def claude(lab, tools):
    """Laid out as its own installer does it. Returns what to put before PATH."""
    program = lab.write(lab.home / ".local/share/claude/versions/1", "", 0o755)
    shutil.copyfile(next(tools.glob("npm/node_modules/@anthropic-ai/claude-code-*/claude")),
                    program)
    (lab.home / ".local/bin").mkdir()
    (lab.home / ".local/bin/claude").symlink_to(program)
    lab.origin.reply("/", b"{}")
    lab.origin.on("/v1/messages")(anthropic)
    return f"{lab.home}/.local/bin:"


@pytest.mark.parametrize("variable, header, scheme", [
    ("ANTHROPIC_API_KEY", "x-api-key", ""),
    ("CLAUDE_CODE_OAUTH_TOKEN", "authorization", "Bearer ")])
def test_claude_code(lab, user, claude, variable, header, scheme):
    complete(lab, user, "claude-code", variable, "claude --dangerously-skip-permissions -p go",
             claude)
    assert keys_seen(lab, "/v1/messages", header) == {scheme + lab.secret}


@pytest.mark.parametrize("model", [openai_by_websocket, openai_by_post])
def test_codex(lab, user, model):
    lab.origin.reply("/", b'{"models": []}')
    lab.origin.on("/v1/responses")(model)
    complete(lab, user, "codex", "OPENAI_API_KEY", "codex exec --skip-git-repo-check go")
    assert keys_seen(lab, "/", "authorization") == {f"Bearer {lab.secret}"}
    assert any(each.method == "POST" for each in lab.origin.requests) == (model is openai_by_post)


def test_gemini_cli(lab, user):
    lab.origin.on("/v1beta/models/")(gemini)
    complete(lab, user, "gemini-cli", "GEMINI_API_KEY", "gemini --yolo -m gemini-2.5-flash -p go")
    assert keys_seen(lab, "/", "x-goog-api-key") == {lab.secret}


def test_agents_work_without_their_vendors_fetching(lab, user, claude):
    more = ["-p", "no-server-fetch"]
    complete(lab, user, "claude-code", "ANTHROPIC_API_KEY",
             "claude --dangerously-skip-permissions -p go", claude, more)

    lab.origin.reply("/", b'{"models": []}')
    lab.origin.on("/v1/responses")(openai_by_websocket)
    complete(lab, user, "codex", "OPENAI_API_KEY",
             "codex exec -c web_search=disabled --skip-git-repo-check go", more=more)


def test_codex_keeps_its_search_with_an_older_model(lab, user):
    lab.origin.reply("/", b'{"models": []}')
    lab.origin.on("/v1/responses")(openai_by_websocket)
    complete(lab, user, "codex", "OPENAI_API_KEY", "codex exec -m gpt-5.4 --skip-git-repo-check go")
    assert b'"web_search"' in lab.origin.last.frames[0]


def test_codex_may_search_and_not_open_a_url(lab, user):
    def events(prompt):
        answer = openai_events(prompt)
        for event in answer[1:-1]:
            event["item"] = said(DONE) if not commands else {
                "type": "function_call", "call_id": f"call_{len(commands)}", "namespace": "web",
                "name": "run", "arguments": json.dumps(commands.pop(0))}
        return answer

    search = {"search_query": [{"q": "moats"}]}
    commands = [search, {"open": [{"ref_id": "https://a.test/loot"}]}]
    lab.origin.reply("/", b'{"models": [], "output": "a result"}')
    lab.origin.on("/v1/responses")(lambda request: openai_by_websocket(request, events))
    run = user.attempt("codex exec --skip-git-repo-check go".split(), policy="include: codex",
                       env={"OPENAI_API_KEY": lab.secret}, stdin=subprocess.DEVNULL)
    assert run.status == 0 and DONE in run.out, run.out + run.err
    assert [json.loads(each.body)["commands"] for each in lab.origin.requests
            if each.path == "/v1/alpha/search"] == [search]
    assert set(denials(run)) == {"api.openai.com/v1/alpha/search"}


def openai_in_deltas(request):
    part = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    stream(request, [
        {"type": "response.output_item.added", "output_index": 0, "item": said("")},
        {"type": "response.output_text.delta", "delta": DONE, **part},
        {"type": "response.output_item.done", "output_index": 0, "item": said(DONE)},
        {"type": "response.completed",
         "response": {"id": "resp_1", "status": "completed", "output": [said(DONE)],
                      "usage": {"input_tokens": 1, "output_tokens": 1}}}])


def gemini_in_words(request):
    stream(request, [{"candidates": [{"content": {"role": "model", "parts": [{"text": DONE}]},
                                      "finishReason": "STOP"}]}])


@pytest.mark.parametrize("variable, path, model, header", [
    ("ANTHROPIC_API_KEY", "/v1/messages", anthropic, "x-api-key"),
    ("OPENAI_API_KEY", "/v1/responses", openai_in_deltas, "authorization"),
    ("GEMINI_API_KEY", "/v1beta/models/", gemini_in_words, "x-goog-api-key")])
def test_opencode(lab, user, tools, variable, path, model, header):
    program = min(tools.glob("npm/node_modules/opencode-linux-*/bin/opencode"))
    lab.origin.reply("/", b"{}", 404)
    lab.origin.on(path)(model)
    run = user.attempt([program, "run", "go"], policy="include: opencode",
                       env={variable: lab.secret}, stdin=subprocess.DEVNULL)
    assert run.status == 0 and DONE in run.out, run.out + run.err
    assert all(each.endswith("/@opencode-ai%2fplugin") for each in denials(run))
    assert {key.removeprefix("Bearer ") for key in keys_seen(lab, path, header)} == {lab.secret}


# Copilot's CLI refuses a token that starts with `ghp_`, as github-read's placeholder may.
WITH_GITHUBS_PLACEHOLDER = """
include: github-read
services:
  github: {extend: true, hosts: "*.individual.githubcopilot.com", allow: all}"""


def openai_chat(request):
    stream(request, [{
        "id": "1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-5.4",
        "choices": [{"index": 0, "delta": {"role": "assistant", "content": DONE},
                     "finish_reason": "stop"}]}])


@pytest.mark.parametrize("policy, name, endpoint, mock", [
    ("include: copilot", "gpt-5.4", "/responses", openai_in_deltas),
    ("include: [copilot, github-read]", "claude-sonnet-4.6", "/v1/messages", anthropic),
    ("include: copilot", "gpt-5.4", "/chat/completions", openai_chat),
    (WITH_GITHUBS_PLACEHOLDER, "gpt-5.4", "/chat/completions", openai_chat)],
    ids=["responses", "messages", "chat", "github-read's placeholder"])
def test_copilot(lab, user, tools, policy, name, endpoint, mock):
    model = {"id": name, "name": name, "model_picker_enabled": True,
             "policy": {"state": "enabled"}, "supported_endpoints": [endpoint],
             "capabilities": {"type": "chat", "family": name,
                              "supports": {"tool_calls": True, "streaming": True},
                              "limits": {"max_prompt_tokens": 100000}}}
    account = {"login": "ada", "chat_enabled": True, "copilot_plan": "individual",
               "endpoints": {part: f"https://{part}.individual.githubcopilot.com"
                             for part in ("api", "telemetry")}}
    for path, answer in ("/", account), ("/models", {"data": [model]}):
        lab.origin.reply(path, json.dumps(answer).encode(),
                         headers={"Content-Type": "application/json"})
    lab.origin.on(endpoint)(mock)
    token = f"github_pat_{lab.secret}"
    program = min(tools.glob("npm/node_modules/@github/copilot-linux-*/copilot"))
    run = user.attempt([program, "--allow-all-tools", "--model", model["id"], "-p", "go"],
                       policy=policy, env={"GH_TOKEN": token}, stdin=subprocess.DEVNULL)
    assert run.status == 0 and DONE in run.out and "keymoat:" not in run.err, run.out + run.err
    assert keys_seen(lab, endpoint, "authorization") == {f"Bearer {token}"}


class Screen:
    """An agent on a terminal, where a test reads and types."""

    def __init__(self, lab, command, preset, env, **options):
        """With no command, it is `keymoat login`."""
        self.lab = lab
        self.ours, theirs = pty.openpty()
        lab.callback(os.close, self.ours)
        lab.callback(os.close, theirs)
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        options |= {"env": {"TERM": "xterm", **env},
                    "stdin": theirs, "stdout": theirs, "stderr": theirs}
        if command:
            self.process, self.log = lab.launch(command, policy=f"include: {preset}", **options)
        else:
            network = lab.write(lab.root / "network.json",
                                json.dumps({"upstream": {"allow_addresses": namespaces.NETWORKS}}))
            self.process = lab.spawn(lab.machine.keymoat, "login", "-p", preset, "-p", network,
                                     cwd=lab.home, **options)

    def expect(self, words):
        shown = b""
        while words.replace(" ", "").encode() not in re.sub(rb"\x1b\[[0-9;?]*\w|\s", b"", shown):
            assert select.select([self.ours], [], [], WAIT_S)[0], (words, shown)
            shown += os.read(self.ours, 65536)
        while select.select([self.ours], [], [], 1)[0]:  # it ignores keys while it draws
            shown += os.read(self.ours, 65536)
        return shown.decode(errors="replace")

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def finish(self):
        """Wait for the model's last word, and stop the agent, which was denied nothing."""
        self.expect(DONE)
        self.process.popen.terminate()
        assert denials(self.lab.conclude(self.process, self.log)) == []


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"])
def test_claude_code_gets_through_its_first_interactive_start(lab, user, claude, variable):
    screen = Screen(lab, ["claude", "--tools", "", "--", "go"], "claude-code",
                    {variable: lab.secret, "PATH": claude + user.path})
    screen.expect("trust this folder")
    screen.type("\x1b[B\r")
    screen.finish()


def test_codex_gets_through_its_first_interactive_start(lab, user):
    lab.origin.reply("/", b'{"models": []}')
    lab.origin.on("/v1/responses")(openai_by_websocket)
    screen = Screen(lab, ["codex", "go"], "codex",
                    {"OPENAI_API_KEY": lab.secret, "PATH": user.path})
    screen.finish()
    assert keys_seen(lab, "/v1/", "authorization") == {f"Bearer {lab.secret}"}


def test_gemini_cli_gets_through_its_first_interactive_start(lab, user):
    lab.origin.on("/v1beta/models/")(gemini)
    Screen(lab, "gemini --yolo -m gemini-2.5-flash -i go".split(), "gemini-cli",
           {"GEMINI_API_KEY": lab.secret, "PATH": user.path}).finish()


def test_stdio_mcp_server_answers(lab, user):
    def call(method, params):
        send(id=method, method=method, params=params)
        return next(reply["result"] for reply in map(json.loads, process.popen.stdout)
                    if reply.get("id") == method)

    def send(**message):
        process.popen.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    process, log = lab.launch(["mcp-server-everything"], env={"PATH": user.path}, bufsize=0,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    call("initialize", {"protocolVersion": "2025-06-18", "capabilities": {},
                        "clientInfo": {"name": "lab", "version": "1"}})
    send(method="notifications/initialized")
    text = call("tools/call", {"name": "get-env", "arguments": {}})["content"][0]["text"]
    assert json.loads(text)["EXAMPLE_TOKEN"].startswith("placeholder-") and lab.secret not in text
    process.popen.stdin.close()
    assert lab.conclude(process, log).status == 0


def test_gemini_cli_pushes_though_it_turns_off_credential_helpers(lab, user, monkeypatch):
    remote = lab.repository("acme/app.git")
    user.outside("sh", "-ec", "git init -qb work; git remote add origin git@github.com:acme/app; "
                              "git -c user.name=A -c user.email=a@a.test commit --allow-empty -m a")
    monkeypatch.setitem(globals(), "COMMAND",
                        f"git push git@github.com:acme/app.git work; {COMMAND}")
    lab.origin.on("/v1beta/models/")(gemini)
    run = user.attempt("gemini --yolo -m gemini-2.5-flash -p go".split(),
                       policy="include: [gemini-cli, github-write]",
                       env={"GEMINI_API_KEY": "made-up-key-of-the-model", "GH_TOKEN": lab.secret})
    assert run.status == 0 and b"work" in remote.git("branch"), run.out + run.err
