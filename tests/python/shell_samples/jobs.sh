# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2016
source "$(dirname "$0")/common.sh"

start_cluster
printf '%s\n' small large >models.txt
program fit 'test ! -e "broken-$1"'
program summarise
program train

sample 1 >job
roost results "$(tail -n 1 job)"
called 'fit '{small,large}{,}

sample 2
called 'fit '{small,large}
(($(jq -s 'map(select(.ok)) | length' outcomes.jsonl) == 2))

job=$(roost run --detach --each models.txt -- ./fit {})
roost results "$(sample 3 '/--failed/d')"
called 'fit '{small,large} 'summarise '

touch broken-large
job=$(roost run --detach --each models.txt -- ./fit {})
roost results "$job" || (($? == 1))
rm broken-large
sample 3 '/--after/d'
called 'fit '{small,large,large}

sample 4
called 'train --resume-from last.ckpt'
