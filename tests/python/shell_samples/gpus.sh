# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2016
source "$(dirname "$0")/common.sh"

export LD_LIBRARY_PATH=$BUILD/tests/nvml CUDA_VISIBLE_DEVICES=0 GPU_USE=$here/use
echo small >models.txt
program fit 'test "$CUDA_VISIBLE_DEVICES" = 0'
sample 1
called 'fit small' 'fit small'
