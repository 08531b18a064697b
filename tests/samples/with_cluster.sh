#!/usr/bin/env bash
# Usage: with_cluster.sh ROOST SAMPLE
# Runs a sample in a new folder that has what the manual's fragments assume: a cluster with the
# nannies rig-1 and rig-2, and a first model for a federation.
set -euo pipefail
folder=$(mktemp -d)
cd "$folder"
trap 'kill -INT $(jobs -p); wait; rm -rf "$folder"' EXIT
set -m # Without job control, programs in the background would ignore SIGINT.
"$1" scheduler --cluster cluster.json &
for name in rig-1 rig-2; do
  CUDA_VISIBLE_DEVICES=0 "$1" nanny --cluster cluster.json --name $name --workers 4 \
    --host-memory 16GiB --resources licence=1 &
  until "$1" status --cluster cluster.json | grep $name; do sleep 0.1; done
done
printf '\x38\0\0\0\0\0\0\0%-56s\0\0\0\0' '{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}' \
  >initial.safetensors
"$2"
