"""Write the Python steps from steps.h, and the extension's stub from the extension.

usage: generate.py BUILD_DIR [FOLDER]     with that build's Python package on PYTHONPATH
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from built_api import Kind, comment_of, namespaces, source_of
from nanobind.stubgen import StubGen

PACKAGE = Path(__file__).resolve().parent.parent / "python/stoker"
NOTICE = "# Written by scripts/generate.py from {}.\n"
STEPS_HEAD = '''"""The steps as classes, which an editor completes and a type checker checks.

`Resize(64, 64, interpolation="bicubic")` is `stoker.step("resize", width=64, height=64,
interpolation="bicubic")`. A Range is the lowest and the highest value of a uniform draw, and a Fill
is red, green and blue, each from 0 to 255. A Pipeline checks the values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal


class TypedStep:
    """The base of the classes below. `step` is the step's name in a description."""

    step: ClassVar[str]


Step = TypedStep | Mapping[str, Any]
Range = Sequence[float]
Fill = Sequence[int]'''
PLAIN_TYPES = {"double": "float", "std::string": "str"}
EMPTY_VALUES = {"Range": "(0, 0)", "Fill": "(0, 0, 0)"}
# Many steps take these, so they keep their names.
SHARED_ENUMS = ("Interpolation", "PaddingMode")


def snake_case(name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()


def literal_of(enum: Any) -> str:
    names = (f'"{snake_case(value.spelling)}"' for value in enum.get_children())
    return f"Literal[{', '.join(names)}]"


def python_type(native: str) -> str:
    if found := re.fullmatch(r"std::(?:vector|array)<(.*?)(?:, \d)?>", native):
        return f"Sequence[{python_type(found[1])}]"
    if found := re.fullmatch(r"std::optional<(.*)>", native):
        return f"{python_type(found[1])} | None"
    return PLAIN_TYPES.get(native, native)


def python_default(kind: str, native: str) -> str | None:
    """None if the parameter has no value that would do."""
    if native == "kUnset" or (native == "{}" and (kind == "str" or "Step" in kind)):
        return None
    if native == "{}":
        return EMPTY_VALUES.get(kind, "None" if kind.endswith("None") else "()")
    if "::" in native:
        return f'"{snake_case(native.partition("::")[2])}"'
    if native in ("true", "false"):
        return native.title()
    native = re.sub(r"^{([^,]*)}$", r"{\1,}", native)  # a tuple of one
    return re.sub(r"(?<=\d)F", "", native).replace("{", "(").replace("}", ")")


def docstring(comment: str) -> Iterator[str]:
    text = re.sub(r"\b(true|false)\b", lambda word: word[0].title(), " ".join(comment.split()))
    text = re.sub(r"(?:Schema|OrderOptions)::", "", text).replace("::", ".")
    if text:
        yield textwrap.fill(
            f'"""{text.replace("it is unset", "it is None")} """',
            100,
            initial_indent="    ",
            subsequent_indent="    ",
        ).replace('. """', '."""')


def class_of(struct: Any, enums: dict[str, Any]) -> Iterator[str]:
    yield f"\n\n@dataclass(frozen=True)\nclass {struct.spelling}(TypedStep):"
    yield from docstring(comment_of(struct))
    name = next(one for one in struct.get_children() if one.spelling == "kName")
    yield f"\n    step = {source_of(name).partition(' = ')[2]}"
    members = [one for one in struct.get_children() if one.kind == Kind.FIELD_DECL]
    for number, member in enumerate(members):
        declared = re.fullmatch(rf"(.*?) {member.spelling}(?: = )?(.*)", source_of(member))
        assert declared is not None
        kind, comment = python_type(declared[1]), comment_of(member)
        default = python_default(kind, declared[2])
        if any("kUnset" in source_of(later) for later in members[number:]):
            default = None  # what has no default must come first
        if kind in enums and kind not in SHARED_ENUMS:
            kind, comment = literal_of(enums[kind]), f"{comment} {comment_of(enums[kind])}"
        if (struct.spelling, member.spelling) == ("SwapColumn", "values"):
            kind, default = "Sequence[str | float]", None  # JSON takes numbers for these too
        yield f"    {member.spelling}: {kind}" + (f" = {default}" if default else "")
        yield from docstring(comment)


def steps_module(build: Path) -> Iterator[str]:
    inner = (one for _, outer in namespaces(build, "steps.h") for one in outer.get_children())
    declared = list(next(one for one in inner if one.spelling == "steps").get_children())
    enums = {one.spelling: one for one in declared if one.kind == Kind.ENUM_DECL}
    yield NOTICE.format("include/stoker/steps.h") + STEPS_HEAD
    yield from (f"{name} = {literal_of(enums[name])}" for name in SHARED_ENUMS)
    for one in declared:
        if one.kind == Kind.STRUCT_DECL and one.spelling != "Custom":
            yield from class_of(one, enums)


def stub() -> str:
    from stoker import _core

    for error in (_core.Error, _core.DataError, _core.ReadError, _core.UsageError):
        error.__module__ = _core.__name__  # else the stub would import them from the package
    generator = StubGen(_core, include_docstrings=False)
    generator.put(_core)
    # What the bindings take or give as a Python object of any type is not checked.
    text = re.sub(r"\bobject\b", "Any", generator.get())
    return NOTICE.format("the extension") + "from typing import Any\n" + text


if __name__ == "__main__":
    folder = Path(sys.argv[2]) if len(sys.argv) > 2 else PACKAGE
    (folder / "steps.py").write_text("\n".join(steps_module(Path(sys.argv[1]))) + "\n")
    (folder / "_core.pyi").write_text(stub())
