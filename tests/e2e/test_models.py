"""Content rules on WebSocket messages and zstd bodies, and the model presets in a real run."""
import json
import queue
import socket

from lab import bounds
from lab.server import WAIT_S
from lab.websocket import BINARY, PING, SWITCH, TEXT, UPGRADE, frame

API = "https://api.example.test"
JSON = {"Content-Type": "application/json"}
POLICY = """
services:
  api:
    hosts: [api.example.test]
    allow: all
    graphql: {queries: all}
    mcp: {tools: ["read_*"]}
    json: {request: POST /v1/messages, field: model, allow: "small-*"}
    body_limit: 8MiB
  paste: {hosts: [cdn.example.test], allow: all, scan: block}
"""
GOOD, BAD = b'{"model": "small-1"}', b'{"model": "large"}'


def accept_websockets(lab):
    """Gives a queue of all that the server heard on each."""
    heard = queue.Queue()

    @lab.origin.on("/")
    def _(request):
        if request.method != "GET":
            return request.reply()
        request.send(SWITCH)
        request.close()
        heard.put(request.reader.read())

    return heard


def open_websocket(box, host, path):
    client = box.connect(host)
    offer = {"Sec-WebSocket-Extensions": "permessage-deflate"}
    assert client.get(path, UPGRADE | offer).status == 101
    return client


def close_reason(client):
    closing = client.rest()
    assert closing[:4] == bytes([0x88, len(closing) - 2]) + (1008).to_bytes(2, "big")
    return closing[4:].decode()


def zstd(text, window=1 << 20):
    """One frame of uncompressed blocks (RFC 8878 section 3.1.1)."""
    return (b"\x28\xb5\x2f\xfd\0" + bytes([(window.bit_length() - 11) << 3])
            + (len(text) << 3 | 1).to_bytes(3, "little") + text)


def test_messages_that_pass_arrive_unchanged(lab):
    heard = accept_websockets(lab)
    client = open_websocket(lab.start(policy=POLICY), API, "/v1/messages")
    large = json.dumps({"model": "small-1", "text": "x" * 6_000_000}).encode()
    sent = (frame(TEXT, GOOD) + frame(TEXT, large) + frame(PING, b"?")
            + frame(0x01, GOOD[:12]) + frame(0x80, GOOD[12:]))
    client.send(sent)
    socket.socket.shutdown(client.sock, socket.SHUT_WR)
    assert heard.get(timeout=WAIT_S) == sent
    assert lab.origin.last.headers["sec-websocket-extensions"] is None


def test_refused_message_ends_the_websocket_with_the_reason(lab):
    def call(tool):
        return json.dumps({"id": 1, "method": "tools/call", "params": {"name": tool}}).encode()

    def subscribe(query):
        return json.dumps({"id": "1", "type": "subscribe", "payload": {"query": query}}).encode()

    heard = accept_websockets(lab)
    box = lab.start(policy=POLICY)
    model, good = (API, "/v1/messages"), frame(TEXT, GOOD)
    cases = [
        (model, good, frame(TEXT, BAD) + good, "content_rule", "model must match"),
        (model, good, frame(0x01, BAD[:5]) + frame(0x80, BAD[5:]), "content_rule", "must match"),
        (model, good, frame(BINARY, GOOD), "bad_request", "binary"),
        (model, good, frame(TEXT | 0x40, GOOD), "bad_request", "compressed"),
        (model, good, frame(TEXT, b"hello"), "bad_request", "JSON"),
        (model, good, b"\x81\xff" + (1 << 40).to_bytes(8, "big") + b"mask", "too_large", ""),
        ((API, "/mcp"), frame(TEXT, call("read_file")), frame(TEXT, call("erase")),
         "content_rule", "erase is not allowed"),
        ((API, "/graphql"),
         frame(TEXT, b'{"type": "connection_init"}') + frame(TEXT, subscribe("{ a }")),
         frame(TEXT, subscribe("mutation { erase }")), "content_rule", "erase"),
        (("https://cdn.example.test", "/"), frame(BINARY, b"\0"),
         frame(BINARY, b"ghp_" + b"A1b2C3" * 6), "secret_detected", "GitHub")]
    for place, passing, refused, _, words in cases:
        client = open_websocket(box, *place)
        client.send(passing + refused)
        assert words in close_reason(client)
        assert heard.get(timeout=WAIT_S) == passing
    assert [each["reason"] for each in box.stop().records("result")] == [c[3] for c in cases]


def test_message_must_arrive_in_time(lab):
    @lab.origin.on("/")
    def _(request):
        request.send(SWITCH)
        request.close()
        heard.put(request.reader.read(len(ping)))
        heard.put(request.reader.read())

    heard, ping = queue.Queue(), frame(PING, b"")
    box = lab.start(policy=POLICY, wrapper=lab.clock.wrapper)
    client = open_websocket(box, API, "/v1/messages")
    client.send(frame(0x01, GOOD[:5]) + ping)
    assert heard.get(timeout=WAIT_S) == ping
    lab.clock.advance(bounds.BODY_BUFFER_MS // 1000 + 1)
    assert "in time" in close_reason(client) and heard.get(timeout=WAIT_S) == b""


def test_zstd_body_is_read(lab):
    def post(body):
        return box.request("POST", f"{API}/v1/messages", JSON | {"Content-Encoding": "zstd"}, body)

    box = lab.start(policy=POLICY)
    bomb = zstd(b"")[:6] + ((1 << 17 << 3 | 2).to_bytes(3, "little") + b" ") * 1000
    assert post(zstd(BAD)).denied == (403, "content_rule")
    assert post(zstd(BAD[:5]) + zstd(BAD[5:])).denied == (403, "content_rule")
    assert post(bomb).denied == (413, "too_large")
    for body in (zstd(GOOD)[:-1], zstd(GOOD) + b"more", zstd(GOOD, 2 * bounds.CONTENT_WINDOW_MAX),
                 b"\x50\x2a\x4d\x18\0\0\0\0" + zstd(GOOD)):
        assert post(body).denied == (400, "bad_request")
    assert lab.origin.connections == 0
    widest = zstd(GOOD, bounds.CONTENT_WINDOW_MAX)
    assert post(widest).status == 200 and lab.origin.last.body == widest


def test_codex_preset_refuses_fetching_and_names_the_way_to_permit_it(lab):
    heard = accept_websockets(lab)
    box = lab.start(policy="include: codex")
    fetching = b'{"tools": [{"type": "mcp", "server_url": "https://a.test/"}]}'
    response = box.request("POST", "https://api.openai.com/v1/responses", JSON, fetching)
    assert response.denied == (403, "content_rule") and b"-p server-fetch" in response.body
    assert lab.origin.connections == 0
    for message in fetching, b'{"tools": [{"type": "web_search"}]}':
        client = open_websocket(box, "https://api.openai.com", "/v1/responses")
        client.send(frame(TEXT, message))
        assert "-p server-fetch" in close_reason(client) and heard.get(timeout=WAIT_S) == b""
    large = b'{"input": "' + b"x" * bounds.CONTENT_BODY_USUAL + b'"}'
    assert box.request("POST", "https://api.openai.com/v1/responses", JSON, large).status == 200


def test_codex_may_compress_and_fetch_under_server_fetch_but_send_no_secret(lab):
    def post(text):
        return box.request("POST", "https://chatgpt.com/backend-api/codex/responses",
                           JSON | {"Content-Encoding": "zstd"}, zstd(text)).status

    box = lab.start(policy="include: [codex, server-fetch]", env={"OPENAI_API_KEY": lab.secret})
    fetching = b'{"model": "a/b", "tools": [{"type": "mcp"}]}'
    assert post(fetching) == 200 and lab.origin.last.body == zstd(fetching)
    assert post(json.dumps({"input": lab.secret}).encode()) == 200
    assert json.loads(lab.origin.last.body) == {"input": "*" * len(lab.secret)}


def test_large_image_passes_in_a_message_while_secrets_are_searched_for(lab):
    heard = accept_websockets(lab)
    box = lab.start(policy="include: codex", env={"OPENAI_API_KEY": lab.secret})
    image = {"image_url": "data:image/png;base64," + "A/+b" * 500_000}
    said = {"input": [{"content": [image]}, {"output": f"\ud83d\0 {lab.secret}"}]}
    message = json.dumps(said).encode()
    client = open_websocket(box, "https://api.openai.com", "/v1/responses")
    client.send(frame(TEXT, message))
    socket.socket.shutdown(client.sock, socket.SHUT_WR)
    assert heard.get(timeout=WAIT_S) == frame(
        TEXT, message.replace(lab.secret.encode(), b"*" * len(lab.secret)))


def test_what_copilot_asks_about_each_project_is_refused_quietly(lab):
    box = lab.start(policy="include: [copilot, github-read]", env={"GH_TOKEN": lab.secret})
    for url in ("https://api.githubcopilot.com/agents/swe/custom-agents/acme/app",
                "https://api.github.com/repos/acme/app/copilot_internal/embeddings_index"):
        assert box.get(url).status == 403
    assert box.stop().err == ""


def test_opencode_and_copilot_refuse_a_strangers_key_in_each_place(lab):
    box = lab.start(policy="include: [opencode, copilot]", env={"GH_TOKEN": lab.secret})
    gemini = "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"
    offer = {"Sec-WebSocket-Protocol": "openai-insecure-api-key.other"}
    for response in (box.request("POST", f"{gemini}?access_token=other", JSON, b"{}"),
                     box.get("https://api.openai.com/v1/responses", UPGRADE | offer),
                     box.get("https://api.github.com/copilot_internal/user?access_token=other")):
        assert response.denied == (403, "foreign_credential")
    assert lab.origin.connections == 0


def test_login_says_that_its_port_is_taken(lab):
    with socket.create_server(("127.0.0.1", 1455)):
        run = lab.keymoat("login", "-p", "codex")
    assert run.status == 125 and "must return to port 1455" in run.err and "in use" in run.err


def test_quiet_refusal_is_logged_and_left_out_of_the_summary(lab):
    policy = """services: {s: {hosts: api.example.test, allow: GET /**, deny: /ping,
                               quiet: [POST /metrics, /ping]}}"""
    run = lab.run(f"(curl -d x {API}/metrics; curl {API}/ping) >/dev/null; cat $KEYMOAT_DENIALS",
                  policy=policy)
    assert "refused" not in run.out
    assert [each["verdict"] for each in run.records("request")] == ["deny", "deny"]
    assert run.records("end")[0]["denied"] == 2 and "keymoat:" not in run.err
    run = lab.run(f"curl -d x {API}/metrics; curl -X PUT {API}/metrics", policy=policy)
    assert "1 denied" in run.err and "PUT" in run.err and "POST" not in run.err
    assert lab.origin.connections == 0
