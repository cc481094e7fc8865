"""Ray is not started or joined where that would be unsafe."""

import os
import subprocess
import sys

import pytest
import ray

import distfish
from tests.support import CAPTURE_STDERR, wait_for_exit


@pytest.mark.ray
@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("ray._private.node.Node", object, "Upgrade distfish"),
        ("ray._raylet.get_authentication_mode", lambda: None, "token authentication"),
        ("ray.util.get_node_ip_address", lambda: "192.0.2.1", "listen on the network"),
    ],
)
def test_a_private_ray_that_would_be_unsafe_is_refused(truth, monkeypatch, name, value, remedy):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    monkeypatch.setattr(name, value)
    with pytest.raises(distfish.ResourceError, match=f"{remedy}.*engine=.threads"):
        distfish.sweep(truth.tissues, bait=truth.bait)


@pytest.mark.ray
def test_the_working_directory_is_not_uploaded_under_uv(tissue_files):
    script = (
        "import sys, ray, distfish\n"
        "distfish.sweep(sys.argv[1], bait=sys.argv[2], address='127.0.0.1:1')"
    )
    environment = os.environ | {"UV_RUN_RECURSION_DEPTH": "1"}
    driver = subprocess.Popen(
        [sys.executable, "-c", script, *tissue_files], env=environment, **CAPTURE_STDERR
    )
    assert "Set RAY_ENABLE_UV_RUN_RUNTIME_ENV=0" in wait_for_exit(driver, 60)[1]
