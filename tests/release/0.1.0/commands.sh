#!/usr/bin/env bash
# Written against Stoker 0.1.0. It runs in a folder with pets/train/, and must print commands.txt.
set -euo pipefail

status_of() { "$@" >/dev/null 2>&1 && echo 0 || echo "$?"; }
keys_of() { python3 -c 'import json, sys; print(sorted(set(sys.argv[1:]) - set(json.load(sys.stdin))))' "$@"; }

status_of folder2lmdb -f pets -s train -p 1
status_of folder2lmdb pets/train a.lmdb --on-error skip --baseline --no-index
status_of folder2lmdb pets/train a.lmdb
status_of folder2lmdb pets/train a.lmdb --force --max-side 32
status_of folder2lmdb pets/train a.lmdb --absent
status_of stoker verify a.lmdb
stoker dump pets/train.lmdb
stoker order a.lmdb --batch-size 2 --seed 3 --epoch 1 --tail pad
stoker info a.lmdb --json | keys_of path layout format_version records bytes parts shard shards \
  indexed fingerprint fields classes
stoker bench a.lmdb --json | keys_of images_per_second samples seconds workers epoch_rates \
  first_batch_seconds cpu_microseconds_per_sample major_faults_per_sample disk_bytes_per_sample \
  anonymous_bytes stage_microseconds active_workers wait_seconds waits_ms
stoker doctor a.lmdb --seconds 0.1 --json 2>/dev/null | keys_of path records bytes pipeline machine \
  fits_in_memory reads sweep warm cold images_per_second wait_share bottleneck settings advice
for _ in first again; do
  status_of stoker show a.lmdb sheet.png --count 2
  status_of stoker bench a.lmdb --trace trace.json
done

cat >steps.json <<'JSON'
{"preset": "imagenet-eval", "color": "bgr", "apply_exif": false, "steps": [
  {"step": "random_affine", "degrees": [-5, 5], "interpolation": "bilinear"},
  {"step": "rand_augment", "interpolation": "nearest", "operations": ["identity", "shear_x",
    "shear_y", "translate_x", "translate_y", "rotate", "brightness", "color", "contrast",
    "sharpness", "posterize", "solarize", "auto_contrast", "equalize"]}]}
JSON
stoker export a.lmdb pixels --pipeline steps.json
LC_ALL=C ls pixels
for format in xyxy xywh cxcywh; do
  echo "pets/train/cat/1.jpg 4 8 20 30 cat" >boxes.txt
  folder2lmdb boxes.txt boxes.lmdb --columns x1,y1,x2,y2,label --force >/dev/null
  echo "{\"color\": \"gray\", \"steps\": [{\"step\": \"format_boxes\", \"format\": \"$format\"}]}" >steps.json
  status_of stoker bench boxes.lmdb --pipeline steps.json
done
