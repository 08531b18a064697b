# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2016
source "$(dirname "$0")/common.sh"

program fit
program simulate 'echo "$2"'

touch a.log
echo small >models.txt
printf '%s\n' 2 1 >numbers
echo numbers >files.txt
mkdir site
echo found >site/page
printf 'http://127.0.0.1:8000/%s\n' page absent >urls.txt
python3 -m http.server --bind 127.0.0.1 --directory site 8000 &
await curl -f http://127.0.0.1:8000/page
# The last pipeline reports a failure, and a reader's shell gives it the status of jq.
set +o pipefail
sample 1 >failures
set -o pipefail
[[ -e a.log.gz && $(<numbers.sorted) == $'1\n2' && $(<page) == found ]]
[[ $(<failures) == http://127.0.0.1:8000/absent ]]
called 'fit small'

printf '%s\n' 'model,Learning Rate' tree,0.1 >runs.csv
sample 2
called 'fit --model tree --rate 0.1'

printf '%s\n' 'name;dose' ';mg' 'a;1,5' >doses.csv
sample 3
called 'simulate 1.5'

printf '%s\n' name,mem,time tree,100MiB,10m >runs.csv
sample 4
called 'simulate --seed '{1..100} 'fit tree'
[[ $(<logs/100.out) == 100 && -e logs/tree.out ]]
