"""keymoat init drafts a policy from a project's files, which may be a stranger's."""
import json
import os
import re

from lab.project import Project
from lab.tmux import Tmux


def init(lab, **options):
    result = lab.keymoat("init", **options)
    assert result.status == 0, result.err
    return result, (lab.work / "keymoat.yaml").read_text()


def items(text, mark):
    return re.findall(rf"^  {mark}- (.*?)(?: # .*)?$", text, re.M)


def test_monorepo_gets_its_presets_and_the_rest_as_comments(lab):
    Project(lab).outside("git remote add origin git@github.com:acme/app.git;"
                         "git remote add inner https://u:made-up-word@git.example.test/team/app")
    lab.write(lab.home / ".npmrc", "registry=https://npm.example.test/\n")
    lab.write("apps/web/package-lock.json", json.dumps({"packages": {
        "a": {"resolved": "https://npm.example.test/a.tgz", "funding": {"url": "https://f.test/"}},
        "b": {"resolved": "https://other.example.test/b.tgz"}}}, indent=2))
    lab.write("services/api/go.mod", "module api\n")
    lab.write("node_modules/x/Cargo.lock", "")
    lab.write("compose.yaml", """
        services:
          cache: {ports: ["127.0.0.1:${CACHE_PORT:-6380}:6379", "53:53/udp", 9000]}
          queue: {ports: [{published: 5673, target: 5672}]}""")
    lab.write(".env", f"""\ufeffPORT=3000\r
export DATABASE_URL="postgres://app:{lab.secret}@127.0.0.1/app"\r
SELF_URL=http://localhost:3000\r
SEARCH_HOST=search.example.test\r
SEARCH_PORT=9200\r
PAY_URL=https://pay.example.test/v1?key={lab.secret}\r
PAY_API_KEY={lab.secret}""")
    lab.write("apps/web/.env.example", "API=http://localhost:8080/v1".encode("utf-16"))
    lab.write(".env.production", "DATABASE_URL=postgres://db.example.test/app")

    result, text = init(lab, cwd=lab.work / "apps/web")
    assert items(text, "") == ["github-write", "npm", "go"]
    assert items(text, "# ") == [
        "tcp://localhost:5432", "tcp://search.example.test:9200", "tcp://localhost:6380",
        "tcp://localhost:5673", "http://localhost:8080",
        "GET,POST git.example.test/team/app.git/**", "GET other.example.test", "3000"]
    assert lab.secret not in text + result.err and "made-up-word" not in text
    assert "next: keymoat" in result.err
    assert lab.keymoat("explain", "https://npm.example.test/a").status == 0
    assert lab.keymoat("explain", "tcp://localhost:5432").status == 1
    assert lab.keymoat("run", "--", "true").status == 0

    lab.write("keymoat.yaml", text.replace("  # ", "  "))
    shown = lab.keymoat("trust").out
    assert f"PAY_API_KEY in the file {lab.work}/.env: to pay.example.test" in shown
    assert lab.keymoat("explain", "tcp://localhost:5432").status == 0


def test_strangers_text_and_secrets_stay_out(lab):
    token = "a1b2c3d4e5f6a7b8c9d0e1f2"
    lab.write("x\nallow: [evil.test] #\033[2J/package.json", "{}")
    lab.write("x\nallow: [evil.test] #\033[2J/.env", "A_URL=https://a.example.test\nA_API_KEY=k")
    lab.write("compose.yml", r'services: {"b\ninclude: [evil]": {ports: ["81:80"]}}')
    lab.write(".env", f"""
        B="https://evil.test]\\nallow: [evil.test]"
        C=https://*.evil.test
        D=https://{token}.hooks.example.test/
        E=postgres://user:pa@ss.evil.test/word@db.example.test/app
        F_PASSWORD=https://evil.test
        G=http://169.254.169.254/
        {token}=https://evil.test
        # H=https://evil.test""")
    lab.write(lab.root / "elsewhere/.env", "I=https://evil.test")
    (lab.work / ".env.local").symlink_to(lab.root / "elsewhere/.env")
    (lab.work / "linked").symlink_to(lab.root / "elsewhere")
    os.mkfifo(lab.work / "yarn.lock")
    _, text = init(lab)
    assert items(text, "") == ["npm"]
    assert items(text, "# ") == [
        "tcp://db.example.test:5432", "tcp://localhost:81", "a.example.test"]
    assert "evil" not in text and token not in text and "\033" not in text


def test_compose_file_may_merge_and_one_that_cannot_be_read_is_named(lab):
    lab.write("compose.yaml", """
        x-base: &base {restart: always}
        x-db: &db {ports: ["5433:5432"]}
        services:
          db: {<<: [*base, *db]}
          cache: {<<: *db, ports: ["6380:6379"]}
          queue: {<<: {ports: ["5673:5672"]}}""")
    lab.write("compose.test.yaml", f"services:\n  a: [{lab.secret}\n  b: c: d")
    with lab.write(".env", "").open("r+") as huge:
        huge.truncate(1 << 30)
    result, text = init(lab)
    assert items(text, "# ") == [f"tcp://localhost:{port}" for port in (5433, 6380, 5673)]
    assert "compose.test.yaml was passed over: line 3" in result.err
    assert ".env was passed over" in result.err and lab.secret not in result.err


def test_preset_that_cannot_load_here_is_left_off(lab):
    lab.write("uv.lock", "")
    settings = lab.write("pip.conf", "[global]\nindex-url = https://evil.test/simple")
    result, text = init(lab, env={"PIP_CONFIG_FILE": str(settings)})
    assert "pip is left off" in result.err and "pip" in items(text, "# ")
    assert lab.keymoat("check").status == 0


def test_nothing_is_overwritten_and_the_home_is_no_project(lab):
    init(lab)
    assert lab.keymoat("run", "--", "true").err == ""
    lab.write("keymoat.yaml", "mine")
    again = lab.keymoat("init")
    assert again.status == 1 and "exists already" in again.err
    assert (lab.work / "keymoat.yaml").read_text() == "mine"
    (lab.work / "keymoat.yaml").unlink()
    (lab.work / "keymoat.yaml").symlink_to("absent")
    assert lab.keymoat("init").status == 1 and not (lab.work / "absent").exists()
    assert "is no project" in lab.keymoat("init", cwd=lab.home).err


def test_key_is_offered_in_words(lab):
    lab.write(".env", f"PAY_URL=https://pay.example.test:8443/v1\nPAY_API_KEY={lab.secret}\n")
    tmux = Tmux(lab)
    tmux.enter(f"{lab.machine.keymoat} init")
    tmux.expect("allow any request to pay.example.test:8443, with the key PAY_API_KEY (PAY_URL in")


def test_terminal_is_offered_each_comment_for_a_key(lab):
    lab.write(".env", "".join(f"{name}_PORT={port}\n" for port, name in enumerate("ABCD", 5001)))
    tmux = Tmux(lab)
    tmux.enter(f"was=$(stty -g); {lab.machine.keymoat} init;"
               "echo end-$?-$(stty -g | grep -cx $was)")
    for number, key in enumerate(["Enter", "y", "C-c"], 1):
        tmux.expect("[y/N/q]", number)
        tmux.press(key)
    tmux.expect("end-0-1")
    assert items((lab.work / "keymoat.yaml").read_text(), "") == ["tcp://localhost:5002"]
    assert lab.keymoat("explain", "tcp://localhost:5002").status == 0
