# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

cat >train.py <<'PYTHON'
import os
print("train", os.environ["RANK"], "of", os.environ["WORLD_SIZE"], file=open("calls", "a"))
PYTHON
sample 1
called 'train '{0..3}' of 4'
