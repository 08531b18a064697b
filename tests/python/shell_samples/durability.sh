# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

mount -t tmpfs tmpfs /var/lib
sample 1
[[ -n $(ls /var/lib/roost) ]]
