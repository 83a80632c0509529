#!/usr/bin/env bash
# Builds the benchmarks, installs the peers and runs one of the benchmarks in docs/benchmarks.md.
#
# usage: scripts/bench.sh compare|measure|fidelity|sources|fashion_mnist|stages [ARGUMENT...]
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

name=${1:?name a benchmark: compare, measure, fidelity, sources, fashion_mnist or stages}
shift
install_packages libbenchmark-dev libopencv-imgproc-dev
configure -DSTOKER_BUILD_BENCHMARKS=ON >&2
build folder2lmdb stoker train_classifier stages stock_loader >&2

case $name in
  stages) exec "$root/build/bin/stages" "$@" ;;
  fashion_mnist) install_packages dataset-fashion-mnist ;;
  compare)
    # FFCV compiles against the first three; SPDL decodes with FFmpeg.
    install_packages libopencv-dev libturbojpeg0-dev pkg-config python3-dev ffmpeg
    torch=("torch==$torch_version" torchvision==0.26.0)
    install_venv peers "${torch[@]}" pillow lmdb matplotlib
    for peer in nvidia-dali-cuda130 "ffcv numba opencv-python-headless" spdl turboloader; do
      # shellcheck disable=SC2086 # one peer may need several packages
      "$cache/peers/bin/python" -m pip install --quiet "${torch[@]}" $peer ||
        say "$peer does not install here; the table will say so"
    done
    exec "$cache/peers/bin/python" -B "$root/benchmarks/compare.py" "$@"
    ;;
esac
install_venv tools pillow numpy
exec "$cache/tools/bin/python" -B "$root/benchmarks/$name.py" "$@"
