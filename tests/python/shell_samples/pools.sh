# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

printf '%s\n' a b >files.txt
program analyse

cp "$(sample_file 1.toml)" pools.toml
sample 1
called 'analyse a' 'analyse b'
squeue --noheader >queue
[[ ! -s queue ]]

unset ROOST_CLUSTER
SBATCH_PARTITION=large SBATCH_WAIT=1 sample 2
called 'analyse a' 'analyse b'

# test_batch_systems.py runs real containers and pods.
cp "$(sample_file 2.toml)" pools.toml
touch image.sif
roost up pools.toml --dry-run >script
grep -q -- "--nv.*$here/image.sif" script
printf '%s\n' '[pool.main]' 'kind = "kubernetes"' 'image = "lab:1"' 'cores = 1' 'memory = "1GB"' \
  "pod_template = '$(sample_file 1.yaml)'" >pools.toml
roost up pools.toml --dry-run
