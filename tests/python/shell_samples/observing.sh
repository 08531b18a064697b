# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

start_cluster
sample 1 >shown
await grep nanny.joined followed
TOKEN=$(sed -n 's/.*token=//p' shown)
export TOKEN
sample 2 | jq -e '.version == 1'

"$BUILD/promtool" check config --syntax-only "$(sample_file 1.yaml)"
