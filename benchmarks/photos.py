"""JPEGs of other kinds, made of the ones at hand."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image


def large_photos(files: Sequence[Path], folder: Path, count: int = 16) -> list[Path]:
    """4000x3000 in 4:2:0 at quality 90, as phones write; tiled from photos at twice their size."""
    choose = random.Random(0).choice
    for number in range(count):
        sheet = Image.new("RGB", (4000, 3000))
        for cell in range(16):
            sheet.paste(
                Image.open(choose(files)).resize((1000, 750)), (cell % 4 * 1000, cell // 4 * 750)
            )
        sheet.save(folder / f"large-{number}.jpg", quality=90)
    return sorted(folder.glob("large-*.jpg"))


def saved_again(
    files: Sequence[Path],
    folder: Path,
    mode: str = "RGB",
    size: tuple[int, int] | None = None,
    **style: Any,
) -> list[Path]:
    """`style` has Pillow's options for a JPEG."""
    copies = [folder / f"again-{number}.jpg" for number in range(len(files))]
    for file, copy in zip(files, copies, strict=True):
        image = Image.open(file).convert(mode)
        (image.resize(size) if size else image).save(copy, **style)
    return copies
