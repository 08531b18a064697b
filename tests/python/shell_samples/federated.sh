# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

name_the_link
cp "$(dirname "$0")/train.py" .
python train.py initial.safetensors

# The other three nodes join, and the run ends, before the sample's last two lines.
train_with_others() {
  for node in beta gamma delta; do
    roost fl invite "$node" --state run
    roost fl node --invitation "$node.invitation" --state "$node" -- python train.py
  done
  await_link
}
sample 1 '/^roost fl status/i train_with_others'
grep -q '<svg' history.svg

id=$(grep -rhoE '[0-9a-f]{16} in the node' run | sed -n 1p)
sample 2 "s/5d0c41e97a3b82f6/${id%% *}/" | grep "a patient's name"
