# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

printf '%s\n' a b >files.txt
program analyse
sample 1
called 'analyse a' 'analyse b'

export ROOST_CLUSTER=cluster.json
task=$(start_task)
sample 2 "s/TASK/$task/" >shown
grep '1 running' shown
(($(grep -c "$task" shown) >= 2))
await_scheduler
