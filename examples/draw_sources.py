"""Draws small stand-ins for the sources that the manual names, so that its pages can be tried.

usage: python draw_sources.py     in an empty folder; Parquet needs pyarrow, and videos PyAV
"""

import importlib.util
import io
import json
import random
import shutil
import struct
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import stoker

WIDTH, HEIGHT = 320, 256
CLASSES = ("cat", "dog")


@dataclass
class Scene:
    """A picture of one object. A cat is a disc, and a dog is a square."""

    name: str
    label: int
    box: tuple[int, int, int, int]
    image: Image.Image
    mask: Image.Image

    @property
    def class_name(self) -> str:
        return CLASSES[self.label]

    @property
    def xywh(self) -> list[int]:
        x1, y1, x2, y2 = self.box
        return [x1, y1, x2 - x1, y2 - y1]


def draw_scene(number: int) -> Scene:
    draws, label = random.Random(number), number % 2
    x, y, side = draws.randrange(10, 160), draws.randrange(10, 100), draws.randrange(80, 140)
    mask = Image.new("L", (WIDTH, HEIGHT))
    pen = ImageDraw.Draw(mask)
    (pen.rectangle if label else pen.ellipse)((x, y, x + side - 1, y + side - 1), label + 1)
    paper, ink = (tuple(draws.randrange(low, low + 100) for _ in range(3)) for low in (0, 150))
    image = Image.new("RGB", mask.size, paper)
    image.paste(ink, mask=mask.point(lambda value: 255 if value else 0))
    return Scene(str(number), label, (x, y, x + side, y + side), image, mask)


def write(path: str, content: str | Image.Image) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        Path(path).write_text(content)
    else:
        content.save(path)


def spaced(*values: object) -> str:
    return " ".join(map(str, values))


def write_classes(scenes: list[Scene]) -> None:
    for number, scene in enumerate(scenes):
        split = "train" if number < 12 else "val"
        write(f"pets/{split}/{scene.class_name}/{scene.name}.jpg", scene.image)
    shutil.make_archive("pets", "zip", ".", "pets")
    stoker.pack("pets/train", "old.lmdb", layout="pickle")
    if importlib.util.find_spec("pyarrow"):
        import pyarrow.parquet

        images = [Path(f"photos/{one.name}.jpg").read_bytes() for one in scenes]
        table = pyarrow.table({"image": images, "label": [one.class_name for one in scenes]})
        Path("food101").mkdir()
        pyarrow.parquet.write_table(table, "food101/validation-00000-of-00001.parquet")


def write_lists(scenes: list[Scene]) -> None:
    boxes = [spaced(f"photos/{one.name}.jpg", *one.box, one.class_name) + "\n" for one in scenes]
    write("boxes.txt", "".join(boxes))
    write("boxes.csv", "Foto,xmin,ymin,xmax,ymax,Art\n" + "".join(boxes).replace(" ", ","))
    faces = [f"{one.name}.jpg\n1\n{spaced(*one.xywh)} 0 0 0 0 0 0\n" for one in scenes]
    write("wider_face_train_bbx_gt.txt", "".join(faces))
    marks = [
        f"# {one.name}.jpg\n{spaced(*one.xywh, *[*one.box[:2], 0] * 5)} 0.9\n" for one in scenes
    ]
    write("label.txt", "".join(marks))


def write_coco(scenes: list[Scene]) -> None:
    images, annotations = [], []
    for number, one in enumerate(scenes):
        write(f"coco/train2017/{one.name}.jpg", one.image)
        images.append(dict(id=number, file_name=f"{one.name}.jpg", width=WIDTH, height=HEIGHT))
        x1, y1, x2, y2 = one.box
        annotations.append(
            dict(
                id=number,
                image_id=number,
                category_id=one.label + 1,
                bbox=one.xywh,
                area=(x2 - x1) * (y2 - y1),
                iscrowd=0,
                segmentation=[[x1, y1, x2, y1, x2, y2, x1, y2]],
                keypoints=[x2 - 20, y1 + 30, 2, x1 + 20, y1 + 30, 2],
            )
        )
    eyes = ["left_eye", "right_eye"]
    categories = [dict(id=i + 1, name=name, keypoints=eyes) for i, name in enumerate(CLASSES)]
    text = json.dumps(dict(images=images, annotations=annotations, categories=categories))
    write("coco/annotations/instances_train2017.json", text)
    write("coco/annotations/person_keypoints_train2017.json", text)


def write_other_boxes(scenes: list[Scene]) -> None:
    cvat = "<annotations><version>1.1</version>"
    for one in scenes:
        x1, y1, x2, y2 = one.box
        for folder in ("VOC2012/JPEGImages", "yolo/images/train", "labelled"):
            write(f"{folder}/{one.name}.jpg", one.image)
        write(
            f"VOC2012/Annotations/{one.name}.xml",
            f"<annotation><object><name>{one.class_name}</name><bndbox><xmin>{x1 + 1}</xmin>"
            f"<ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            "</annotation>",
        )
        shares = np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]) / ([WIDTH, HEIGHT] * 2)
        write(f"yolo/labels/train/{one.name}.txt", spaced(one.label, *shares) + "\n")
        shape = dict(label=one.class_name, points=[[x1, y1], [x2, y2]], shape_type="rectangle")
        labelme = dict(shapes=[shape], imagePath=f"{one.name}.jpg")
        write(f"labelled/{one.name}.json", json.dumps(labelme))
        cvat += f'<image name="{one.name}.jpg" width="{WIDTH}" height="{HEIGHT}">'
        cvat += (
            f'<box label="{one.class_name}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/></image>'
        )
    write("annotations.xml", cvat + "</annotations>")
    write("VOC2012/ImageSets/Main/train.txt", "".join(f"{one.name}\n" for one in scenes))
    write("yolo/data.yaml", "train: images/train\nnames: [cat, dog]\n")


def write_partners(scenes: list[Scene]) -> None:
    for one in scenes:
        write(f"photos/{one.name}.jpg", one.image)
        write(f"labels/{one.name}.png", one.mask)
        depth = 3000 - 1000 * np.asarray(one.mask, np.uint16)
        write(f"depth/{one.name}.png", Image.fromarray(depth))
        write(f"high/{one.name}.png", one.image)
        write(f"low/{one.name}.png", one.image.reduce(4))
    pairs = "".join(f"photos/{one.name}.jpg depth/{one.name}.png\n" for one in scenes)
    write("pairs.txt", pairs)
    write("pairs.csv", "image,depth\n" + pairs.replace(" ", ","))


def write_shards(scenes: list[Scene]) -> None:
    for shard in range(2):
        with tarfile.open(f"train-{shard:03}.tar", "w") as archive:
            for one in scenes[shard::2]:
                archive.add(f"photos/{one.name}.jpg", f"{one.name}.jpg")
                archive.add(f"depth/{one.name}.png", f"{one.name}.depth.png")
                label = tarfile.TarInfo(f"{one.name}.cls")
                label.size = 1
                archive.addfile(label, io.BytesIO(str(one.label).encode()))


def write_birds(scenes: list[Scene]) -> None:
    for one in scenes:
        write(f"birds/images/{one.name}.jpg", one.image)
    write("birds/images.txt", "".join(f"{one.name} {one.name}.jpg\n" for one in scenes))
    write("birds/image_class_labels.txt", "".join(f"{one.name} {one.label}\n" for one in scenes))
    splits = (f"{one.name} {int(number < 12)}\n" for number, one in enumerate(scenes))
    write("birds/train_test_split.txt", "".join(splits))


def write_binary_files(scenes: list[Scene]) -> None:
    Path("mnist").mkdir()
    pixels = b"".join(one.image.convert("L").resize((28, 28)).tobytes() for one in scenes)
    header = struct.pack(">4I", 0x803, len(scenes), 28, 28)
    Path("mnist/train-images-idx3-ubyte").write_bytes(header + pixels)
    labels = struct.pack(">2I", 0x801, len(scenes)) + bytes(one.label for one in scenes)
    Path("mnist/train-labels-idx1-ubyte").write_bytes(labels)
    with open("faces.rec", "wb") as file:
        for number, one in enumerate(scenes):
            record = struct.pack("<IfQQ", 0, one.label, number, 0)
            record += Path(f"photos/{one.name}.jpg").read_bytes()
            file.write(
                struct.pack("<II", 0xCED7230A, len(record)) + record + bytes(-len(record) % 4)
            )


def write_tokens() -> None:
    draws = np.random.default_rng(0)
    Path("shakespeare").mkdir()
    draws.integers(0, 65, 40_000, np.uint16).tofile("shakespeare/train.bin")
    lengths = draws.integers(5, 120, 64)
    rows = ({"input_ids": draws.integers(999, 30_000, length).tolist()} for length in lengths)
    write("sentences.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def write_tracks_and_oriented(scenes: list[Scene]) -> None:
    rows = []
    for number, one in enumerate(scenes, 1):
        write(f"MOT17/train/walk/img1/{number:06}.jpg", one.image)
        rows.append(",".join(map(str, [number, 1 + one.label, *one.xywh, 1, 1, 1])) + "\n")
        x1, y1, x2, y2 = one.box
        write(f"DOTA/train/images/{one.name}.png", one.image)
        corners = f"{x1} {y1} {x2} {y1} {x2} {y2} {x1} {y2}"
        write(f"DOTA/train/labelTxt/{one.name}.txt", f"{corners} {one.class_name} 0\n")
    write("MOT17/train/walk/gt/gt.txt", "".join(rows))


def write_videos(scenes: list[Scene]) -> None:
    import av
    import pyarrow.parquet

    for path in "clips/cat/1.mp4", "clips/dog/1.mp4", "robot/videos/0.mp4":
        Path(path).parent.mkdir(parents=True)
        with av.open(path, "w") as container:
            stream = container.add_stream("mpeg4", 10, width=WIDTH, height=HEIGHT)
            for one in scenes:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(one.image))))
            container.mux(stream.encode())
    count = len(scenes)
    table = {
        "timestamp": np.arange(count) / 10,
        "episode_index": [0] * count,
        "task_index": [0] * count,
    }
    features = {
        name: {"dtype": np.asarray(values).dtype.name, "shape": [1]}
        for name, values in table.items()
    }
    features["action"] = {"dtype": "float32", "shape": [4]}
    features["observation.images.top"] = {"dtype": "video", "shape": [HEIGHT, WIDTH, 3]}
    actions = [one.xywh for one in scenes]
    pyarrow.parquet.write_table(pyarrow.table({**table, "action": actions}), "robot/0.parquet")
    info = {"codebase_version": "v2.1", "fps": 10, "chunks_size": 1000, "features": features}
    info.update(data_path="{episode_index}.parquet", video_path="videos/{episode_index}.mp4")
    write("robot/meta/info.json", json.dumps(info))
    write("robot/meta/episodes.jsonl", json.dumps({"episode_index": 0, "length": count}))
    write("robot/meta/tasks.jsonl", json.dumps({"task_index": 0, "task": "Follow the shape."}))


if __name__ == "__main__":
    if any(Path().iterdir()):
        raise SystemExit("This writes many files into the current folder; run it in an empty one.")
    drawn = [draw_scene(number) for number in range(16)]
    write_partners(drawn)
    write_classes(drawn)
    write_lists(drawn)
    write_coco(drawn)
    write_other_boxes(drawn)
    write_shards(drawn)
    write_birds(drawn)
    write_binary_files(drawn)
    write_tokens()
    write_tracks_and_oriented(drawn)
    if importlib.util.find_spec("av") and importlib.util.find_spec("pyarrow"):
        write_videos(drawn)
