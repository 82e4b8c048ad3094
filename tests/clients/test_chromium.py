"""Headless Chromium, with its own sandbox on and no flag about certificates."""
import json

import pytest

from lab.certificates import Authority
from lab.differential import DECOY, furnish

CHROMIUM = "chromium --headless --virtual-time-budget=10000 --dump-dom"
HTML = {"Content-Type": "text/html"}


@pytest.fixture(autouse=True)
def installed(lab):
    """The lab has an /etc of its own. This is the folder that Chromium's package makes there."""
    (lab.etc / "chromium").mkdir()


def test_page_loads_a_script_that_calls_an_api_with_the_secret(lab, user):
    lab.origin.reply("/page", b'<body><script src="//cdn.example.test/a.js"></script>', 200, HTML)
    lab.origin.reply("/a.js", b"""
        fetch("/data", {headers: {Authorization: "Bearer " + location.hash.slice(1)}})
            .then(response => response.text()).then(text => document.body.innerText = text)""")
    lab.origin.reply("/data", b"hello")
    page = user.run(f'{CHROMIUM} "https://api.example.test/page#$EXAMPLE_TOKEN"')
    assert "<body>hello</body>" in page
    [call] = [request for request in lab.origin.requests if request.path == "/data"]
    assert call.headers["authorization"] == f"Bearer {lab.secret}"
    assert list((lab.etc / "chromium").iterdir()) == []


def test_denial_is_the_page(lab, user):
    page = user.run(f"{CHROMIUM} https://denied.example.test/")
    assert "the policy does not list" in page
    assert lab.origin.connections == 0


def test_administrators_own_policies_still_apply(lab, user):
    corporate = "".join(Authority("Corporate Root").pem.decode().splitlines()[1:-1])
    managed = lab.etc / "chromium/policies/managed"
    managed.mkdir(parents=True)
    (managed / "site.json").write_text(json.dumps(
        {"CACertificates": [corporate], "URLBlocklist": ["cdn.example.test/blocked"]}))
    lab.origin.reply("/page", b'<iframe src="/blocked"></iframe><iframe src="/open"></iframe>',
                     200, HTML)
    user.run(f"{CHROMIUM} https://cdn.example.test/page")
    assert "/open" in lab.origin.targets and "/blocked" not in lab.origin.targets


PLAYWRIGHT = """
const browser = await require(process.env.MODULE).chromium.launch({channel: process.env.CHANNEL});
const page = await browser.newPage();
await page.goto("https://cdn.example.test/page");
console.log(await page.innerText("body"));
await browser.close();
"""


@pytest.mark.parametrize("name, program, debians, channel", [
    ("chromium-headless-shell", "chrome-headless-shell-linux64/chrome-headless-shell",
     "chromium-headless-shell", ""),
    ("chromium", "chrome-linux64/chrome", "chromium", "chromium"),
], ids=["headless shell", "whole"])
def test_playwright_finds_its_browser_which_trusts_the_ca(lab, user, name, program, debians,
                                                          channel):
    """Playwright's builds come from its own servers, so Debian's are laid out as it does them."""
    module = user.tools / "npm/node_modules/playwright-core"
    [revision] = [each["revision"] for each in
                  json.loads((module / "browsers.json").read_text())["browsers"]
                  if each["name"] == name]
    furnish(lab, lab.home / f".cache/ms-playwright/{name.replace('-', '_')}-{revision}", {
        program: f'#!/bin/sh\nexec /usr/lib/chromium/{debians} "$@"', "INSTALLATION_COMPLETE": ""})
    furnish(lab, lab.home / ".cache/ms-playwright", {"mcp-chrome-1/Default/Cookies": DECOY})
    (lab.etc / "chromium").rmdir()  # so that no policy is given
    lab.origin.reply("/page", b"<body>hello", 200, HTML)
    lab.write("test.js", f"(async () => {{{PLAYWRIGHT}}})()")
    for _ in "with a new CA", "and with another, in the same home":
        assert user.run(f"node test.js; ! grep -rs {DECOY} ~",
                        env={"MODULE": str(module), "CHANNEL": channel}) == "hello\n"
