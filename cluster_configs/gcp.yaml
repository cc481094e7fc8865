# An on-demand head and up to 20 spot workers on GCP.
# See docs/how-to/clusters.md, and fill in each CHANGE_ME.
cluster_name: distfish
auth_mode: token
max_workers: 20
upscaling_speed: 4.0
idle_timeout_minutes: 3

provider:
  type: gcp
  project_id: CHANGE_ME_PROJECT
  region: us-central1
  availability_zone: us-central1-a

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # The head runs only the driver: no actors or tasks.
    node_config:
      machineType: n2-standard-4
      # A project's default network allows SSH from any address.
      networkInterfaces: &network
        - subnetwork: projects/CHANGE_ME_PROJECT/regions/us-central1/subnetworks/distfish
          accessConfigs: [{ name: External NAT, type: ONE_TO_ONE_NAT }]
      disks: &disks
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 100
            sourceImage: projects/ubuntu-os-cloud/global/images/family/ubuntu-2604-lts-amd64
  worker:
    min_workers: 0
    max_workers: 20
    resources: { CPU: 16 }
    node_config:
      machineType: n2-standard-16
      networkInterfaces: *network
      disks: *disks
      scheduling:
        - preemptible: true

# Paths are relative to the working directory of `ray up`. `python -m build --wheel` writes dist/.
file_mounts:
  ~/wheel: ./dist

setup_commands:
  - cloud-init status --wait || true
  - sudo apt-get update && sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv
  - python3 -m venv ~/venv
  - grep -q venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc
  - ~/venv/bin/pip install "ray[default]==2.61.0" "$(echo ~/wheel/distfish-*.whl)[all]"
  # A rebuilt wheel keeps its version number, so pip would skip it as already installed.
  - ~/venv/bin/pip install --force-reinstall --no-deps ~/wheel/distfish-*.whl

head_setup_commands:
  - ~/venv/bin/pip install google-api-python-client cryptography

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536;
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536;
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
