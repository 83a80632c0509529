"""The page on steps and presets, from Python's types and the library's defaults."""

import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import stoker

from .markdown import Parts, code, paragraphs, table
from .python import attribute_docs

COMMON_PARAMETERS = {
    "A pair `[low, high]`": "A value is drawn evenly from this range for each sample.",
    "`width`, `height`": "The result has this size in pixels, unless the step says otherwise. "
    "One side alone gives a square, but `resize` and `resize_to_fit` need both.",
    "`probability`": "The step is applied to this share of the samples.",
    "`fill`": "New pixels get this red, green and blue, each from 0 to 255.",
    "`interpolation`": "[The filter](../augmentation.md#resampling) is `nearest`, `bilinear`, "
    "`bicubic`, `lanczos`, `random`, `bilinear_aliased` or `bicubic_aliased`.",
    "`padding_mode`": "Beyond the image lies the fill (`constant`), its outermost pixels (`edge`), "
    "or a mirror image without them (`reflect`) or with them (`symmetric`).",
    "`until_epoch`": "From this epoch on, the step does nothing.",
}


def step_parameters(kind: Any) -> Iterator[tuple[str, str, str]]:
    """A parameter that Python's class requires may still have a default in C++ and in JSON."""
    try:
        (usual,) = stoker.Pipeline([stoker.step(kind.step)]).steps
    except stoker.UsageError:
        usual = {}
    docs = attribute_docs(kind)
    for field in dataclasses.fields(kind):
        value = usual.get(field.name) if field.default is dataclasses.MISSING else field.default
        is_required = field.default is dataclasses.MISSING and field.name not in usual
        default = "required" if is_required else code(in_json(value))
        choices = [code(one) for one in getattr(field.type, "__args__", ()) if isinstance(one, str)]
        meaning = docs.get(field.name, "")
        if choices and field.type not in (stoker.steps.Interpolation, stoker.steps.PaddingMode):
            meaning += f" It is one of {', '.join(choices)}."
        yield code(field.name), default, meaning.strip()


def in_json(value: Any) -> str:
    return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.6g}", json.dumps(value))


def changed_parameters(step: dict[str, Any]) -> str:
    """A preset's step, with those parameters that are not the defaults."""
    name = step["step"]
    if name == "views":
        views = [", ".join(map(changed_parameters, view)) for view in step["views"]]
        counted = [f"{views.count(view)} x [{view}]" for view in dict.fromkeys(views)]
        return f"views({'; '.join(counted)})"
    if name == "one_of":
        choices = [", ".join(map(changed_parameters, choice)) for choice in step["choices"]]
        return f"one_of([{']; ['.join(choices)}])"
    (usual,) = stoker.Pipeline([stoker.step(name)]).steps
    words = [
        f"{key}={in_json(value)}"
        for key, value in step.items()
        if value != usual.get(key) or key in ("width", "height", "size")
    ]
    return f"{name}({', '.join(words)})" if words else str(name)


def steps_page(build: Path) -> Parts:
    yield "# Steps and presets"
    yield (
        "Each heading is a step's name in JSON and in `stoker.step()`. In C++'s `stoker::steps`\n"
        "and Python's `stoker.steps`, it is a type with that name in `PascalCase`. Python's\n"
        "types have no default for `width` and `height`. [Augmentation](../augmentation.md)\n"
        "explains how steps are put together, and the step `custom`. These parameters mean the\n"
        "same in every step:"
    )
    yield table(["Parameter", "Meaning"], COMMON_PARAMETERS.items())
    yield "## Presets"
    yield "A step's parameters are shown where they differ from its defaults, and so are its sizes."
    presets = {name: stoker.Pipeline(name).steps for name in stoker.presets()}
    yield table(
        ["Preset", "Steps"],
        (
            (code(name), ", ".join(code(changed_parameters(step)) for step in steps) or "None")
            for name, steps in presets.items()
        ),
    )
    for kind in stoker.steps.TypedStep.__subclasses__():
        yield f"## {kind.step}"
        yield from paragraphs(inspect.getdoc(kind) or "")
        yield table(["Parameter", "Default", "Meaning"], step_parameters(kind))
