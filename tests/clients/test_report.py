"""The page of `keymoat audit report`, used in Chromium."""
import itertools
import json
import re

import pytest

from browser import CONTROL, SHIFT, Browser
from lab import audit
from lab.audit import decision, result
from lab.gateway import Gateway, basic, mint
from lab.process import eventually

START = {"type": "start", "program": "agent"}
API, CDN = "https://api.example.test", "https://cdn.example.test"
LONG_HOST = "artifacts.build-cache.eu-central-1.internal-tools.example.test"
POLICY = """services:
  api:
    hosts: [api.example.test, gone.example.test]
    allow: [GET /**]
    deny: [GET /keys/**]
    credential: {env: EXAMPLE_TOKEN}
  cdn:
    hosts: [cdn.example.test, "cdn.example.test:8443", "tls://www.example.test"]
    allow: all"""
TENANT = """
name: %s
session: {repo: "*"}
services: {cdn: {hosts: "http://cdn.example.test", allow: "GET /{session:repo}/**"}}"""


class Page(Browser):
    def open_report(self, *arguments):
        name = f"report-{next(self.ids)}.html"
        self.lab.keymoat("audit", "report", *arguments, "-o", name)
        self.call("Page.navigate", url=f"file://{self.lab.work}/{name}")
        eventually(lambda: self.evaluate(f"location.pathname.endsWith({name!r})")
                   and self.texts("#events h2 + *"))
        assert not self.heard("Runtime.exceptionThrown") and not self.heard("Log.entryAdded")

    def open_lines(self, lines, *arguments):
        self.open_report(self.lab.write("log.jsonl", "".join(lines)), *arguments)

    def open_records(self, records, change=lambda lines: lines):
        public_key = self.lab.write(self.lab.state / "audit.pub", "")
        self.open_lines(change(audit.compose(records, public_key)))

    def await_total(self, total):
        eventually(lambda: self.texts("#totals b")[:1] == [total])

    def requests(self, rows="tr"):
        return self.texts(f"#requests {rows} .subject .mono:not(.faint)")

    def search(self, text):
        self.evaluate("document.getElementById('search').select()")
        self.call("Input.insertText", text=text)
        return self.requests()

    def choose(self, name, value):
        self.evaluate(f"""{{ const menu = document.querySelector("select[name={name}]");
            menu.value = {value!r}; menu.dispatchEvent(new Event("change")) }}""")

    def sums(self, section):
        """Each row's name, and how many were allowed, denied and failed."""
        rows = self.each(f"#{section} tbody tr", "[...each.cells].map(cell => cell.innerText)")
        return {" ".join(row[0].split()): [int(each) for each in row[2:5]] for row in rows}

    def fits(self):
        return not any(self.each("html, section", "each.scrollWidth > each.clientWidth"))

    def is_in_view(self, selector):
        """Whether its middle is in the window, with nothing over it."""
        return self.each(selector, """{ const box = each.getBoundingClientRect();
            return each.contains(document.elementFromPoint(box.x + box.width / 2,
                                                           box.y + box.height / 2)) }""") == [True]


@pytest.fixture
def browser(lab):
    page = Page(lab)
    yield page
    assert not page.heard("Runtime.exceptionThrown")


@pytest.fixture
def mixed_run(lab):
    """Of every outcome, and of four reasons for denial, of which one is much the commonest."""
    lab.origin.reply("/broken", status=500)
    lab.origin.reply("/budget", status=404)
    lab.dns.answers["gone.example.test"] = []
    box = lab.start(policy=POLICY)
    own = {"Authorization": f"Bearer {box.placeholder}"}
    for url in ("/issues/1500", "/issues/15", "/issues/15/a%20b?page=2", "/broken", "/keys/1"):
        box.get(API + url, own)
    box.get("https://gone.example.test/", own)
    box.get(API + "/user", {"Authorization": "Bearer made-up-key-of-a-stranger"})
    box.request("PUT", API + "/posts/allowed", own)
    box.request("POST", CDN + "/budget")
    box.get(CDN + ":8443/issues/15")
    box.sh("curl -sk https://www.example.test/page")
    for n in range(24):
        box.get(f"https://{LONG_HOST}/packages/{'0123456789abcdef' * 3}/{n % 12}")
    return box.stop()


def await_signature(log):
    eventually(lambda: audit.read(log)[-1]["type"] == "checkpoint")


def line_with(lines, text):
    return next(number for number, line in enumerate(lines) if text in line)


def changed(lines, old, new):
    assert old in "".join(lines)
    return [line.replace(old, new) for line in lines]


def test_real_run_is_drawn_and_its_remedy_works(lab, browser):
    policy = """services:
      api: {hosts: [api.example.test], allow: [GET /**], credential: {env: EXAMPLE_TOKEN}}"""
    script = """
        for method in GET GET PUT; do
            curl -fX $method -H "X-Api-Key: $EXAMPLE_TOKEN" https://api.example.test/a
        done"""
    browser.open_report(lab.run(script, policy=policy).log)
    assert browser.texts("#chains b") == ["Intact and sealed"]
    assert browser.texts("#totals b")[:4] == ["3", "2", "1", "0"]
    assert browser.sums("credentials")["EXAMPLE_TOKEN api.example.test"] == [2, 0, 0]
    assert browser.texts("#denials code") == ["--allow 'api: PUT api.example.test/a'"]
    assert lab.run(script, policy=policy,
                   args=["--allow", "api: PUT api.example.test/a"]).status == 0


def test_filter_takes_whole_values_exactly_and_finds_urls(browser, mixed_run):
    browser.open_report(mixed_run.log)
    issue, beneath = "GET api.example.test/issues/15", "GET api.example.test/issues/15/a%20b"
    for text, found in {
        "500": ["GET api.example.test/broken"],
        '"500"': ["GET api.example.test/issues/1500"],
        "4xx": ["POST cdn.example.test/budget"],
        "post": ["POST cdn.example.test/budget"],
        "get budget": [],
        "Failed": ["GET gone.example.test/"],
        "status:404": ["POST cdn.example.test/budget"],
        "path:/issues/15 host:api.example.test": [issue],
        "request_not_allowed": ["PUT api.example.test/posts/allowed"],
        f"{API}/issues/15": [issue, beneath],
        " https://me:pw@API.example.test:443/issues/15/a%20b?page=2#top ": [beneath],
        f"<{API}/issues/15/a%20b>": [beneath],
        "api.example.test/issues/15/a%20b?page=2": [beneath],
        f"{CDN}:8443/issues/15": ["GET cdn.example.test:8443/issues/15"],
        f"{CDN}/issues/15": [],
        "https://www.example.test/page": ["tls://www.example.test"],
        "https://[/%": [],
    }.items():
        assert browser.search(text) == found, text
    allowed = mixed_run.records("end")[0]["allowed"]
    assert len(browser.search("allowed")) == allowed
    assert set(browser.texts("#requests .tag")) == {"allowed"}

    browser.search(" ")
    browser.choose("outcome", "allowed")
    browser.await_total(str(allowed))
    browser.choose("status", "500")
    browser.await_total("1")
    browser.evaluate("history.back()")
    browser.await_total(str(allowed))
    assert browser.each("select", "each.value") == ["allowed", "", ""]


def test_tables_agree_with_the_run_and_show_each_reason(browser, mixed_run):
    browser.open_report(mixed_run.log)
    totals = [mixed_run.records("end")[0][name] for name in ("allowed", "denied", "failed")]
    assert [int(each) for each in browser.texts("#totals b")[1:4]] == totals
    for section in "hosts", "credentials":
        assert [sum(column) for column in zip(*browser.sums(section).values())] == totals
    assert browser.sums("credentials") == {
        "EXAMPLE_TOKEN api.example.test": [4, 0, 0], "EXAMPLE_TOKEN gone.example.test": [0, 0, 1],
        "(not from keymoat) api.example.test": [0, 1, 0], "(no credential)": [3, 26, 0]}
    assert "GET api.example.test/user" not in browser.search("EXAMPLE_TOKEN")

    browser.search(" ")
    assert sorted(browser.texts("#denials h3 .tag")) == [
        "denied_by_rule", "foreign_credential", "host_not_allowed", "request_not_allowed"]
    assert len(browser.texts("#denials tbody tr")) == 4 + 3
    assert browser.texts("#failures h3 .tag") == ["upstream_dns"]


def test_page_is_readable_on_a_phone_and_at_every_width_above(browser, mixed_run):
    for width in 390, 320, 721, 1151:
        browser.resize(width, 844)
        browser.open_report(mixed_run.log)
        assert browser.fits() and browser.evaluate("innerWidth") == width
        for box in browser.boxes("#hosts td.subject, #requests td.subject, #denials td.remedy"):
            assert box["width"] >= (width - 60 if width < 721 else 170)
        assert min(box["width"] for box in browser.boxes("#timeline i")) >= 8
        assert len(browser.boxes("#timeline button")) >= width // 40
        assert min(box["width"] for box in browser.boxes(".share i")) >= 4
        labels = browser.boxes("#axis span")
        assert len(labels) >= 2
        assert all(left["right"] < right["left"] for left, right in itertools.pairwise(labels))


def test_every_job_can_be_done_by_keyboard_alone(browser, mixed_run):
    def enter(total, focus):
        browser.press("Enter")
        browser.await_total(total)
        assert browser.is_on(focus) and browser.is_in_view(":focus")

    browser.open_report(mixed_run.log)
    everything = browser.texts("#totals b")[0]
    browser.tab_to("#totals .denied")
    enter("27", "#totals .denied")
    enter(everything, "#totals .denied")

    assert browser.tab_to("#timeline button") == 2
    assert browser.tab_to("#hosts button") == 1
    enter("24", "#hosts button")
    browser.tab_to("#timeline button", SHIFT)
    browser.press("End")
    assert browser.is_on("#timeline button:not(:has(~ :enabled))")
    browser.press("Home")
    browser.press("ArrowRight")
    amount = re.search(r": (\d+) denied", browser.texts("#reading")[0])[1]
    enter(amount, "#timeline button")
    browser.tab_to("#chips button", SHIFT)
    enter("24", "#chips button")
    enter(everything, "#search")

    browser.tab_to("select[name=outcome]")
    for outcome in "allowed", "denied":
        browser.press("ArrowDown")
        eventually(lambda: browser.texts("#chips button") == [f"outcome: {outcome} ×"])
    browser.tab_to("#jumps button")
    enter("27", "#denials h2")
    browser.tab_to("#denials .more")
    enter("27", "#denials tbody tr:nth-child(5)")
    assert browser.tab_to("#denials .copy") == 1
    browser.press("Enter")
    eventually(lambda: browser.texts(":focus") == ["Copied"])
    browser.press("/")
    browser.press("v", CONTROL)
    eventually(lambda: browser.each("#search", "each.value") == [
        f"--allow 'GET {LONG_HOST}/packages/{'0123456789abcdef' * 3}/4'"])


def test_warning_stays_in_view_and_rows_that_no_signature_covers_are_marked(lab, browser):
    box = lab.start()
    box.get(CDN + "/early")
    eventually(lambda: any(each["type"] == "result" for each in audit.read(box.log)))
    await_signature(box.log)
    for n in range(40):
        box.get(f"{CDN}/late/{n}")
    lines = box.stop().log.read_text().splitlines(True)
    browser.open_lines(lines)
    assert browser.texts("#warning, .unverified") == []
    assert browser.evaluate("document.title").islower()

    first = line_with(lines, '/late/0"')
    its_result = line_with(lines, f'"result","id":{json.loads(lines[first])["id"]},')
    late = [f"GET cdn.example.test/late/{n}" for n in range(1, 40)]
    for title, altered in [
        ("ALTERED", changed(lines, '/late/0"', '/other"')),
        ("ALTERED", lines[:first] + lines[first + 1:]),
        ("ALTERED", lines[:its_result] + changed(lines[its_result:], ":200,", ":404,")),
        ("NOT SEALED", lines[:first + 1]),
    ]:
        browser.open_lines(altered)
        assert browser.evaluate("document.title").startswith(title)
        assert browser.requests("tr:not(.unverified)") == ["GET cdn.example.test/early"]
        assert title != "ALTERED" or browser.requests(".unverified")[-39:] == late
        browser.evaluate("scrollTo(0, document.body.scrollHeight)")
        assert browser.is_in_view("#warning")
        assert browser.texts("#warning b")[0].upper() == title
    browser.click("#warning button")
    browser.await_total("1")

    # Only the added line is in doubt, even if it is a copy of a signed one.
    browser.open_lines(lines + [lines[line_with(lines, '"type":"end"')]])
    assert browser.texts("#requests .unverified, #events .unverified .type") == ["end"]

    (lab.state / "audit.pub").unlink()
    browser.open_lines(lines)
    assert browser.evaluate("document.title").startswith("SIGNED BY AN UNKNOWN KEY")
    assert len(browser.requests(".unverified")) == 41


def test_merged_replicas_show_whose_each_row_is_and_which_are_in_doubt(lab, browser):
    replicas = [Gateway(lab, [TENANT % "red", TENANT % "blue"], address=f"192.0.2.{50 + n}",
                        args=["--label", f"replica={n}"]) for n in range(2)]
    for tenant, client, repo in ("red", "s1", "web"), ("red", "s10", "web2"), ("blue", "s1", "app"):
        token = basic(mint(lab, tenant, "--client", client, "--set", f"repo={repo}"))
        for n, replica in enumerate(replicas):
            replica.connect("cdn.example.test:80", token)[1].get(f"/{repo}/{n}")
    replicas[1].connect("cdn.example.test:80", token)[1].get("/web/theirs")
    lines = sorted((line for each in replicas for line in each.stop().log.open()),
                   key=lambda line: json.loads(line)["time"])
    keys = [word for replica in replicas for word in ("--key", replica.state / "audit.pub")]

    def paths(rows="tr"):
        return [request.partition(".test")[2] for request in browser.requests(rows)]

    browser.open_lines(lines, *keys)
    assert browser.texts("#warning, .unverified") == []
    assert browser.sums("tenants") == {"red": [4, 0, 0], "blue": [2, 1, 0]}
    assert browser.sums("clients") == {
        "s1 of red": [2, 0, 0], "s10 of red": [2, 0, 0], "s1 of blue": [2, 1, 0]}
    assert browser.texts("#denials code") == ["'GET http://cdn.example.test/web/theirs'"]
    for text, amount in {"client:s1": 5, "policy=red client=s1": 2, "session.repo=web": 2,
                         "label.replica=0": 3, " ": 7}.items():
        assert len(browser.search(text)) == amount, text
    browser.click("#clients td button")
    browser.await_total("3")
    assert browser.each("select[name=tenant], select[name=client]", "each.value") == ["blue", "s1"]
    browser.choose("run", replicas[0].records("start")[0]["run_id"])
    browser.await_total("1")
    assert paths() == ["/app/0"]

    browser.open_lines(changed(lines, "/web/0", "/other"), *keys)
    assert paths(".unverified") == ["/other", "/web2/0", "/app/0"]
    forged = json.loads(lines[line_with(lines, "/web/theirs")]) | {"path": "/forged", "prev": ""}
    browser.open_lines([*lines[:2], json.dumps(forged, separators=(",", ":")) + "\n", *lines[2:]],
                       *keys)
    assert paths(".unverified") == ["/forged"]
    assert browser.texts("#tenants .proof") == ["1 unverified"]
    for width in 390, 721, 1151:
        browser.resize(width, 844)
        eventually(browser.fits)
    browser.open_lines(lines, *keys[:2])
    assert paths("tr:not(.unverified)") == ["/web/0", "/web2/0", "/app/0"]


def test_merged_logs_that_name_no_run_have_only_the_altered_one_marked(lab, browser):
    boxes = [lab.start(), lab.start()]
    for path in "a", "b":
        for n, box in enumerate(boxes):
            box.get(f"{CDN}/{path}{n}")
    lines = sorted((line for box in boxes for line in box.stop().log.open()),
                   key=lambda line: json.loads(line)["time"])
    browser.open_lines(lines)
    assert len(browser.requests()) == 4 and browser.texts("#warning, .unverified") == []
    browser.open_lines(changed(lines, '"/a0"', '"/c0"'))
    assert browser.requests(".unverified") == ["GET cdn.example.test/c0", "GET cdn.example.test/b0"]


@pytest.mark.parametrize("apart_s", [None, 0, 86400, 400 * 86400])
def test_times_are_unambiguous_however_long_the_log(lab, browser, apart_s):
    box = lab.start(**({} if apart_s is None else {"wrapper": lab.clock.wrapper}))
    for n in range(3):
        box.get(f"http://denied.example.test/{n}")
        if apart_s:
            lab.clock.jump(apart_s)
    run = box.stop()
    browser.open_report(run.log)
    labels, shown = browser.texts("#axis span"), browser.texts("#requests td.time")
    assert len(set(labels)) == len(labels) > 1
    times = [record["time"][:23].replace("T", " ") for record in run.records("request")]
    assert len(shown) == 3 and all(map(str.endswith, times, shown))
    browser.click("#timeline button:enabled")
    chip, = eventually(lambda: browser.texts("#chips button"))
    assert len(set(chip.removesuffix(" ×").split(" to "))) == 2
    if apart_s:
        assert all(re.search(r"\d{4}-\d\d-\d\d", text) for text in [*labels, *shown, chip])


def test_stream_that_was_cut_says_so_beside_its_status(browser):
    browser.open_records([START, decision(1, "GET a.test/"), result(1, cut="shutdown")])
    assert browser.texts("#requests td")[1:3] == ["allowed", "200 cut by shutdown"]


def test_altered_log_with_no_requests_says_so(browser):
    browser.open_records([START, {"type": "dns"}], lambda lines: lines[::2])
    assert browser.texts("#chains b") == ["Altered"]
    assert browser.texts("#totals b")[0] == "0"


def test_workloads_text_stays_text_and_the_page_can_load_nothing(lab, browser):
    text = "</script><img src=//cdn.example.test/x onerror=alert(1)><!--{data}"
    browser.open_records([START | {"program": text}, {"type": text}, decision(
        1, "GET a.test/\u202e" + text, reason=text, credential=text, tool=text)])
    assert browser.texts("h1") == browser.texts("#denials .tag") == [text]
    assert browser.texts("#denials .mono") == ["GET a.test/\\xe2\\x80\\xae" + text]
    assert browser.texts("img") == [] and len(browser.heard("Network.requestWillBeSent")) == 1

    assert browser.evaluate("""fetch("http://cdn.example.test/x", {mode: "no-cors"})
                               .then(() => "sent", () => "no")""") == "no"
    assert browser.evaluate("try { document.body.innerHTML = 'x' } catch { 'no' }") == "no"
    assert "Content Security Policy" in json.dumps(browser.heard("Log.entryAdded"))
    assert "/x" not in lab.origin.targets


def test_100000_requests_make_a_small_document_and_can_be_filtered(browser):
    records = [START]
    for n in range(1, 100_001):
        request = f"GET h{n % 50}.test/item/{n}/"
        records += ([decision(n, request), result(n)] if n % 100 else
                    [decision(n, request, reason="host_not_allowed")])
    browser.open_records(records)
    assert browser.texts("#totals b")[:3] == ["100,000", "99,000", "1,000"]
    assert browser.evaluate("document.querySelectorAll('*').length") < 2000

    browser.click("#totals .denied")
    browser.await_total("1,000")
    browser.click("#requests .more")
    assert len(browser.texts("#requests .tag")) == 250
    browser.click("#chips button")
    browser.await_total("100,000")
    browser.click("#hosts td button")
    browser.await_total("2,000")
    browser.evaluate("document.getElementById('search').focus()")
    for keys in "get ", "/ITEM/99951/":
        browser.call("Input.insertText", text=keys)
    browser.await_total("1")
    assert browser.requests() == ["GET h1.test/item/99951/"]
    browser.click("#timeline button:enabled")
    eventually(lambda: len(browser.texts("#chips button")) == 2)
    assert browser.texts("#totals b")[0] == "1"
