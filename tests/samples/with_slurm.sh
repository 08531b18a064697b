#!/usr/bin/env bash
# Usage: with_slurm.sh SERVERS COMMAND...
# Runs the command in a site that has Slurm. Exits with 77, to skip the test, if no site can be made.
set -euo pipefail
site=$(dirname "$0")/../scenarios/pools/site.sh
"$site" enter "$1" true || exit 77
# shellcheck disable=SC2016 # The inner shell expands these.
exec "$site" enter "$1" bash -c '"$0" slurm && "$@"' "$site" "${@:2}"
