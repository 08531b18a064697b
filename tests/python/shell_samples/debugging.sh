# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

start_cluster
task=$(start_task)
sample 1 "s/TASK/$task/" >shown
(($(grep -c "$task" shown) == 2))
