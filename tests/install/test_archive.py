"""The `make dist` archive, in the hands of someone who has sudo and nothing else."""
import re

import pytest


@pytest.fixture(scope="module")
def tree(make_tree, archive):
    tree = make_tree()
    tree.unpack(archive)
    tree.demo = tree.sh("source/bootstrap demo")
    return tree


def test_demo_installs_all_it_needs(tree):
    assert "==> Installing gcc" in tree.demo
    assert "=> The log verifies, and a forgery does not." in tree.demo


def test_installed_copy_does_its_job_without_the_source(tree):
    installed = tree.copy()
    installed.sh("sudo make -C source/build install")
    installed.assert_keymoat_works("/usr/local")


def test_uninstall_leaves_no_file(tree):
    listing = "find /usr/local -type f"
    assert "/usr/local/bin/keymoat" in tree.sh(f"sudo make -C source/build install; {listing}")
    tree.sh("sudo make -C source/build uninstall")
    assert tree.sh(listing) == ""


def test_whole_suite_installs_all_it_needs(tree):
    said = tree.sh("source/bootstrap check")
    assert re.search(r"^# PASS: +[1-9]", said, re.M) and re.search(r"^\d+ passed", said, re.M)
    # A test that lacks a package must not get by with a skip. These need more than a package.
    for reason in re.findall(r"^SKIPPED .*", said, re.M):
        assert re.search("root|two users|cgroups|busctl|ulimit|kernel|x86-64|Landlock|AppArmor 4|"
                         "/dev/net/tun", reason)
