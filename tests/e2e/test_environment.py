"""Which variables reach the workload."""
import base64
import gzip
import json
import zlib

import pytest

from lab.fixture import EXAMPLE

RANDOM = "3f9a1c0be47d52a86f1b9c3d7e20a4f5"
SECRETS = {
    "GITHUB_TOKEN": "decoy", "db_password": "decoy", "Aws_Secret_Access_Key": "decoy",
    "npm_config__authToken": "decoy", "MYSQL_PWD": "decoy", "SERVICEAPIKEY": "decoy",
    "API_TOKENS": "decoy,decoy", "DATABASE_URL": "postgres://app:decoy@db.example.test/app",
    "CONNECTION": "Server=db;Password=decoy", "BLAND": "x ghp_decoy" + "A1" * 16,
    "PEM": "-----BEGIN PRIVATE KEY-----\ndecoy", "HEADER": "Authorization: Bearer decoy" + "7" * 16,
    "SSHPASS": "decoy", "DBPASS": "decoy", "DBPWD": "decoy", "HASH_SALT": "decoy",
    "OTEL_EXPORTER_OTLP_HEADERS": "x-team=decoy", "APP_CUSTOM_HEADERS": "X-Team: decoy",
    "ALERTS": "https://hooks.slack.com/services/T0/B0/decoy",
    "NOTIFY": "https://discord.com/api/webhooks/1/decoy",
    "CHAT": f"https://chat.example.test/hooks/{RANDOM}",
    "BUS": "Endpoint=sb://bus.example.test/;SharedAccessKeyName=root;SharedAccessKey=decoy",
    "STORAGE": "AccountName=a;AccountKey=decoy", "GO_DB": "app:decoy@tcp(db:3306)/app",
    "BLOB": "https://files.example.test/a?sv=2024&sig=decoy",
    "OBJECT": "https://files.example.test/a?X-Amz-Expires=60&X-Amz-Signature=decoy",
    "FEED": f"https://api.example.test/?key={RANDOM}", "REMOTE": f"https://{RANDOM}@git.test/a",
    "MFLAGS": " -- NPM_TOKEN=decoy", "SERVICES": '{"db": {"password": "decoy"}}',
    "ENCODED": base64.b64encode(b"PORT=1\nGH_TOKEN=decoy\n").decode(),
}
STEERING = {"LD_BIND_NOT": "1", "PYTHONPATH": "/decoy", "BASH_ENV": "/decoy",
            "GIT_CONFIG_COUNT": "0", "SSH_AUTH_SOCK": "/decoy"}
HARMLESS = {
    "EDITOR": "vi", "MAX_THINKING_TOKENS": "4096", "TOKENIZERS_PARALLELISM": "false",
    "GIT_AUTHOR_NAME": "Lab", "GOPRIVATE": "example.test", "KEYBOARD": "us", "MULTILINE": "a\nb",
    "SITE": "ssh://git@example.test:22/a:b@c", "PROJECT": "/src/sk-learn-examples-and-other-notes",
    "COMPASS_DIR": "/opt/compass", "BYPASS_CACHE": "1", "CI_COMMIT": RANDOM + "01234567",
    "BUILD_URL": f"https://ci.example.test/commit/{RANDOM}?page=2", "OLD_DIRS": "/a:/b@2",
    "MAKEFLAGS": "-j2 --jobserver-auth=fifo:/tmp/GMfifo1234", "RUST_LOG": "auth=debug,token=info",
    "LS_COLORS": "di=01;34:*.key=00;32:*passwd=0;38", "PAGER_OPTIONS": "--sort-key=name",
    "CORS_ALLOWED_HEADERS": "Accept,Authorization", "OTEL_SERVICE_NAME": "shop",
    "IMAGE": f"app:1@sha256:{RANDOM * 2}", "RUN_ID": "6fa459ea-ee8a-3ca4-894e-db77e160355e",
    "DIRENV_LOG_FORMAT": "", "MISE_SHELL": "bash",
}
BASIC = {"LANG": "C.UTF-8", "LC_TIME": "C", "TERM": "dumb"}
OUTSIDE = SECRETS | STEERING | HARMLESS | BASIC


def inside(lab, *args, policy="", env=OUTSIDE):
    run = lab.run(["env", "-0"], args=args, policy=EXAMPLE + policy, env=env)
    assert run.status == 0, run
    return dict(variable.split("=", 1) for variable in run.out.split("\0")[:-1]), run


def inherited(variables):
    return {name: value for name, value in variables.items() if name in OUTSIDE}


def test_scrub_removes_secrets_and_steering_and_nothing_else(lab):
    variables, run = inside(lab)
    assert inherited(variables) == HARMLESS | BASIC and run.err == ""


def test_verbose_names_what_was_removed_without_its_value(lab):
    _, run = inside(lab, "-v")
    assert all(f"{name} is not passed in" in run.err for name in SECRETS | STEERING)
    assert "decoy" not in run.err


@pytest.mark.parametrize("args, policy", [(["--env-strict"], ""), ([], "env: {mode: strict}")])
def test_strict_keeps_only_the_basics(lab, args, policy):
    variables, _ = inside(lab, *args, policy=policy)
    assert inherited(variables) == BASIC
    assert {"PATH", "HOME", "EXAMPLE_TOKEN", "SSL_CERT_FILE"} <= variables.keys()


def test_passthrough_keeps_everything_and_warns_even_when_quiet(lab):
    variables, run = inside(lab, "--env-passthrough", "-q")
    assert inherited(variables) == OUTSIDE and "warning" in run.err


@pytest.mark.parametrize("args", [["--env-passthrough"], ["--env-allow", "COPY,EXAMPLE_TOKEN"]])
def test_no_mode_passes_a_bound_secret(lab, args):
    variables, run = inside(lab, *args, env={"COPY": f"key={lab.secret};"})
    assert lab.secret not in run.out and variables["EXAMPLE_TOKEN"].startswith("placeholder-")


@pytest.mark.parametrize("args", [[], ["--env-passthrough"]])
def test_no_mode_passes_a_variable_that_stores_others(lab, args):
    saved = json.dumps({"n": {"EXAMPLE_TOKEN": lab.secret}}).encode()
    stores = {
        "DIRENV_DIFF": base64.urlsafe_b64encode(zlib.compress(saved)).decode(),
        "DIRENV_DIR": "-/src/app", "__MISE_DIFF": "opaque", "__MISE_SESSION": "opaque",
        "__shadowenv_data": "0:{}", "__CONDA_SHLVL_1_THING": "earlier",
        "UNKNOWN_TOOL_STATE": base64.b64encode(gzip.compress(saved)).decode(),
        "OTHER_TOOL_STATE": base64.urlsafe_b64encode(zlib.compress(saved, 1)).decode().strip("="),
    }
    variables, run = inside(lab, "-v", *args, env=stores | HARMLESS)
    assert not variables.keys() & stores.keys() and inherited(variables) == HARMLESS
    assert run.err.count("it stores other variables") == len(stores)


def test_allow_lets_names_through_any_mode(lab):
    variables, _ = inside(lab, "--env-strict", "--env-allow", "EDITOR, GIT_*",
                          "--env", "PYTHONPATH", policy="env: {allow: db_password}")
    assert inherited(variables).keys() - BASIC == {
        "EDITOR", "GIT_AUTHOR_NAME", "GIT_CONFIG_COUNT", "PYTHONPATH", "db_password"}


def test_option_outranks_policy_which_outranks_the_outside(lab):
    variables, _ = inside(lab, "--env", "A=x=y", policy='env: {set: {A: 1, EDITOR: ed, EMPTY: ""}}')
    assert [variables[name] for name in ("A", "EDITOR", "EMPTY")] == ["x=y", "ed", ""]
    assert "NODE_OPTIONS" not in variables


def test_node_preloads_a_module_for_gemini_cli_alone(lab):
    variables, _ = inside(lab, "--env", "NODE_OPTIONS=--no-warnings",
                          policy="agent: {name: gemini-cli}")
    assert variables["NODE_OPTIONS"] == "--require=/run/keymoat/node-ca.cjs --no-warnings"


def test_value_may_name_a_placeholder(lab):
    more = lab.write("more.yaml", """
        services: {s: {hosts: a.test, allow: all, credential: {env: ABSENT, optional: true}}}
        env: {set: {URL: "https://{placeholder:EXAMPLE_TOKEN}@a", NONE: "{placeholder:ABSENT}"}}""")
    variables, _ = inside(lab, "-p", more)
    assert variables["URL"] == f"https://{variables['EXAMPLE_TOKEN']}@a" and "NONE" not in variables


def test_strictest_mode_among_policies_holds(lab):
    strict = lab.write("strict.yaml", "env: {mode: strict}")
    variables, _ = inside(lab, "-p", strict, policy="env: {mode: passthrough}")
    assert inherited(variables) == BASIC


@pytest.mark.parametrize("args, policy, message", [
    (["--env", "EXAMPLE_TOKEN=x"], "", "belongs to a credential"),
    (["--env", "A={placeholder:TYPO}"], "", "no credential has 'env: TYPO'"),
    (["--env", "COPY=made-up-secret-5f1c09e7"], "", "bound secret"),
    (["--env", "1A=x"], "", "letters, digits"),
    (["--env", "A=1", "--env", "A=2"], "", "another value"),
    (["--env-allow", "A=1"], "", "expected a variable's name"),
    (["--env-strict", "--env-passthrough"], "", "only one"),
    ([], "env: {mode: lax}", "scrub, strict or passthrough"),
    ([], "env: {set: [A=1]}", "is a mapping"),
    ([], "env: {set: {A: }}", "needs text"),
])
def test_mistake_stops_the_start(lab, args, policy, message):
    run = lab.run("echo started", args=args, policy=EXAMPLE + policy)
    assert (run.status, run.out) == (125, "") and message in run.err


def test_search_path_keeps_the_entries_that_are_in_view(lab):
    other = lab.write(lab.home / "src/other/lib/source", "decoy").parent
    lab.write(other.with_name("Makefile"), "")
    env = {"LD_LIBRARY_PATH": f"{lab.work}/not-yet:{other}:/absent:lib:/usr/lib"}
    variables, run = inside(lab, env=env)
    assert variables["LD_LIBRARY_PATH"] == f"{lab.work}/not-yet:lib:/usr/lib"
    assert run.err.count("\n") == 1 and f"add --read {other}" in run.err
    variables, run = inside(lab, "--read", other, env=env)
    assert str(other) in variables["LD_LIBRARY_PATH"] and run.err == ""
    variables, run = inside(lab, "--env-strict", env=env | {"PYENV_VERSION": "3"})
    assert "LD_LIBRARY_PATH" not in variables
    assert "--env-allow LD_LIBRARY_PATH,PYENV_VERSION" in run.err


def test_what_may_explain_a_failure_is_named_only_after_one(lab):
    env = {"DB_PASSWORD": "decoy", "TOOL_CONFIG": str(lab.write(lab.home / "tool.conf", "")),
           "XDG_DATA_HOME": str(lab.folder("data")), "OLDPWD": str(lab.logs)}
    assert lab.run("true", env=env).err == ""
    lines = lab.run("false", env=env).err.splitlines()
    assert len(lines) == 2 and f"--read {lab.home}/tool.conf" in lines[0]
    assert "DB_PASSWORD" in lines[1] and "decoy" not in lines[1]
