"""Write docs/reference/ from the headers, the Python package and the commands' help.

usage: reference.py BUILD_DIR [FOLDER]     with that build's Python package on PYTHONPATH
"""

import ast
import dataclasses
import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from built_api import FUNCTIONS, RECORDS, Kind, headers, namespaces, output_of, public_members

import stoker

ROOT = Path(__file__).resolve().parent.parent
Parts = Iterator[str]
COMMON_PARAMETERS = {
    "A pair `[low, high]`": "A value is drawn evenly from this range for each sample.",
    "`width`, `height`": "The result has this size in pixels, unless the step says otherwise. "
    "A `width` alone keeps the default `height`, with a warning.",
    "`probability`": "The step is applied to this share of the samples.",
    "`fill`": "New pixels get this red, green and blue, each from 0 to 255.",
    "`interpolation`": "[The filter](../augmentation.md#resampling) is `nearest`, `bilinear`, "
    "`bicubic`, `lanczos` or `random`.",
    "`padding_mode`": "Beyond the image lies the fill (`constant`), its outermost pixels (`edge`), "
    "or a mirror image without them (`reflect`) or with them (`symmetric`).",
    "`until_epoch`": "From this epoch on, the step does nothing.",
}


def prose(text: str) -> str:
    """A comment as one line of Markdown, in which only backticks have a meaning."""
    pieces = " ".join(text.split()).split("`")
    pieces[::2] = [re.sub(r"([*<|])", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def paragraphs(text: str) -> list[str]:
    return [prose(one) for one in text.split("\n\n") if one.strip()]


def code(text: object) -> str:
    return "`" + " ".join(str(text).split()).replace("|", "\\|") + "`"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    head = ["| " + " | ".join(header) + " |", "|" + "---|" * len(header)]
    return "\n".join(head + lines) if lines else ""


def attribute_docs(kind: type) -> dict[str, str]:
    """The strings that stand below the fields of a dataclass."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): prose(ast.literal_eval(below.value))
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def shown_default(value: Any) -> str:
    if value is inspect.Parameter.empty or value is dataclasses.MISSING:
        return ""
    return json.dumps(value) if isinstance(value, str) else repr(value)


def call_form(name: str, function: Any, left_out: Iterable[str] = ()) -> str:
    """A signature without its types. The keywords that are `left_out` become an ellipsis."""
    if hasattr(function, "__nb_signature__"):
        text, _, defaults = function.__nb_signature__[0]
        text = re.sub(r": [^=]+ = \\=?(\d+)", lambda found: f"={defaults[int(found[1])]!r}", text)
        return str(text.removeprefix("def ").replace("self, ", "").split(" -> ")[0])
    words: list[str] = []
    for one in inspect.signature(function).parameters.values():
        stars = "*" if one.kind == one.VAR_POSITIONAL else "**" * (one.kind == one.VAR_KEYWORD)
        default = shown_default(one.default)
        if one.kind == one.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if one.kind == one.KEYWORD_ONLY and one.name in left_out:
            words += [] if "..." in words else ["..."]
        elif one.name != "self":
            words.append(f"{stars}{one.name}={default}" if default else stars + one.name)
    return f"{name}({', '.join(words)})"


def python_callable(name: str, value: Any) -> Parts:
    """Its description, and a table of the arguments that its docstring has a line for."""
    entry = re.compile(r"^(\w+): (.*(?:\n    .*)*)", re.M)
    doc = inspect.getdoc(value) or ""
    meanings = dict(entry.findall(doc))
    parameters = inspect.signature(value).parameters
    yield code(call_form(f"stoker.{name}", value, meanings))
    yield from paragraphs(entry.sub("", doc))
    rows = []
    for argument, meaning in meanings.items():
        default = shown_default(parameters[argument].default)
        rows.append((code(argument), code(default) if default else "", prose(meaning)))
    yield table(["Argument", "Default", "Meaning"], rows)


def python_members(kind: type) -> Iterator[tuple[str, str]]:
    if dataclasses.is_dataclass(kind):
        docs = attribute_docs(kind)
        for field in dataclasses.fields(kind):
            default = (
                shown_default(field.default) if kind in (stoker.BlockOrder, stoker.Field) else ""
            )
            if not field.name.startswith("_"):
                yield code(f"{field.name}={default}" if default else field.name), docs[field.name]
    for name, member in vars(kind).items():
        is_descriptor = hasattr(member, "__get__") or hasattr(member, "__nb_signature__")
        if name.startswith("_") or not is_descriptor:
            continue
        member = getattr(kind, name)
        doc = inspect.getdoc(member) or ""
        if hasattr(member, "__nb_signature__"):
            doc = member.__nb_signature__[0][1]
        yield code(call_form(name, member) if callable(member) else name), prose(doc)


def python_page(build: Path) -> Parts:
    yield "# Python reference"
    yield "These are the names of the package `stoker`. [The steps](steps.md) have their own page."
    made_by_users = ("Loader", "Dataset", "Pipeline", "Writer", "StepTimer")
    others = [name for name in stoker.__all__ if name not in (*made_by_users, "steps")]
    for name in (*made_by_users, *others):
        value = getattr(stoker, name)
        yield f"## {name}"
        if name in made_by_users or inspect.isfunction(value):
            yield from python_callable(name, value)
        else:
            yield from paragraphs(inspect.getdoc(value) or "")
        if inspect.isclass(value):
            yield table(["Member", "Meaning"], python_members(value))


def comment_of(cursor: Any) -> str:
    return re.sub(r"(?m)^ *///<? ?", "", cursor.raw_comment or "")


def declaration_of(cursor: Any) -> str:
    start, end = cursor.extent.start, cursor.extent.end
    text = Path(start.file.name).read_bytes()[start.offset : end.offset].decode()
    if cursor.kind == Kind.ENUM_DECL:
        values = ", ".join(one.spelling for one in cursor.get_children())
        return code(f"enum class {cursor.spelling} {{ {values} }}")
    return code(re.split(r" \{\n", text)[0].removesuffix("{}"))


def values_of(cursor: Any) -> str:
    """The comments on an enum's values."""
    values = cursor.get_children() if cursor.kind == Kind.ENUM_DECL else ()
    return "".join(f" `{one.spelling}`: {comment_of(one)}" for one in values if one.raw_comment)


def cpp_scope(scope: Any, prefix: str) -> Parts:
    listed = (*FUNCTIONS, Kind.FIELD_DECL, Kind.VAR_DECL, Kind.TYPE_ALIAS_DECL, Kind.ENUM_DECL)
    members = list(public_members(scope))
    plain = [one for one in members if one.kind in listed and not one.is_move_constructor()]
    plain = [one for one in plain if one.spelling not in ("operator=", "operator==")]
    rows = [(declaration_of(one), prose(comment_of(one) + values_of(one))) for one in plain]
    yield table(["Declaration", "Meaning"], rows)
    for one in members:
        is_type = one.kind in RECORDS and one.is_definition() and one.spelling != "DeviceTraits"
        if is_type or (one.kind == Kind.NAMESPACE and one.spelling != "steps"):
            yield f"### {prefix}{one.spelling}"
            yield from paragraphs(comment_of(one))
            yield from cpp_scope(one, f"{prefix}{one.spelling}::")


def cpp_page(build: Path) -> Parts:
    yield "# C++ reference"
    yield (
        "All names are in the namespace `stoker`. `<stoker/stoker.h>` includes every header below\n"
        "but `torch.h` and `opencv.h`. A struct's members are listed in the order that designated\n"
        "initialisers need, with their defaults. A meaning may also cover the rows below it that\n"
        "have none. [The steps](steps.md) have their own page."
    )
    found = [*namespaces(build, "torch.h"), *namespaces(build, "opencv.h")]
    for path in sorted(headers(build).glob("*.h")):
        for namespace in [one for name, one in found if name == path.name][:1]:
            yield f"## {path.name}"
            yield from cpp_scope(namespace, "")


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


def command_section(build: Path, program: str, *subcommand: str) -> Parts:
    text = output_of(build / "bin" / program, *subcommand, "--help")
    description, usage = text.splitlines()[:2]
    yield f"## {' '.join([program, *subcommand])}"
    yield f"{description.rstrip('.')}: {code(usage.removeprefix('Usage: '))}"
    rows = []
    # An argument's help starts in column 30, and on the next line if the argument is too long.
    for entry in re.findall(r"^  (\S.*(?:\n {30}.*)?)", text, re.M):
        line, meaning = entry.split("\n") if "\n" in entry else (entry[:28], entry[28:])
        names, _, value = line.strip().partition(" ")
        for choices in re.findall(r"{(.*?)}", value):
            meaning += f". It is one of {', '.join(map(code, choices.split(',')))}"
        default = "".join(map(code, re.findall(r"=(\S+)", value)))
        takes_value = " VALUE" if value and names.startswith("-") else ""
        if names not in ("-h,--help", "--version"):
            rows.append((code(names.replace(",", ", ") + takes_value), default, prose(meaning)))
    yield table(["Argument", "Default", "Meaning"], rows)


def commands_page(build: Path) -> Parts:
    yield "# Command reference"
    yield (
        "Both programs also take `--help` and `--version`. Results go to standard output, and\n"
        "progress and warnings to standard error. The exit status is 0 for success, 1 for bad\n"
        "data or a failed run, and 2 for bad usage."
    )
    yield from command_section(build, "folder2lmdb")
    listing = output_of(build / "bin/stoker", "--help").split("Subcommands:")[1]
    for name in re.findall(r"^  (\w+)", listing, re.M):
        yield from command_section(build, "stoker", name)


PAGES = {"python": python_page, "cpp": cpp_page, "steps": steps_page, "commands": commands_page}

if __name__ == "__main__":
    folder = Path(sys.argv[2]) if len(sys.argv) > 2 else ROOT / "docs/reference"
    folder.mkdir(exist_ok=True)
    for name, page in PAGES.items():
        parts = [
            "<!-- Written by scripts/reference.py from the source. -->",
            *page(Path(sys.argv[1])),
        ]
        (folder / f"{name}.md").write_text("\n\n".join(filter(None, parts)) + "\n")
