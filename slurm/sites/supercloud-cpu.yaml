# MIT SuperCloud, one whole CPU node: 48 cores.
sbatch: [--partition=xeon-p8, --cpus-per-task=48, "--time=4-00:00:00"]
# The job runs the Python that submitted it. If that needs a module, add: source /etc/profile, module load NAME
setup:
  # The site's /tmp has a small quota.
  - 'if [[ ${TMPDIR:-/tmp} == /tmp && -d /state/partition1/user ]]; then export TMPDIR=/state/partition1/user/$USER; mkdir -p "$TMPDIR"; fi'
login: txe1-login.mit.edu
portal: {folder: /home/gridsan/portal-url-fw, url: "https://{name}.fn.txe1-portal.mit.edu/"}
