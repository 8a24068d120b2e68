"""What the Slurm job that this process runs in holds: its nodes, their addresses, and the way to a step on them."""

import os
import re
import subprocess

from ppo.runs.jobs import current_job_id

OF_THE_WHOLE_JOB = re.compile(r"(SLURM|SRUN)_(GPUS|GPUS_PER_(TASK|SOCKET)|(CPUS|TRES)_PER_TASK|(CPUS|NTASKS)_PER_GPU)")
"""With these variables srun would ask for the whole job's GPUs again, or give a step one task's share of a node."""


def node_count() -> int:
    return int(os.environ["SLURM_JOB_NUM_NODES"]) if current_job_id() else 1


def own_node() -> str:
    return os.environ["SLURMD_NODENAME"]


def other_nodes() -> list[str]:
    if node_count() == 1:
        return []
    names = subprocess.check_output(["scontrol", "show", "hostnames"], text=True).split()
    return [name for name in names if name != own_node()]


def address_of(node: str) -> str:
    """Slurm's name for a node need not be one that DNS knows."""
    answer = subprocess.run(["scontrol", "show", "node", node], capture_output=True, text=True)
    found = re.search(r"\bNodeAddr=(\S+)", answer.stdout)
    return found[1] if found else node


def step_on_other_nodes() -> list[str]:
    """An srun command for one task on each, with all that the job has there. It hands its input to all of them."""
    others = other_nodes()
    srun = ["srun", f"--nodes={len(others)}", f"--ntasks={len(others)}", f"--nodelist={','.join(others)}"]
    srun += ["--ntasks-per-node=1", "--whole", "--overlap", "--cpu-bind=none", "--mpi=none", "--export=ALL"]
    srun += ["--input=all", "--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--job-name=ray", "--quiet"]
    if asked := os.environ.get("SLURM_GPUS"):  # A step inherits `--gpus`, of which the head's node has taken some.
        total = sum(int(kind.rpartition(":")[2]) for kind in asked.split(","))
        srun.append(f"--gpus={max(total - int(os.environ.get('SLURM_GPUS_ON_NODE', 0)), 0)}")
    return srun
