"""The TypeScript control plane of deploy/examples, with the real jose."""
from lab import control_plane


def test_typescript_control_plane_mints_sessions(lab, tools):
    (lab.work / "node_modules").symlink_to(tools / "npm/node_modules")
    control_plane.try_example(lab, tools / "conda/bin/node", "control_plane.mts")
