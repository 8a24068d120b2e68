# MIT SuperCloud, one whole GPU node: 40 cores and two 32 GB V100s.
sbatch: [--partition=xeon-g6-volta, "--gres=gpu:volta:2", --cpus-per-task=40, "--time=4-00:00:00"]
# The job runs the Python that submitted it. If that needs a module, add: source /etc/profile, module load NAME
setup:
  # The site's /tmp has a small quota.
  - 'if [[ ${TMPDIR:-/tmp} == /tmp && -d /state/partition1/user ]]; then export TMPDIR=/state/partition1/user/$USER; mkdir -p "$TMPDIR"; fi'
login: txe1-login.mit.edu
portal: {folder: /home/gridsan/portal-url-fw, url: "https://{name}.fn.txe1-portal.mit.edu/"}
