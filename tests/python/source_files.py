"""The contents of small sources, for the fixture `pack_files`."""

import io
import json
import tarfile
import zipfile

import numpy as np
from conftest import picture, saved
from PIL import Image


def encoded(image, kind):
    return saved((Image.fromarray(image) if isinstance(image, np.ndarray) else image), kind)


JPEG = encoded(picture(), "JPEG")


def as_bytes(content):
    if isinstance(content, dict | list):
        content = json.dumps(content)
    return content.encode() if isinstance(content, str) else content


def tar_of(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return file.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def column(records, name):
    return [record.get(name) for record in records]


def coco(annotations, names=("a.jpg",), **category):
    return {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [{"image_id": 0, "category_id": 1, **one} for one in annotations],
        "categories": [{"id": 1, "name": "cat", **category}],
    }
