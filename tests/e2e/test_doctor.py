"""keymoat doctor, on this host and on hosts that are made to lack something."""
import errno
import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.kernel import failing, without_nftables

PROFILE = Path(__file__).parents[2] / "deploy/apparmor/keymoat"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86-64's call numbers")


def after(script):
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{script}; exec "$@"', "-"]


@pytest.fixture
def doctor(lab):
    lab.enter_context(lab.machine.tmpfs(Path("/sys/fs/cgroup")))
    command = [lab.machine.keymoat, "doctor"]
    return lambda *args, wrapper=(): lab.spawn(*wrapper, *command, *args).wait()


def test_host_that_lacks_only_cgroups_is_ready(doctor):
    result = doctor()
    assert result.status == 0
    assert [line.split()[:2] for line in result.out.splitlines()] == [
        ["ok", "namespaces"], ["ok", "nftables"], ["ok", "landlock"], ["ok", "seccomp"],
        ["limited", "cgroups"]]
    assert re.search(r"ABI \d", result.out) and "systemd user session" in result.out
    assert doctor("-q").out == result.out.splitlines(keepends=True)[-1]


@pytest.mark.parametrize(("wrapper", "missing", "fix"), [
    (after("echo 0 > /proc/sys/user/max_user_namespaces"), ["namespaces", "nftables"],
     "sysctl user.max_user_namespaces="),
    (after("mount --bind /dev/null /proc/uptime"), ["namespaces"], "systempaths=unconfined"),
    (without_nftables(), ["nftables"], "modprobe -a nf_tables"),
    pytest.param(failing(444, errno.EOPNOTSUPP), ["landlock"], "lsm=", marks=on_x86),
    pytest.param(failing(250, errno.EDQUOT), ["seccomp"], "kernel.keys.maxkeys", marks=on_x86),
], ids=["userns", "proc", "nf_tables", "landlock", "keys"])
def test_what_is_missing_is_named_with_its_fix(doctor, wrapper, missing, fix):
    result = doctor("--json", wrapper=wrapper)
    report = json.loads(result.out)
    failed = [check for check in report["checks"] if check["required"] and not check["ok"]]
    assert (result.status, report["ok"]) == (1, False)
    assert [check["name"] for check in failed] == missing
    assert fix in failed[0]["detail"]


@on_x86
def test_refusal_after_unshare_has_succeeded_names_the_profile(lab, doctor):
    """Ubuntu's AppArmor lets the namespace be made, and then denies what needs a capability."""
    ubuntu = [*after("mount -t tmpfs x /proc/sys/kernel; "
                     "echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns"),
              *failing(165, errno.EACCES)]  # mount
    assert "deploy/apparmor/keymoat" in doctor(wrapper=ubuntu).out
    result = lab.run("touch started", wrapper=ubuntu, args=["--best-effort"])
    assert result.status == 125
    assert "deploy/apparmor/keymoat" in result.err
    assert not (lab.work / "started").exists()


def test_apparmor_profile_compiles(lab):
    parser = shutil.which("apparmor_parser")
    version = parser and subprocess.check_output([parser, "--version"], text=True)
    if not version or int(re.search(r"version (\d+)", version)[1]) < 4:
        pytest.skip("needs the parser of AppArmor 4")
    features = lab.write("abi/4.0", "namespaces {mask {userns_create\n}\n}\n")
    subprocess.run([parser, "--skip-kernel-load", "--skip-cache", "--base", lab.work,
                    "--kernel-features", features, PROFILE], check=True)
