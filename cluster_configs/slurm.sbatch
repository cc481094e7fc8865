#!/bin/bash
# A sweep on whole nodes: sbatch cluster_configs/slurm.sbatch ARGUMENTS_OF_DISTFISH_SWEEP
# Submit it from a Python environment on a file system that all nodes share, installed with
#   pip install "ray[default]==2.61.0" ".[all]"
#SBATCH --job-name=distfish
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail

# Other users can reach these nodes, so each job generates a new authentication token.
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token

# Ray spills expression values into a world-readable directory, so each node creates a parent for it
# with mode 700. The parent is in /tmp because a scheduler's TMPDIR can be too long for socket paths.
RAY_TMPDIR=$(mktemp -u /tmp/rayXXXXXXXXXX)
export RAY_TMPDIR
restrict_directory() {
    [[ -O $RAY_TMPDIR && ! -L $RAY_TMPDIR ]] || mkdir -m 700 "$RAY_TMPDIR" || exit
    trap 'rm -rf "$RAY_TMPDIR"' EXIT
}
export -f restrict_directory
restrict_directory
address=$(hostname):${RAY_PORT:-6379}

# At the time limit SLURM sends SIGTERM to every process. This node's Ray must outlive the sweep,
# so that the sweep can remove its temporary files and release the lease on its results. This Python
# program blocks SIGTERM and then executes its arguments.
block_signals='import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.execvp(sys.argv[1], sys.argv[1:])'

# Without --num-cpus, Ray would use all the cores of a node, not only the allocated ones.
# SLURM terminates Ray's processes when the job ends.
python3 -c "$block_signals" ray start --head --port="${address##*:}" --num-cpus="$SLURM_CPUS_ON_NODE" \
    --include-dashboard=false --disable-usage-stats

if ((SLURM_JOB_NUM_NODES > 1)); then
    others=$((SLURM_JOB_NUM_NODES - 1))
    # shellcheck disable=SC2016  # SLURM_CPUS_ON_NODE must be expanded on each worker node.
    srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --no-kill --whole \
        bash -c 'restrict_directory; ray start --block --address="$1" \
            --num-cpus="$SLURM_CPUS_ON_NODE" --disable-usage-stats' worker "$address" &
fi

distfish sweep "$@" --address "$address"
