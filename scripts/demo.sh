#!/usr/bin/env bash
# Installs what is missing, builds, packs a folder of images and trains a classifier on it.
#
# usage: scripts/demo.sh [FOLDER [TRAIN_CLASSIFIER_OPTION...]]
#
# FOLDER holds a folder per class, or train/ and val/ that do. Without one, a small set is drawn.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

folder=
if (($# > 0)) && [[ $1 != -* ]]; then
  folder=$1
  shift
  [[ -d $folder ]] || { say "$folder: there is no such folder"; exit 1; }
fi

configure
build folder2lmdb stoker draw_shapes train_classifier
bin=$root/build/bin
out=$root/build/demo

if [[ -z $folder ]]; then
  folder=$out/shapes
  say "Drawing a labelled set in $folder"
  "$bin/draw_shapes" "$folder"
fi

say "Packing $folder"
options=()
if [[ -d $folder/train ]]; then
  "$bin/folder2lmdb" "$folder" "$out/train.lmdb" --split train --on-error skip --force
  for split in val valid validation; do
    [[ -d $folder/$split ]] || continue
    "$bin/folder2lmdb" "$folder" "$out/val.lmdb" --split "$split" --on-error skip --force
    options=(--val "$out/val.lmdb")
    break
  done
else
  "$bin/folder2lmdb" "$folder" "$out/train.lmdb" --on-error skip --force
fi

say "Training"
"$bin/train_classifier" "$out/train.lmdb" "${options[@]}" "$@"
