"""A Pillow image as the pixels that Stoker would decode from its file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stoker._warnings import warn

_ORIENTATION = 0x0112
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def _upright(image: Image.Image) -> Image.Image:
    """Unlike ImageOps.exif_transpose, this leaves XMP's orientation alone, as Stoker does."""
    image.load()  # a PNG's EXIF may lie behind its pixels
    exif = Image.Exif()
    exif.load(image.info.get("exif", b""))
    turn = _TO_UPRIGHT.get(exif.get(_ORIENTATION, 1))
    if turn is None:
        return image
    if image.format is None:  # Pillow keeps the tag on a copy, even on one that it has turned
        warn(
            "a changed Pillow image still has its file's EXIF orientation, and is turned by it; "
            'if it is already upright, remove image.info["exif"]'
        )
    return image.transpose(turn)


def _has_16_bits(image: Image.Image) -> bool:
    """Pillow opens some 16-bit files in its 32-bit mode."""
    return image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM"))


def was_a_jpeg(picture: object) -> bool:
    """A converted or resized copy has no format, but keeps its file's notes."""
    if not isinstance(picture, Image.Image):
        return False
    return picture.format in ("JPEG", "MPO") or "jfif" in picture.info


def samples_of(image: Image.Image) -> NDArray[Any]:
    """Upright, with all its channels and in its own type."""
    if image.mode in ("L", "LA", "RGBA", "F"):
        return np.asarray(_upright(image))
    if image.mode == "1":
        return np.asarray(_upright(image).convert("L"))
    if image.mode == "I" and not _has_16_bits(image):
        raise ValueError("a Pillow image of mode I has 32-bit integers; convert it to I;16 or F")
    return pixels_of(image)


def pixels_of(image: Image.Image) -> NDArray[Any]:
    """Upright, and RGB or grey. Raises ValueError for samples of an unknown range."""
    upright = _upright(image)
    if not image.mode.startswith(("I", "F")):
        return np.asarray(upright.convert("RGB"))
    samples = np.asarray(upright)
    if _has_16_bits(image):
        return samples.astype(np.uint16)
    if not np.array_equal(samples, np.rint(samples).clip(0, 255)):
        raise ValueError(
            f"a Pillow image of mode {image.mode} has no known range; convert it to L or I;16, "
            "or give its samples as a float32 array"
        )
    return samples.astype(np.uint8)
