"""The image that the shipped Dockerfile makes."""
import json
import re
import tarfile

from engine import BASE, IMAGE, SOURCE
from lab.process import eventually

PAGES = ["docker", "kubernetes", "gateway", "cloud-sandboxes"]
PACKAGE_PRESETS = ["npm", "pip", "conda", "conda=conda-forge", "maven", "gradle", "cargo", "go",
                   "apt"]


def test_image_runs_this_version_as_an_ordinary_user(lab, engine):
    assert engine.docker("run", "--rm", IMAGE, "--version") == lab.keymoat("--version").out
    [facts] = json.loads(engine.docker("inspect", IMAGE))
    assert facts["Config"]["User"] == "65532:65532"


def test_image_is_small_and_has_no_other_program(lab, engine):
    archive = lab.root / "files.tar"
    engine.docker("export", "--output", archive, engine.docker("create", IMAGE).strip())
    with tarfile.open(archive) as files:
        names = files.getnames()
    assert {name for name in names if "bin/" in name} == {"usr/bin/keymoat"}
    assert "var/lib/dpkg/status.d/libc6" in names
    assert archive.stat().st_size < 25 << 20


def test_every_package_preset_starts_there_and_a_tenant_gets_the_public_registries(lab, engine):
    tenants = lab.folder("tenants")
    lab.write(tenants / "all.yaml", json.dumps({"include": PACKAGE_PRESETS}))
    mounted = ["--volume", f"{tenants}:/tenants:ro", IMAGE]
    for policy in ["-p", "/tenants/all.yaml"], ["--policy-dir", "/tenants", "--tokens"]:
        server = engine.docker("run", "--detach", *mounted, "serve", *policy, "--listen",
                               "127.0.0.1:3128", "--admin", "/tmp/admin.sock").strip()
        eventually(lambda: engine.attempt("docker", "exec", server, "keymoat", "probe",
                                          "/tmp/admin.sock").returncode == 0)
        assert "to name one" in engine.attempt("docker", "logs", server).stderr  # conda-forge
    engine.docker("cp", f"{server}:/usr/share/keymoat/registries", lab.root)
    [url] = re.findall("^npm (.*)", (lab.root / "registries").read_text(), re.M)
    engine.docker("run", "--rm", *mounted, "explain", "--policy-dir", "/tenants", f"{url}left-pad")
    engine.clear()


def test_build_records_the_bases_archives_but_no_password(engine):
    printed = engine.docker("run", "--rm", "-i", BASE, "sh", "-ec", """
        apt-get update >&2
        printf 'deb %s stable main\\n' http://a.test/debian https://ada:hunter2@b.test/debian \\
            >/etc/apt/sources.list.d/more.list
        sh""", input=(SOURCE / "deploy/registries.sh").read_text())
    assert "apt http://a.test/debian/\n" in printed and "hunter2" not in printed


def test_presets_that_the_pages_on_containers_include_load_there(lab, engine):
    pages = [path for name in PAGES for path in SOURCE.glob(f"docs/{name}.md")]
    lists = {found for page in pages
             for found in re.findall(r"include: \[[^]{]*\]", page.read_text())}
    assert "include: [anthropic, npm]" in lists
    for text in lists:
        policy = lab.write("policy.yaml", text)
        engine.docker("run", "--rm", "--volume", f"{policy}:/policy.yaml:ro", IMAGE, "check", "-p",
                      "/policy.yaml")
