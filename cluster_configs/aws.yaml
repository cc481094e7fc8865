# An on-demand head and up to 20 spot workers on AWS.
# See docs/how-to/clusters.md, and fill in each CHANGE_ME.
cluster_name: distfish
auth_mode: token
max_workers: 20
upscaling_speed: 4.0
idle_timeout_minutes: 3

provider:
  type: aws
  region: us-east-1
  availability_zone: us-east-1a,us-east-1b,us-east-1c
  cache_stopped_nodes: false # Stopped nodes would still be charged for their disks.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # The head runs only the driver: no actors or tasks.
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image CHANGE_ME_AMI # Ubuntu 26.04, which has Python 3.14, in this region.
      # Without SecurityGroupIds, Ray creates a group that allows SSH from any address.
      SecurityGroupIds: &groups [CHANGE_ME_SECURITY_GROUP]
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 100, VolumeType: gp3, Encrypted: true }
  worker:
    min_workers: 0
    max_workers: 20
    resources: { CPU: 16 }
    node_config:
      InstanceType: m6i.4xlarge
      ImageId: *image
      SecurityGroupIds: *groups
      InstanceMarketOptions: { MarketType: spot }
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 50, VolumeType: gp3, Encrypted: true }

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
  - ~/venv/bin/pip install boto3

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
