# shellcheck shell=bash
# What the pages' scripts share. Each starts in an empty folder, with its samples in ./samples.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "failed in line $LINENO of ${BASH_SOURCE[0]}: $BASH_COMMAND" >&2' ERR
here=$PWD

# Prints the file name of a sample, and notes that it was used.
sample_file() {
  echo "$1" >>"$here/samples/used"
  echo "$here/samples/$1"
}

# sample NUMBER [SED SCRIPT]
# Runs a shell sample. The sed script fills in words such as TASK, which stand for the reader's own.
sample() { eval "$(sed "${2:-}" "$(sample_file "$1.sh")")"; }

await() {
  local end=$((SECONDS + 120))
  until "$@" >"$here/awaited" 2>&1; do
    ((SECONDS < end)) || { cat "$here/awaited" >&2 && return 1; }
    sleep 0.1
  done
}

# A command that a reader leaves running in a terminal of its own runs in the background here.
# Nannies offer enough memory for any sample, whatever this machine has.
roost() {
  case "$*" in
  nanny*) command roost "$@" --host-memory 16GiB & ;;
  'logs --follow') command roost "$@" >followed & ;;
  'fl node'*) command roost "$@" & ;;
  scheduler*)
    command roost "$@" &
    scheduler=$!
    await command roost status --cluster cluster.json
    ;;
  'fl link'*)
    command roost "$@" &
    link=$!
    await command roost fl status --state run
    ;;
  *) command roost "$@" ;;
  esac
}

# program NAME [SHELL TEXT]
# Makes a program that notes each call in ./calls, and then runs the text.
program() {
  printf '#!/bin/bash\necho %s "$*" >>%q\n%s\n' "$1" "$here/calls" "${2:-}" >"$1"
  chmod +x "$1"
}

# Checks that exactly these calls were made since the last check, in any order.
called() {
  diff <(printf '%s\n' "$@" | sort) <(sort calls)
  : >calls
}

# Makes link.example.org this site.
name_the_link() {
  echo '127.0.0.1 localhost link.example.org' >hosts
  mount --bind hosts /etc/hosts
}

# These wait for the last one that was started, and fail if it does.
await_scheduler() { wait "$scheduler"; }
await_link() { wait "$link"; }

start_cluster() {
  export ROOST_CLUSTER=cluster.json
  roost scheduler --cluster cluster.json --dashboard 8787
  roost nanny --cluster cluster.json --workers 2
}

# Starts a task that runs until the cluster ends, and prints its id.
start_task() {
  roost run --detach -- sh -c "touch '$here/started'; sleep 600" >&2
  await test -e started
  await sh -c 'roost stack | grep -E "[0-9a-f]{12}-[0-9]+"'
  roost stack | grep -oE '[0-9a-f]{12}-[0-9]+' | sed -n 1p
}
