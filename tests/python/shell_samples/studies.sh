# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2016
source "$(dirname "$0")/common.sh"

cp "$(sample_file 1.toml)" study.toml
program train 'echo "roost: {\"epoch\": 1, \"loss\": $2}"'
sample 1
(($(wc -l <calls) == 100 && $(wc -l <trials.csv) == 101))
grep -q '<svg' curves.svg
