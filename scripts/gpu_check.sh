#!/usr/bin/env bash
# Runs everything that needs a GPU: the GPU tests, also under compute-sanitizer, and ResNet-50 fed by
# the loader against ResNet-50 on one reused batch. The target is 95%.
#
# usage: scripts/gpu_check.sh [FOLDER]
#
# FOLDER holds JPEGs in any layout; use real photos for a figure that means something. With
# STOKER_PREBUILT=1 nothing is installed or built, and build/ is used as it is.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

nvidia-smi -L || { say "There is no NVIDIA GPU here, so nothing was checked."; exit 1; }
if [[ -z ${STOKER_PREBUILT:-} ]]; then
  configure
  build folder2lmdb draw_shapes train_classifier torch_tests
fi
bin=$root/build/bin
tests=$root/build/tests/torch_tests
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

say "GPU tests"
"$tests" --gtest_filter='Gpu.*:-*Context' | tee "$work/tests.log"
if grep -q SKIPPED "$work/tests.log"; then say "LibTorch cannot use this GPU."; exit 1; fi
"$tests" --gtest_filter='Gpu.*Context' # needs a process that has not used a GPU
if command -v compute-sanitizer >/dev/null; then
  say "GPU tests under compute-sanitizer"
  # It serialises kernels, so the test of overlap cannot hold there.
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --error-exitcode 1 \
    "$tests" --gtest_filter='Gpu.Batches*:Gpu.Host*'
else
  say "Skipped: compute-sanitizer is not installed."
fi

say "ResNet-50"
folder=${1:-$work/shapes}
(($# > 0)) || "$bin/draw_shapes" "$folder"
# 12,800 samples, whatever the folder holds, so that an epoch is long enough to time.
find -L "$(realpath "$folder")" -type f \( -iname '*.jpg' -o -iname '*.jpeg' \) |
  awk '{ name[NR] = $0 } END { for (i = 0; NR && i < 12800; i++) print name[i % NR + 1], i % 1000 }' >"$work/list.txt"
"$bin/folder2lmdb" "$work/list.txt" "$work/train.lmdb"
last_rate() {
  "$bin/train_classifier" "$work/train.lmdb" --model resnet50 --device cuda --batch-size 64 --epochs 3 "$@" |
    tee >(cat >&2) | awk '/ ips:/ { rate = $NF } END { print rate }'
}
ceiling=$(last_rate --model-only)
fed=$(last_rate --seed 0)
awk -v fed="$fed" -v ceiling="$ceiling" 'BEGIN {
  printf "With the loader: %s images/s; on one batch: %s; %.1f%% (target 95%%)\n", fed, ceiling, 100 * fed / ceiling
  exit fed < 0.95 * ceiling }'
