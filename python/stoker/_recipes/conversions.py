"""The transforms that change only the form of an image. They need only the last normalize."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from stoker._recipes.effects import CONTAINERS, known_name
from stoker._recipes.form import Form, Given, NoStep


def _require_kind(form: Form, *kinds: str) -> None:
    if form.kind not in kinds:
        raise NoStep("it does not take what the transform before it gives")


def _to_floats(given: Given, form: Form) -> Form:
    _require_kind(form, "pillow", "array")
    return replace(form, kind="floats")


def _maybe_to_floats(given: Given, form: Form) -> Form:
    return _to_floats(given, form) if form.kind in ("pillow", "array") else form


def _to_bytes(given: Given, form: Form) -> Form:
    return form if form.kind == "floats" else replace(form, kind="bytes")


def _to_float32(dtype: Any, scales: bool, form: Form) -> Form:
    _require_kind(form, "bytes", "floats")
    if dtype is None or (str(dtype) == "torch.uint8" and form.kind == "bytes"):
        return form
    if str(dtype) != "torch.float32":
        raise NoStep(f"its dtype is {dtype}; the Loader's dtype argument gives other floats")
    if form.kind == "floats":
        return form
    return replace(form, kind="floats", std=(1.0 if scales else 1 / 255,))


def _to_pillow(given: Given, form: Form) -> Form:
    given.require("mode", None, "RGB" if form.channels == 3 else "L")
    if form.is_rescaled:
        raise NoStep("it comes after the values are rescaled")
    return replace(form, kind="pillow", is_image=False)


def normalized(form: Form, mean: Any, std: Any) -> Form:
    _require_kind(form, "floats")
    mean, std = (np.asarray(values, float).reshape(-1) for values in (mean, std))
    if not {len(mean), len(std)} <= {1, form.channels}:
        raise NoStep(f"its mean and std do not fit {form.channels} channels")
    mean, std = form.mean + mean * form.std, std * form.std
    if np.abs(mean).max() > 1 or std.min() < 1e-6:
        raise NoStep("its mean or std lies beyond an image's values")
    return replace(form, mean=tuple(mean.tolist()), std=tuple(std.tolist()))


def _normalize(given: Given, form: Form) -> Form:
    given.accept("inplace")
    return normalized(form, given.mean, given.std)


def _to_rgb(given: Given, form: Form) -> Form:
    if form.channels != 3:
        raise NoStep("it follows Grayscale")
    return form


def _maybe_to_mode(given: Given, form: Form) -> Form:
    given.require("mode", "RGB")
    return _to_rgb(given, form)


def _to_array(given: Given, form: Form) -> Form:
    _require_kind(form, "pillow", "array")
    return replace(_to_rgb(given, form), kind="array")


def _from_array(given: Given, form: Form) -> Form:
    _require_kind(form, "array")
    return replace(_to_rgb(given, form), kind="pillow")


CONVERSIONS: dict[str, Callable[[Given, Form], Form]] = {
    "ToTensor": _to_floats,
    "PILToTensor": _to_bytes,
    "ToImage": lambda given, form: replace(_to_bytes(given, form), is_image=True),
    "ToDtype": lambda given, form: _to_float32(
        form.chosen(given.dtype, "dtype"), given.scale, form
    ),
    "ConvertImageDtype": lambda given, form: _to_float32(given.dtype, True, form),
    "ToPILImage": _to_pillow,
    "Normalize": _normalize,
    "RGB": _to_rgb,
    "ToPureTensor": lambda given, form: replace(form, is_image=False),
    "Identity": lambda given, form: form,
    "numpy.array": _to_array,
    "numpy.asarray": _to_array,
    "PIL.Image.fromarray": _from_array,
    "torchvision.transforms.functional.to_tensor": _to_floats,
    "torchvision.transforms.functional.pil_to_tensor": _to_bytes,
    "timm.MaybeToTensor": _maybe_to_floats,
    "timm.MaybePILToTensor": _to_bytes,
    "open_clip.MaybeToTensor": _to_floats,
    "open_clip.MaybeConvertMode": _maybe_to_mode,
}


def scale_after(transforms: list[Any], form: Form) -> tuple[Form, bool]:
    """The mean and std of their result, if it is floats, and whether those are certain."""
    mean, std, is_bytes, is_certain = (
        np.array(form.mean),
        np.array(form.std),
        form.kind != "floats",
        True,
    )
    for transform in transforms:
        name = known_name(transform)
        if name == "Normalize":
            mean, std = mean + np.ravel(transform.mean) * std, np.ravel(transform.std) * std
        elif name == "ToDtype" and is_bytes and is_certain and not transform.scale:
            std = std / 255 if "float" in str(transform.dtype) else std
        to_floats = "float" in str(getattr(transform, "dtype", "")) or name.endswith("ToTensor")
        is_bytes = is_bytes and (not to_floats or "PILTo" in name)
        is_certain = is_certain and name not in ("", "Lambda", *CONTAINERS)
    return Form("floats", form.channels, tuple(mean.tolist()), tuple(std.tolist())), is_certain
