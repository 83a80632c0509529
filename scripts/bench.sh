#!/usr/bin/env bash
# Builds the benchmarks, installs what one of them needs, and runs it. docs/benchmarks.md has each.
#
# usage: scripts/bench.sh NAME [ARGUMENT...]
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

name=${1:?name a benchmark from docs/benchmarks.md}
shift
[[ $name == stages || -f $root/benchmarks/$name.py ]] || { say "There is no benchmark '$name'."; exit 2; }
install_packages libbenchmark-dev libopencv-imgcodecs-dev
configure -DSTOKER_BUILD_BENCHMARKS=ON >&2
build folder2lmdb stoker train_classifier train_detector train_tokens stages stock_loader time_records fault_shim >&2

torch=("torch==$torch_version" "torchvision==$torchvision_version")
# install_peers REQUIREMENTS...: each argument is the packages of one peer.
install_peers() {
  venv=peers
  install_venv peers "${torch[@]}" pillow lmdb matplotlib
  for peer in "$@"; do
    # shellcheck disable=SC2086
    "$cache/peers/bin/python" -m pip install --quiet "${torch[@]}" $peer ||
      say "$peer does not install here; the table will say so"
  done
}

venv=tools
install_venv tools pillow numpy
case $name in
  stages) exec "$root/build/bin/stages" "$@" ;;
  fashion_mnist) install_packages dataset-fashion-mnist ;;
  compare)
    # FFCV compiles against the first three; SPDL decodes with FFmpeg.
    install_packages libopencv-dev libturbojpeg0-dev pkg-config python3-dev ffmpeg
    install_peers nvidia-dali-cuda130 "ffcv numba opencv-python-headless" spdl turboloader
    ;;
  recipes) install_peers nvidia-dali-cuda130 ;;
  object_storage)
    # Mosaic holds NumPy back, so these have an environment of their own.
    install_packages curl openssl && install_minio
    venv=streaming
    install_venv streaming "${torch[@]}" litdata==0.2.78 mosaicml-streaming==0.13.0
    ;;
  mounts) install_packages libfuse3-dev pkgconf && configure >&2 && build slow_mount >&2 ;;
  chart) install_venv tools matplotlib ;;
  waiting | matrix) install_peers ;;
  against_release | soak | whole_node) install_package tools ;;
  detection) install_venv tools opencv-python-headless ;;
  dense) install_peers opencv-python-headless && install_package peers ;;
  parquet | sources) install_venv tools pyarrow datasets && install_package tools ;;
  formats | lossless) install_venv tools opencv-python-headless && install_package tools ;;
  small_records) install_peers pyarrow && install_package peers ;;
  standard_models) install_venv tools opencv-python-headless && install_package tools ;;
  sequences)
    # LeRobot needs Python 3.12, and torchcodec FFmpeg's libraries.
    venv=lerobot
    install_packages ffmpeg
    install_conda "$cache/python-for-lerobot" python=3.12
    PATH=$cache/python-for-lerobot/bin:$PATH install_venv lerobot "${torch[@]}" "lerobot[dataset]==0.6.1"
    install_package lerobot
    ;;
  scale) install_venv ray pillow numpy "ray[data]==2.61.0" && venv=ray && install_package ray ;;
  as_written) install_peers albumentations transformers && install_package peers ;;
  from_python | own_recipes) install_peers timm && install_package peers ;;
esac
exec "$cache/$venv/bin/python" -B "$root/benchmarks/$name.py" "$@"
