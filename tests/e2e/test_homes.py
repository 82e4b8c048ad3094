"""Private homes: which one a run gets, what is seeded in it, and the user's settings that hold."""
import hashlib
import json
import os
import random
import shutil

import pytest

from lab.gateway import Gateway

CLAUDE, CODEX, NPM = ({"policy": None, "args": ["-p", name]}
                      for name in ["claude-code", "codex", "npm=mirror.example.test/repo"])
ADA = "[user]\nname = Ada\nemail = ada@example.test\n"


def inside(lab, script, **options):
    run = lab.run(script, **options)
    assert run.status == 0, run.out + run.err
    return run.out


def outside(lab, script, **options):
    result = lab.spawn("bash", "-ec", script, **options).wait()
    assert result.status == 0, result.err
    return result.out


def note(lab, text="", **options):
    """Add to a file in the private home, and return all that it holds."""
    return inside(lab, f"printf '{text}' >> ~/note; cat ~/note", **options)


def homes(lab, *options):
    result = lab.keymoat("homes", "--json", *options, cwd=lab.home)
    assert result.status == 0, result.err
    return json.loads(result.out)


# Which home

def test_each_agent_has_a_home_and_other_runs_share_one(lab):
    assert [note(lab, "a", **CLAUDE), note(lab, "b", **CODEX), note(lab, "c", **NPM)] == [*"abc"]
    assert [note(lab), note(lab, policy="include: [claude-code, github-read]")] == ["c", "a"]
    assert note(lab, "d", policy="include: [codex, claude-code]") == "d"
    assert note(lab, policy="include: [claude-code, codex]") == "d"
    assert [home["name"] for home in homes(lab)] == ["claude-code", "claude-code+codex", "codex",
                                                     "default"]


def test_install_script_cannot_plant_an_alias_for_the_agent(lab):
    assert inside(lab, "git config --global alias.x '!echo planted'; git x", **NPM) == "planted\n"
    run = lab.run("git x", **CLAUDE)
    assert run.status != 0 and "planted" not in run.out


def test_any_policy_can_name_an_agent(lab):
    note(lab, "a", **CODEX)
    assert note(lab, policy=lab.keymoat("presets", "codex").out) == "a"
    assert note(lab, policy="agent: {name: acme}") == ""


def test_gateways_agent_has_its_own_home_too(lab):
    gateway = Gateway(lab, ["agent: {name: acme}\nservices: {a: {hosts: a.test, allow: all}}"],
                      "127.0.0.1")
    note(lab, "a", policy=None, args=["--remote", gateway.url])
    assert [note(lab), note(lab, policy="agent: {name: acme}")] == ["", "a"]


@pytest.mark.parametrize("agent, message", [
    ("{name: ../x}", "an agent's 'name'"), ("{login: [a]}", "needs 'name'"),
    ("{name: a, login: a b}", "list of words"),
    ("{name: a, login_files: ../x}", "within the home")])
def test_bad_agent_is_refused(lab, agent, message):
    run = lab.keymoat("check", "-p", lab.write("p.yaml", f"agent: {agent}"))
    assert run.status == 2 and "p.yaml:1:" in run.err and message in run.err


def test_option_chooses_among_the_projects_homes(lab):
    note(lab, "a", **CLAUDE)
    assert note(lab, args=["--home", "claude-code"]) == "a"
    assert note(lab, "b", policy="include: claude-code", args=["--home", "work"]) == "b"
    assert note(lab, args=["--home", "work"], cwd=lab.folder("other")) == ""


@pytest.mark.parametrize("name", ["..", "../x", "a/b", ".hidden", "/tmp", "a\nb", "x" * 300])
def test_option_names_nothing_but_a_home(lab, name):
    run = lab.run("echo started", args=["--home", name])
    assert (run.status, run.out, homes(lab)) == (125, "", [])


def test_home_follows_the_project_and_not_its_path(lab):
    lab.write(lab.home / ".gitconfig", ADA)
    tree = lab.folder("trees") / "topic"
    outside(lab, f"git init -q; git commit -qm x --allow-empty; git worktree add -q {tree}")
    outside(lab, "mkdir a")
    note(lab, "a")
    assert [note(lab, cwd=lab.work / "a"), note(lab, cwd=tree)] == ["a", "a"]
    lab.work.rename(lab.root / "renamed")
    assert [note(lab, cwd=lab.folder("work")), note(lab, cwd=lab.root / "renamed")] == ["", "a"]


# Homes of the released version

def older_home(lab, folder, text):
    digest = hashlib.sha256(bytes(folder)).hexdigest()[:24]
    home = lab.state / "homes" / f"{folder.name}-{digest}"
    lab.write(home / "note", text)
    lab.write(home / ".gitconfig", "[core]\n\texcludesFile = /run/keymoat/gitignore\n[user]\n"
              '\tname = "Ada"\n\temail = "old@example.test"\n[alias]\n\tx = !echo mine\n', 0o600)
    return home


def test_older_home_serves_plain_runs_until_the_first_agent_takes_it(lab):
    older_home(lab, lab.work, "old").chmod(0o500)
    [home] = homes(lab, "--prune")
    assert (home["status"], home["project"], home["removed"]) == ("older", None, False)
    assert note(lab, args=["--home", "other"]) == ""
    assert note(lab, "er") == "older"
    assert [note(lab, **CODEX), note(lab, **CLAUDE), note(lab)] == ["older", "", ""]
    assert inside(lab, "git x", **CODEX) == "mine\n"


def test_two_older_homes_of_one_project_both_carry_over(lab):
    outside(lab, "git init -q; mkdir a b")
    older_home(lab, lab.work, "top")
    older_home(lab, lab.work / "a", "sub")
    for _ in range(2):
        assert [note(lab, **CLAUDE, cwd=lab.work / name) for name in ".ab"] == ["top", "sub", "top"]
    assert note(lab, args=["--home", homes(lab)[1]["name"]]) == "sub"


def test_older_home_is_whole_when_two_agents_start_at_once(lab):
    older_home(lab, lab.work, "old")
    runs = [lab.launch(["sh", "-c", "touch ~/note; cat ~/note"], **each)
            for each in (CLAUDE, CODEX)]
    assert sorted(lab.conclude(*run).out for run in runs) == ["", "old"]


# Listing and pruning

def test_homes_are_listed_by_project(lab):
    assert "no private homes" in lab.keymoat("homes").err
    note(lab, cwd=lab.folder("a\x1b[8m"))
    box = lab.start(**CLAUDE)
    assert [(home["project"], home["name"], home["in_use"]) for home in homes(lab)] == [
        (f"{lab.root}/a\x1b[8m", "default", False), (str(lab.work), "claude-code", True)]
    text = lab.keymoat("homes").out
    assert "\x1b" not in text and f"{lab.work}\n  claude-code " in text and "(in use)" in text
    box.stop()
    assert not homes(lab)[1]["in_use"]


def knows_births(folder):
    return os.popen(f"stat -c %W {folder}").read().strip() not in ("0", "?")


@pytest.fixture
def doomed(lab):
    """A project that has a home."""
    if not knows_births(lab.root):
        pytest.skip("this file system keeps no time of birth")
    note(lab, "a", cwd=lab.folder("doomed"))
    return lab.root / "doomed"


def test_prune_removes_the_homes_of_a_deleted_project_and_nothing_else(lab, doomed):
    victim = lab.write(lab.folder("victim") / "file", "text")
    inside(lab, f"""cd; ln -s {victim.parent} link; mkdir -p a/b; touch a/b/c; chmod 0 a/b a
                    mkdir -p $(printf 'd/%.0s' {{1..1500}}); chmod 0 ~""", cwd=doomed)
    note(lab, "b")
    store = lab.state / homes(lab)[0]["folder"] / "../.."
    others = [lab.write(store.resolve() / name, "x") for name in ("packs/a", "runs/a", "latest-a")]
    tokens = lab.write(store.resolve() / "tokens/a.json", "{}")
    doomed.rmdir()
    lab.folder("doomed")
    assert [home["status"] for home in homes(lab)] == ["missing", "present"]
    assert f"{doomed} (gone)\n  default        removed " in lab.keymoat("homes", "--prune").out
    assert [home["project"] for home in homes(lab)] == [str(lab.work)] and note(lab) == "b"
    assert all(path.exists() for path in [victim, *others]) and not tokens.exists()


@pytest.mark.parametrize("place", ["renamed", "home/far/away/.hidden/app"])
def test_prune_keeps_the_home_of_a_project_that_has_moved(lab, doomed, place):
    lab.write(lab.home / "far/away/.hidden/file", "")
    doomed.rename(lab.root / place)
    [home] = homes(lab, "--prune")
    assert (home["status"], home["project"]) == ("moved", str(lab.root / place))
    assert note(lab, cwd=lab.root / place) == "a"


def test_prune_keeps_a_home_that_is_in_use(lab, doomed):
    box = lab.start(cwd=doomed)
    doomed.rmdir()
    [home] = homes(lab, "--prune")
    assert (home["status"], home["removed"]) == ("gone", False)
    box.stop()
    assert homes(lab, "--prune")[0]["removed"]


def test_prune_keeps_a_home_while_a_worktree_is_left(lab, doomed):
    lab.write(lab.home / ".gitconfig", ADA)
    outside(lab, f"git init -q; git commit -qm x --allow-empty; git worktree add -q {lab.work}",
            cwd=doomed)
    assert note(lab) == "a"
    shutil.rmtree(doomed)
    assert not homes(lab, "--prune")[0]["removed"] and note(lab) == "a"


def test_prune_keeps_the_homes_of_a_disk_that_is_away(lab):
    disk = lab.folder("disk")
    with lab.machine.tmpfs(disk):
        note(lab, cwd=lab.write(disk / "app/file", "").parent)
    assert [(home["status"], home["removed"]) for home in homes(lab, "--prune")] == [
        ("missing", False)]


def test_prune_keeps_the_home_of_a_project_that_is_out_of_reach(lab, doomed):
    app = lab.write(doomed / "app/file", "").parent
    note(lab, cwd=app)
    doomed.chmod(0)
    assert not any(home["removed"] for home in homes(lab, "--prune"))
    doomed.chmod(0o755)
    with lab.machine.tmpfs(doomed):
        assert not any(home["removed"] for home in homes(lab, "--prune"))


# Seeds

SEED = "home: [{path: a/b, lines: seeded}]"


def test_run_keeps_its_git_settings_when_another_starts(lab):
    env = {"GH_TOKEN": lab.secret, "GITLAB_TOKEN": lab.secret}
    boxes = [lab.start(policy=f"include: {name}", env=env) for name in ("github-write", "gitlab")]
    assert "insteadof" not in inside(lab, "git config --list")
    first, second = (box.sh("git config --list").out for box in boxes)
    assert "github.com" in first and "gitlab.com" not in first
    assert "gitlab.com" in second and "github.com" not in second


def test_change_to_a_seed_stays_in_its_run(lab):
    box = lab.start(policy=SEED)
    assert inside(lab, "echo more >> ~/a/b; cat ~/a/b", policy=SEED) == "seeded\nmore\n"
    assert box.sh("cat ~/a/b").out == "seeded\n"


def test_own_file_is_kept_and_serves_runs_with_no_such_seed(lab):
    inside(lab, "mkdir ~/a; echo own > ~/a/b")
    assert inside(lab, "cat ~/a/b ~/a/b.own", policy=SEED) == "seeded\nown\n"
    inside(lab, "echo more >> ~/a/b")
    assert inside(lab, "cat ~/a/b; rm ~/a/b; echo new > ~/a/b") == "own\nmore\n"
    assert inside(lab, "cd ~/a; cat b b.own b.own.1", policy=SEED) == "seeded\nnew\nown\nmore\n"


def test_seed_that_is_once_lasts_where_a_link_has_been(lab):
    inside(lab, "true", policy=SEED)
    once = "home: [{path: a/b, lines: first, once: true}]"
    assert inside(lab, "cat ~/a/b; echo changed > ~/a/b", policy=once) == "first\n"
    assert inside(lab, "cat ~/a/b", policy=once) == "changed\n"


def test_seeded_gitconfig_has_the_users_settings_too(lab):
    lab.write(lab.home / ".gitconfig", ADA)
    policy = "home: [{path: .gitconfig, lines: ['[user]', name = Robot]}]"
    script = "git config user.name; git config user.email"
    assert inside(lab, script, policy=policy) == "Robot\nada@example.test\n"
    assert inside(lab, script) == "Ada\nada@example.test\n"


# npm, pnpm and Yarn

@pytest.mark.parametrize("options", [{}, NPM, CLAUDE], ids=["none", "npm", "agent"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_npms_safety_settings_hold_without_its_token(lab, options, encoding):
    lab.write(lab.home / ".npmrc", "ignore-scripts=true ; decoy\r\n//a.test/:_authToken=decoy\r\n"
              "_auth=decoy\r\nmin-release-age = 7".encode(encoding))
    text = inside(lab, "cat ~/.npmrc", **options)
    assert text.endswith("ignore-scripts=true \nmin-release-age = 7\n") and "decoy" not in text
    (lab.home / ".npmrc").unlink()
    assert "ignore-scripts" not in inside(lab, "cat ~/.npmrc || true", **options)


def test_npms_settings_are_found_where_npm_finds_them(lab):
    node = lab.write(lab.home / ".nvm/versions/node/v22/bin/node", "", 0o755)
    lab.write(node.parents[1] / "etc/npmrc", "save-exact=true\n_auth=decoy\n")
    env = {"PATH": f"{node.parent}:/usr/bin:/bin", "NPM_CONFIG_IGNORE_SCRIPTS": "true",
           "npm_config_userconfig": str(lab.write(lab.home / "npmrc", "before=2020-01-01\n"))}
    expected = "save-exact=true\nbefore=2020-01-01\nignore-scripts=true\n"
    assert inside(lab, "cat $npm_config_userconfig", env=env) == expected
    assert inside(lab, "cat ~/.npmrc", env=env, args=["--env-strict"]) == expected


def test_private_npmrc_stays_in_effect_below_the_users(lab):
    inside(lab, "printf 'fund=false\nignore-scripts=false' > ~/.npmrc")
    lab.write(lab.home / ".npmrc", "ignore-scripts=true\n")
    assert inside(lab, "cat ~/.npmrc") == "fund=false\nignore-scripts=true\n"


@pytest.mark.parametrize("name, kept, dropped", [
    (".config/pnpm/rc", "minimum-release-age=1440\nonly-built-dependencies[]=a\n", "_auth=x\n"),
    (".config/pnpm/config.yaml", "allowBuilds:\n  a: true\ntrustPolicyExclude:\n- b\n",
     "c:\n- x\n"),
    (".yarnrc", 'ignore-scripts true\n"--install.ignore-scripts" true\n', '"//a/:_auth" x\n'),
    (".yarnrc.yml", "enableScripts: false\n", "npmScopes:\n  a:\n    enableScripts: x\n")])
def test_pnpms_and_yarns_hold_too(lab, name, kept, dropped):
    lab.write(lab.home / name, dropped + kept + dropped)
    assert inside(lab, f"cat ~/{name}") == kept


def test_any_mixture_of_settings_loses_its_secrets_and_nothing_else(lab):
    rng = random.Random(14)
    safe = ["ignore-scripts=true", "  save-exact = true", '"before"=2020', "allow-git[]=a"]
    secret = ["_auth=decoy", "//a.test/:_authToken=decoy", "; ignore-scripts=decoy", "# decoy",
              "ignore-scripts-token=decoy", "//a.test/before=decoy", "\tkey=decoy", ""]
    for _ in range(15):
        lines = [safe[0], *rng.choices(safe + secret, k=12)]
        lab.write(lab.home / ".npmrc", rng.choice(["\n", "\r\n"]).join(lines))
        assert inside(lab, "cat ~/.npmrc").splitlines() == [
            line.strip() for line in lines if line in safe]


def test_workload_cannot_choose_which_npmrc_is_read(lab):
    (lab.home / ".npmrc").symlink_to(lab.work / "npmrc")
    (lab.work / "npmrc").symlink_to(lab.write(lab.home / "private", "before=decoy\n"))
    run = lab.run("cat ~/.npmrc")
    assert run.out == "" and ".npmrc does not apply inside" in run.err


# git

EMAIL = "git config user.email; git config --global user.email"


def test_identity_is_the_users_present_one(lab):
    older_home(lab, lab.work, "")
    for email in "ada@example.test", 'a "new"\\one':
        outside(lab, f"git config --global user.email '{email}'")
        assert inside(lab, EMAIL + "; git x") == f"{email}\n{email}\nmine\n"
    outside(lab, "git config --global --unset user.email")
    assert inside(lab, "git config user.email || true") == ""


def test_what_is_set_inside_lasts_until_the_user_changes_theirs(lab):
    lab.write(lab.home / ".gitconfig", ADA + "[core]\nautocrlf = input\n")
    inside(lab, "git config --global user.email in@a.test; git config --global core.autocrlf false")
    assert inside(lab, EMAIL + "; git config core.autocrlf") == "in@a.test\nin@a.test\nfalse\n"
    outside(lab, "git config --global user.email out@a.test")
    assert inside(lab, EMAIL) == "out@a.test\n" * 2
    assert inside(lab, "git init -q; git config user.email own@a.test; git config user.email") == (
        "own@a.test\n")


def test_any_private_gitconfig_keeps_its_meaning_but_for_the_identity(lab):
    rng = random.Random(14)
    lines = ["[user]", "[User] email = x", '[user "a"]', "[core]", "email = y", "\tEMAIL=z # c \\",
             'email = "a;\\\n b"', "other = a \\\n email = b", "emails = 1", "; email = c", ""]
    note(lab)
    private = lab.state / homes(lab)[0]["folder"] / ".gitconfig"

    def settings():
        listed = outside(lab, f"git config --file {private} --list --null").split("\0")[:-1]
        return [each for each in listed if not each.startswith("include.")]

    lab.write(lab.home / ".gitconfig", "[user]\nemail = new\n")
    for _ in range(25):
        text = "\n".join(["[user]", *rng.choices(lines, k=8)]) + rng.choice(["", "\n"])
        lab.write(private, text.replace("\n", rng.choice(["\n", "\r\n"])))
        others = [each for each in settings() if not each.startswith("user.email\n")]
        note(lab)
        assert settings() == [*others, "user.email\nnew"], text


def test_both_files_and_their_includes_are_read_and_no_credential(lab):
    outside(lab, "git init -q")
    lab.write(lab.home / ".config/git/config", "[core]\nsafecrlf\n[http]\nextraHeader = decoy\n")
    lab.write(lab.home / ".gitconfig", f'{ADA}[includeIf "gitdir:{lab.work}/"]\npath = work\n')
    lab.write(lab.home / "work",
              '[user]\nemail = work@a.test\n[url "https://x:decoy@a/"]\ninsteadOf = a')
    out = inside(lab, "git config --bool core.safecrlf; git config user.email; git config --list")
    assert out.startswith("true\nwork@a.test\n") and "decoy" not in out


def test_damaged_repository_does_not_cost_the_users_settings(lab):
    lab.write(lab.home / ".gitconfig", ADA)
    outside(lab, "git init -q; echo '[broken' >> .git/config")
    assert inside(lab, "git -C / config user.name") == "Ada\n"


def test_git_fails_inside_when_it_fails_outside(lab):
    lab.write(lab.home / ".gitconfig", "[broken\n")
    run = lab.run("echo started; git init")
    assert (run.status, run.out) == (128, "started\n") and "cannot read your config" in run.err


@pytest.fixture
def filtered(lab):
    """Have a filter for *.bin, by the user's own attributes, and try to add such a file."""
    def add(settings):
        lab.write(lab.home / ".gitconfig", f'{ADA}[filter "a.b"]\n{settings}\n')
        return lab.run("git init -q; echo raw > a.bin; git add a.bin; git show :a.bin")

    lab.write(lab.home / ".config/git/attributes", "*.bin filter=a.b\n")
    return add


@pytest.mark.parametrize("more", ["", "smudge = cat\nrequired"])
def test_filter_runs(lab, filtered, more):
    assert filtered(f"clean = tr a-z A-Z\n{more}").out == "RAW\n"
    assert inside(lab, "rm a.bin; git checkout -q a.bin; cat a.bin") == "RAW\n"


@pytest.mark.parametrize("settings", ["clean = ~/tool\nrequired = true", "clean = ~/tool",
                                      "process = ~/tool", "clean = openssl enc -k decoy"])
def test_filter_that_cannot_run_never_lets_raw_content_in(lab, filtered, settings):
    lab.write(lab.home / "tool", "#!/bin/sh\ntr a-z A-Z\n", 0o755)
    run = filtered(settings)
    assert run.status != 0 and ("tool" in run.err or "may hold a secret" in run.err)
    assert outside(lab, "git ls-files") == "" and "decoy" not in inside(lab, "git config --list")


@pytest.mark.parametrize("planted", ["[core]\nattributesFile = ~/private\n",
                                     "[include]\npath = ~/private\n"])
def test_workloads_include_chooses_nothing_that_is_copied_in(lab, planted):
    lab.write(lab.home / "private", "[user]\nname = decoy\n")
    lab.write(lab.home / ".gitconfig",
              f"[include]\npath = {lab.work}/shared\n[core]\nautocrlf = input\n")
    lab.write("shared", "[user]\nemail = shared@a.test\n" + planted)
    script = "cat ~/.gitconfig /run/keymoat/git*"
    run = lab.run(script)
    assert "decoy" not in run.out and "private does not apply inside" in run.err
    assert "shared@a.test" in run.out and "autocrlf" in run.out
    assert "decoy" in inside(lab, script, cwd=lab.folder("other"))


def test_branch_chooses_nothing_that_is_copied_in(lab):
    outside(lab, "git init -qb topic")
    lab.write(lab.home / "private", "[user]\nname = decoy\n")
    lab.write(lab.home / ".gitconfig", ADA + '[includeIf "onbranch:topic"]\npath = private\n')
    assert inside(lab, "git config user.name") == "Ada\n"
