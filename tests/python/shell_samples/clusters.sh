# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

printf '%s\n' a b >files.txt
program analyse
sample 1
called 'analyse a' 'analyse b'

export ROOST_CLUSTER=cluster.json
sample 2 "s/TASK/$(start_task)/" >shown
grep -q running shown
wait # For the scheduler and the nanny.
