"""The engine, the images and the cluster, from what `./bootstrap check-deploy` has prepared."""
import os
from pathlib import Path

import pytest

from cluster import Cluster
from engine import AGENT, IMAGE, SOURCE, Engine, Podman


@pytest.fixture(scope="session")
def store():
    """Holds base/base.tar, and the programs from conda-forge in conda/bin."""
    keymoat = Path(os.environ.get("KEYMOAT", SOURCE / "build/keymoat"))
    folder = keymoat.resolve().with_name("deploy")
    if os.getuid() != 0 or not (folder / "base/base.tar").exists():
        pytest.fail("these tests need root, and ./bootstrap check-deploy", pytrace=False)
    return folder


@pytest.fixture(scope="session")
def engine(machine, store):
    """Has the image from the shipped Dockerfile, and one for an agent: see engine.py."""
    with Engine(machine, store) as made:
        made.build()
        yield made
        made.clear()


@pytest.fixture(scope="module", params=["root", "rootless"])
def podman(machine, engine, request):
    with Podman(machine, map(engine.save, [IMAGE, AGENT]), request.param == "rootless") as made:
        yield made
        made.clear()


@pytest.fixture(scope="session")
def cluster(machine, store, engine):
    engine.docker("build", "--tag", "pause", "-", input=f"""
        FROM {AGENT}
        ENTRYPOINT ["sleep", "infinity"]""")
    archive = engine.root / "node.tar"
    engine.docker("save", "--output", archive, "pause", AGENT, IMAGE)
    with Cluster(machine, store / "conda/bin", [archive]) as made:
        made.start_control_plane()
        made.start_services()
        made.start_node()
        yield made
        # And so their cgroups.
        made.kubectl("delete", "deployments", "--all", "--all-namespaces", "--cascade=foreground")
        made.kubectl("delete", "pods", "--all", "--all-namespaces")
