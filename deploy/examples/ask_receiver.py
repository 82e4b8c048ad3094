"""A receiver for --ask-url. Usage: ask_receiver.py IDENTITY/ask.key PORT"""
import base64
import hmac
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = base64.b64decode(open(sys.argv[1]).readline().removeprefix("whsec_"))
seen = set()


def ask(question):
    """Post it to your chat here, and wait for a click. All its text is the workload's."""
    print(json.dumps(question), flush=True)
    return {"answer": "once" if input() == "y" else "no", "by": "console"}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(min(abs(int(self.headers["content-length"])), 1 << 20))
        name, sent, given = (self.headers[f"webhook-{x}"] for x in ("id", "timestamp", "signature"))
        digest = hmac.digest(KEY, f"{name}.{sent}.".encode() + body, "sha256")
        due = b"v1," + base64.b64encode(digest)
        if (not any(hmac.compare_digest(due, each) for each in given.encode().split())
                or abs(time.time() - int(sent)) > 300 or name in seen):
            return self.send_error(401)
        seen.add(name)
        reply = json.dumps(ask(json.loads(body))).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(reply))
        self.end_headers()
        self.wfile.write(reply)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Receiver).serve_forever()
