"""The cluster configurations are checked offline: nothing here calls a cloud or starts Ray."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import botocore.session
import jsonschema
import pytest
import yaml
from botocore.validate import validate_parameters
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
CONFIG_DIRECTORY = ROOT / "cluster_configs"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def load_config(name):
    return yaml.safe_load((CONFIG_DIRECTORY / f"{name}.yaml").read_text())


@pytest.fixture(params=["aws", "gcp"])
def launcher(request):
    return load_config(request.param)


@pytest.fixture(params=["cluster", "job"])
def manifest(request):
    return load_config(f"kuberay/{request.param}")


def make_strict_schema(schema):
    """Return a copy of `schema` that rejects unknown fields, which Kubernetes silently drops."""
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if "properties" in schema else {}
    return strict | {key: make_strict_schema(value) for key, value in schema.items()}


def test_launcher_conforms_to_the_ray_schema(launcher):
    ray_directory = Path(importlib.util.find_spec("ray").origin).parent
    schema = json.loads((ray_directory / "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(launcher, schema)


@pytest.mark.parametrize("node", ["head", "worker"])
def test_aws_nodes_conform_to_the_ec2_api_and_set_a_security_group(node):
    config = load_config("aws")["available_node_types"][node]["node_config"]
    api = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances")
    validate_parameters(config | {"MinCount": 1, "MaxCount": 1}, api.input_shape)
    assert config["SecurityGroupIds"]


def test_launcher_scales_spot_workers_from_zero(launcher):
    head, worker = (launcher["available_node_types"][name] for name in ("head", "worker"))
    spot_pattern = re.compile("'MarketType': 'spot'|'preemptible': True")
    assert spot_pattern.search(str(worker))
    assert not spot_pattern.search(str(head))
    assert head["resources"]["CPU"] == worker["min_workers"] == 0 < worker["max_workers"]


def test_launcher_restricts_access_and_disables_usage_stats(launcher):
    head, worker = (launcher[f"{kind}_start_ray_commands"][-1] for kind in ("head", "worker"))
    assert launcher["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in head.split()
    assert "--disable-usage-stats" in set(head.split()) & set(worker.split())


def test_launcher_commands_are_valid_shell(launcher):
    commands = [line for key in launcher if key.endswith("_commands") for line in launcher[key]]
    assert subprocess.run(["bash", "-n"], input="\n".join(commands), text=True).returncode == 0


def test_configs_pin_one_supported_ray_version_and_use_declared_extras():
    texts = [path.read_text() for path in CONFIG_DIRECTORY.rglob("*") if path.is_file()]
    pins = [
        re.findall(r'(?:ray\[default\]==|ray:|rayVersion: ")(\d[\d.]+)', text) for text in texts
    ]
    assert all(pins)
    (version,) = {pin for file_pins in pins for pin in file_pins}
    requirements = map(Requirement, PROJECT["dependencies"])
    (ray,) = (requirement for requirement in requirements if requirement.name == "ray")
    assert version in ray.specifier
    extras = re.findall(r"\.whl\)\[(\w+)\]", "".join(texts))
    assert len(extras) == 3
    assert set(extras) <= set(PROJECT["optional-dependencies"])


def test_manifest_conforms_to_the_kuberay_schema(manifest):
    if "KUBERAY_CRDS" not in os.environ:
        pytest.skip("set KUBERAY_CRDS to KubeRay's ray-operator/config/crd/bases directory")
    path = Path(os.environ["KUBERAY_CRDS"]) / f"ray.io_{manifest['kind'].lower()}s.yaml"
    crd = yaml.load(path.read_text(), yaml.CSafeLoader)["spec"]
    crd_versions = {f"{crd['group']}/{version['name']}": version for version in crd["versions"]}
    schema = make_strict_schema(crd_versions[manifest["apiVersion"]]["schema"]["openAPIV3Schema"])
    validator = jsonschema.Draft4Validator(schema)
    validator.validate(manifest)
    assert not validator.is_valid(manifest | {"spec": manifest["spec"] | {"misspelt": 1}})


def test_manifest_restricts_access_disables_usage_stats_and_autoscales(manifest):
    spec = manifest["spec"].get("rayClusterSpec", manifest["spec"])
    head = spec["headGroupSpec"]
    (workers,) = spec["workerGroupSpecs"]
    assert spec["authOptions"] == {"mode": "token"}
    assert head["serviceType"] == "ClusterIP"
    assert head["rayStartParams"]["num-cpus"] == "0"
    assert head["rayStartParams"]["disable-usage-stats"] == "true"
    assert spec["enableInTreeAutoscaling"]
    assert workers["minReplicas"] == 0 < workers["maxReplicas"]


def test_job_spec_equals_the_cluster_spec_plus_the_sweep_file_mount():
    job = load_config("kuberay/job")["spec"]
    pod = job["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    (volume,) = pod.pop("volumes")
    (mount,) = pod["containers"][0].pop("volumeMounts")
    assert volume["name"] == mount["name"]
    assert f"--config {mount['mountPath']}/" in job["entrypoint"]
    assert job["rayClusterSpec"] == load_config("kuberay/cluster")["spec"]


@pytest.mark.parametrize("node_count", [1, 3])
def test_slurm_script_starts_ray_with_a_token_runs_the_sweep_and_cleans_up(tmp_path, node_count):
    # The stubs of `ray` and `distfish` write their credentials and arguments to a file in $CALLS.
    record_call = 'printf "%s\\n" "$RAY_AUTH_MODE" "$RAY_AUTH_TOKEN" "$@" > "$CALLS/%s"'
    stubs = {
        "hostname": "echo first",
        "srun": 'while [[ $1 == --* ]]; do shift; done; SLURM_CPUS_ON_NODE=6 "$@"',
        "ray": record_call.replace('/%s"', '/ray$2"')
        + "; [[ $2 != --head ]] || kill -TERM $$"  # The head must survive SIGTERM.
        + '; [[ $2 != --head ]] || stat -c "%a %n" "$RAY_TMPDIR" > "$CALLS/stat"',
        "distfish": record_call.replace('/%s"', '/sweep"') + "; exit 3",
    }
    for name, body in stubs.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    environment = {
        "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.defpath}",
        "CALLS": str(tmp_path),
        "SLURM_JOB_NUM_NODES": str(node_count),
        "SLURM_CPUS_ON_NODE": "8",
        "SLURMD_NODENAME": "first",
    }
    script = ["bash", CONFIG_DIRECTORY / "slurm.sbatch", "my tissues", "--out", "run"]
    # Capturing the output also waits for the workers in the background.
    assert subprocess.run(script, env=environment, capture_output=True).returncode == 3

    permissions, ray_directory = (tmp_path / "stat").read_text().split()
    assert permissions == "700"
    assert not Path(ray_directory).exists()

    mode, token, *sweep_arguments = (tmp_path / "sweep").read_text().splitlines()
    assert sweep_arguments == ["sweep", "my tissues", "--out", "run", "--address", "first:6379"]
    assert (mode, len(token)) == ("token", 64)
    ray_calls = {path.name: set(path.read_text().splitlines()) for path in tmp_path.glob("ray--*")}
    common_lines = {mode, token, "--disable-usage-stats"}
    head_call = ray_calls.pop("ray--head")
    assert head_call >= common_lines | {"--num-cpus=8", "--include-dashboard=false"}
    assert len(ray_calls) == (1 if node_count > 1 else 0)
    for worker_call in ray_calls.values():
        assert worker_call >= common_lines | {"--num-cpus=6", "--address=first:6379"}
