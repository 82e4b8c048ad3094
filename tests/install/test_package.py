"""The Debian package: built on one system, and installed on others that have no compiler."""
import os
import shutil

import pytest

SHIPPED = "/usr/share/keymoat/apparmor/keymoat"

# A package with only the file by which AppArmor 4 is known. It loads nothing into the kernel.
APPARMOR_4 = """
    mkdir -p four/DEBIAN four/etc/apparmor.d/abi
    touch four/etc/apparmor.d/abi/4.0
    printf '%s\\n' 'Package: four' 'Version: 4' 'Architecture: all' 'Maintainer: nobody' \\
        'Description: a stand-in' >four/DEBIAN/control
    dpkg-deb --build four
    dpkg --install four.deb
"""


@pytest.fixture(scope="module")
def workshop(make_tree, archive):
    tree = make_tree()
    tree.unpack(archive)
    tree.sh("sudo apt-get update; sudo apt-get build-dep -y --no-install-recommends "
            "./source/deploy")
    tree.said = tree.sh("source/bootstrap deb")
    return tree


@pytest.fixture
def tree(make_tree, workshop):
    tree = make_tree()
    [package] = workshop.home.glob("source/build/deb/keymoat_*.deb")
    shutil.copy(package, tree.root / "srv/keymoat.deb")
    tree.install("/srv/keymoat.deb")
    return tree


def test_it_declares_what_its_build_needs(workshop):
    assert "==> Building" in workshop.said and "==> Installing" not in workshop.said


def test_lintian_finds_no_fault(workshop):
    workshop.install("lintian")
    workshop.sh("lintian --fail-on error,warning source/build/deb/*.changes")


def test_installed_package_does_its_job(tree):
    assert tree.sh("keymoat --version") == tree.sh("dpkg-query -Wf 'keymoat ${Version}\\n' keymoat")
    tree.assert_keymoat_works("/usr")


def test_gateway_is_installed_and_not_enabled(tree):
    assert "/systemd/system/keymoat-gateway.service\n" in tree.sh("dpkg --listfiles keymoat")
    assert not list(tree.root.glob("etc/systemd/**/keymoat*"))


def test_profile_is_in_place_only_with_apparmor_4_and_never_replaces_another(tree):
    profile = tree.root / "etc/apparmor.d/keymoat"
    assert not os.path.lexists(profile)
    tree.sh(APPARMOR_4, "root")
    assert os.readlink(profile) == SHIPPED and "userns," in tree.sh(f"cat {SHIPPED}")
    tree.sh("dpkg --purge keymoat", "root")
    assert not os.path.lexists(profile)

    profile.write_text("the administrator's")
    tree.sh("dpkg --install /srv/keymoat.deb; dpkg --purge keymoat", "root")
    assert profile.read_text() == "the administrator's"
