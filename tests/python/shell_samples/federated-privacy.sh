# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

cp "$(dirname "$0")/train.py" .
python train.py initial.safetensors

roost fl link --state run --model initial.safetensors --min-nodes 3 --secure-aggregation \
  --clip 1 --noise-multiplier 2 --delta 1e-5 --noise-at node
for node in alpha beta gamma; do
  roost fl invite "$node" --state run
  [[ $node == alpha ]] ||
    roost fl node --invitation "$node.invitation" --state "$node" -- python train.py
done
sample 1
wait $!
await_link

mkdir own-keys
cd own-keys
cp ../train.py .
roost fl link --state run --model ../initial.safetensors
sample 2
wait $!
await_link
