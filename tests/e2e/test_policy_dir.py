"""`serve --policy-dir`: tenants come and go with their files, each with a folder of secrets."""
import json
import os
import shutil

from lab import bounds
from lab.process import eventually
from lab.tenants import API, Tenants, policy

UNAUTHORIZED = (407, "unauthorized")


def test_tenants_come_change_and_go_from_an_empty_folder(lab):
    tenants = Tenants(lab)
    gateway = tenants.serve()
    assert "with no policy yet" in tenants.said()
    assert tenants.get("a").denied == UNAUTHORIZED

    for name in "ab":
        tenants.add(name, policy(), KEY=f"made-up-key-of-{name}")
    assert [tenants.key_sent(name) for name in "ab"] == ["made-up-key-of-a", "made-up-key-of-b"]

    tenants.add("a", policy(allow=["GET /open"]))
    eventually(lambda: tenants.get("a").status == 403)
    tenants.add("a", "services: [")
    eventually(lambda: "the policy in force is kept for a:" in tenants.said())
    assert tenants.get("a", "/open").status == 200

    (tenants.policies / "a.yaml").unlink()
    eventually(lambda: tenants.get("a", "/open").status == 407)
    removal, = eventually(lambda: [each for each in gateway.records("reload") if "removed" in each])
    assert (removal["policy"], removal["removed"]) == ("a", True)
    assert tenants.get("b").status == 200

    # The newcomer takes the place that is free, and nothing else of the one that left.
    tenants.add("c", policy(), KEY="made-up-key-of-c")
    assert tenants.key_sent("c") == "made-up-key-of-c"
    assert tenants.get("a", "/open").denied == UNAUTHORIZED
    assert [each["policy"] for each in gateway.records("reload")].count("b") == 1
    gateway.stop()


def test_removal_cuts_that_tenants_streams_and_no_other(lab):
    tenants = Tenants(lab)
    for name in "ab":
        tenants.add(name, policy(), KEY="made-up-key")
    gateway = tenants.serve()
    uploads = {name: tenants.begin_upload(name) for name in "ab"}
    (tenants.policies / "a.yaml").unlink()
    assert uploads["a"].response().denied == UNAUTHORIZED
    uploads["b"].send(b"x")
    assert uploads["b"].response().status == 200
    gateway.stop()


def test_odd_files_disturb_nobody(lab):
    tenants = Tenants(lab)
    folder = tenants.policies
    tenants.add("good", "\ufeffname: good\r\n" + policy(), KEY="made-up-key-of-good")
    tenants.add("own", "name: own\n" + policy(), KEY="made-up-key-of-rival")
    tenants.add("liar", "name: good\n" + policy())
    tenants.add("empty", "")
    tenants.add("huge", policy() + "#" * bounds.TENANT_BYTES_MAX)
    for stray in ".#good.yaml", "good.yaml~", ".good.yaml.swp", "#good.yaml#", "4913", "x.yml", \
                 "good copy.yaml":
        lab.write(folder / stray, "services: [")
    os.mkfifo(folder / "pipe.yaml")
    (folder / "folder.yaml").mkdir()
    (folder / "thief.yaml").symlink_to(tenants.secrets / "good/KEY")
    (folder / "twin.yaml").symlink_to("good.yaml")
    own = lab.write("own.key", "made-up-key-of-own")
    gateway = tenants.serve("name: own\n" + policy(**{"from": {"file": str(own)}}))
    os.mkfifo(folder / "late.yaml")

    problems = {"own": "are both named 'own'", "liar": "this file is the tenant 'liar'",
                "empty": "is empty", "huge": "larger than the limit", "pipe": "not a regular file",
                "folder": "not a regular file", "late": "not a regular file",
                "thief": "a link to something of another name", "twin": "of another name"}
    eventually(lambda: len(gateway.records("reload")) >= len(problems))
    errors = {each["policy"]: each["error"] for each in gateway.records("reload")}
    assert errors.keys() == problems.keys()
    for name, problem in problems.items():
        assert problem in errors[name]
    assert tenants.key_sent("good") == "made-up-key-of-good"
    assert tenants.key_sent("own") == "made-up-key-of-own"
    said = gateway.stop().err
    assert said.count("is passed over") == 2 and "x.yml is passed" in said
    assert "made-up-key" not in said


def swap_volume(lab, folder, generation, files):
    """As the kubelet updates a ConfigMap, a Secret or a projected volume."""
    data = folder / f"..{generation}"
    for path, text in files.items():
        lab.write(data / path, text)
    (folder / "..data_tmp").symlink_to(data.name)
    (folder / "..data_tmp").rename(folder / "..data")
    tops = {path.split("/")[0] for path in files}
    for top in tops - set(os.listdir(folder)):
        (folder / top).symlink_to(f"..data/{top}")
    for entry in set(os.listdir(folder)) - tops - {"..data", data.name}:
        shutil.rmtree(folder / entry) if entry.startswith("..") else (folder / entry).unlink()


def test_kubernetes_volumes_and_a_folder_that_vanishes(lab):
    tenants = Tenants(lab)
    swap_volume(lab, tenants.policies, 1, {"a.yaml": policy(), "b.yaml": policy()})
    swap_volume(lab, tenants.secrets, 1, {"a/KEY": "made-up-a1", "b/KEY": "made-up-b1"})
    gateway = tenants.serve()
    assert [tenants.key_sent(name) for name in "ab"] == ["made-up-a1", "made-up-b1"]

    swap_volume(lab, tenants.secrets, 2, {"a/KEY": "made-up-a2"})
    swap_volume(lab, lab.folder(tenants.secrets / "c"), 1, {"KEY": "made-up-c1"})
    swap_volume(lab, tenants.policies, 2, {"a.yaml": policy(), "c.yaml": policy()})
    assert tenants.key_sent("c") == "made-up-c1"
    eventually(lambda: tenants.key_sent("a") == "made-up-a2")
    eventually(lambda: tenants.get("b").status == 407)

    away = tenants.policies.rename(tenants.policies.with_name("away"))
    eventually(lambda: "cannot read the folder" in tenants.said())
    assert tenants.get("a").status == tenants.get("c").status == 200
    swap_volume(lab, away, 3, {"a.yaml": policy(), "c.yaml": policy(), "d.yaml": "version: 1"})
    away.rename(tenants.policies)
    eventually(lambda: tenants.get("d").status == 403)
    assert [each["policy"] for each in gateway.records("reload") if "removed" in each] == ["b"]
    gateway.stop()


def test_operators_file_applies_to_all_and_must_load(lab):
    tenants = Tenants(lab)
    tenants.add("a", policy(), KEY="made-up-key")
    fence = {"services": {"fence": {"hosts": f"http://{API}", "allow": [], "deny": "/admin"}}}
    gateway = tenants.serve(json.dumps(fence))
    assert (tenants.get("a").status, tenants.get("a", "/admin").status) == (200, 403)
    lab.write(gateway.policies[0], json.dumps(fence).replace("admin", "root"))
    eventually(lambda: tenants.get("a", "/root").status == 403)
    gateway.stop()

    listen = "serve", "--listen", "127.0.0.1:3128"
    for arguments, problem in (
            (["--tokens", "--policy-dir", tenants.policies, "-p", lab.write("x.yaml", "a: b")],
             "unknown key 'a'"),
            (["--tokens", "--policy-dir", tenants.policies / "absent"], "cannot read the folder"),
            (["--policy-dir", tenants.policies], "needs --listen and --tokens"),
            (["--secrets-dir", tenants.secrets], "is for the tenants of --policy-dir")):
        result = lab.keymoat(*listen, *arguments)
        assert result.status == 2 and problem in result.err


def test_folder_has_a_limit(lab):
    tenants = Tenants(lab)
    for number in range(bounds.TENANTS_MAX):
        (tenants.policies / f"{number}.yaml").touch()
    tenants.add("0", "version: 1")
    assert tenants.check("--tenant", "0").status == 0
    tenants.add("more", "version: 1")
    assert f"more than the limit of {bounds.TENANTS_MAX} files" in tenants.check().err
