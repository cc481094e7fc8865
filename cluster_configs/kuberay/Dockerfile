# Build from the root directory of the project:
#   python -m build --wheel && docker build -f cluster_configs/kuberay/Dockerfile -t IMAGE dist
# KubeRay starts Ray with bash and probes it with wget; this image has both.
FROM python:3.14

COPY distfish-*.whl /tmp/wheel/
RUN pip install --no-cache-dir "ray[default]==2.61.0" "$(echo /tmp/wheel/distfish-*.whl)[all]"

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
ENV RAY_USAGE_STATS_ENABLED=0
