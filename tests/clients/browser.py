"""Chromium, driven through its DevTools pipe."""
import itertools
import json
import socket

import pytest

from lab.server import WAIT_S

KEY_CODES = {"Tab": 9, "Enter": 13, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39,
             "ArrowDown": 40, "/": 191, "v": 86}
CONTROL, SHIFT = 2, 8


class Browser:
    def __init__(self, lab):
        (lab.etc / "chromium").mkdir()
        self.lab, self.ids, self.events, self.session = lab, itertools.count(1), [], {}
        self.pipe, theirs = map(lab.enter_context, socket.socketpair())
        self.pipe.settimeout(WAIT_S * 3)
        self.unread = b""
        lab.spawn("sh", "-c", "exec chromium --headless --remote-debugging-pipe 3<&0 4>&0",
                  stdin=theirs)
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 800)

    def call(self, method, **params):
        order = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.pipe.sendall(json.dumps(order).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                self.unread += self.pipe.recv(1 << 20) or pytest.fail("Chromium has gone")
            text, self.unread = self.unread.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") == order["id"]:
                return message["result"]
            self.events.append(message)

    def heard(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """Its value for `each` element that is displayed."""
        return self.evaluate(f"""[...document.querySelectorAll({selector!r})]
            .filter(each => each.checkVisibility()).map(each => {expression})""")

    def texts(self, selector):
        return self.each(selector, "each.innerText.trim()")

    def boxes(self, selector):
        return self.each(selector, "each.getBoundingClientRect().toJSON()")

    def click(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).click()")

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=width < 500)

    def press(self, key, modifiers=0):
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key], "modifiers": modifiers}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def is_on(self, selector):
        return self.evaluate(f"document.activeElement.matches({selector!r})")

    def tab_to(self, selector, modifiers=0):
        """Returns how many presses it took."""
        for presses in range(1, 100):
            self.press("Tab", modifiers)
            if self.is_on(selector):
                return presses
        pytest.fail(f"the Tab key does not reach {selector}")
