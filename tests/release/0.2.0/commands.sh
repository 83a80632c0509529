#!/usr/bin/env bash
# Written against Stoker 0.2.0. It runs in a folder with pets/train/, and must print commands.txt.
set -euo pipefail

status_of() { "$@" >/dev/null 2>&1 && echo 0 || echo "$?"; }
keys_of() { python3 -c 'import json, sys; print(sorted(set(sys.argv[1:]) - set(json.load(sys.stdin))))' "$@"; }

cp -r pets/train twins
status_of folder2lmdb pets/train a.lmdb --fast --layer twin=twins --encoding GBK
status_of folder2lmdb pets/train b.lmdb --keep-classes dog=pet
stoker dump b.lmdb --read-timeout 60
printf 'pets/train/cat/1.jpg %s cat\n' "4 8 20 30" "1 2 9 9" >boxes.txt
status_of folder2lmdb boxes.txt boxes.lmdb --columns x1,y1,x2,y2,label --gather
stoker dump boxes.lmdb
stoker order a.lmdb --batch-size 2 --bucket-sizes 64x48,48x64 --tail pad
stoker stats a.lmdb --against b.lmdb --json | keys_of path records boxes class_counts image_formats \
  image_sizes image_sides box_sides boxes_per_record mask_values problems notes
stoker bench a.lmdb --json | keys_of fetch_wait_seconds
stoker doctor a.lmdb --seconds 0.1 --json 2>/dev/null | keys_of steps
status_of stoker stats boxes.lmdb --html page.html
status_of stoker show a.lmdb sheet.png --records 0,1-2 --side 64

cat >steps.json <<'JSON'
{"preset": "yolo-train", "size": 64, "exact": true, "changes": {"mosaic": {"until_epoch": 1}},
 "steps": [{"step": "maybe", "steps": [{"step": "pad", "left": 2, "padding_mode": "reflect"}]},
           {"step": "format_padding", "pixel_mask": true}]}
JSON
status_of stoker bench boxes.lmdb --pipeline steps.json
