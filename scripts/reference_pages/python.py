"""The page on Python, from the package's signatures and docstrings."""

import ast
import dataclasses
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import stoker

from .markdown import Parts, code, paragraphs, prose, table


def attribute_docs(kind: type) -> dict[str, str]:
    """The strings that stand below the fields of a dataclass."""
    sources = "".join(inspect.getsource(one) for one in kind.__mro__[:-1])
    classes = [one for one in ast.parse(sources).body if isinstance(one, ast.ClassDef)]
    return {
        ast.unparse(field.target): prose(ast.literal_eval(below.value))
        for definition in classes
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


def function_in(module: str, name: str) -> Any:
    """It is defined alone, so that what the module imports need not be installed.

    For a class, this is its constructor with the class's docstring.
    """
    source = ast.parse((Path(stoker.__file__).parent / f"{module}.py").read_text())
    [found] = [one for one in source.body if getattr(one, "name", "") == name]
    assert isinstance(found, ast.ClassDef | ast.FunctionDef)
    members = [found, *found.body]
    function = next(one for one in members if isinstance(one, ast.FunctionDef))
    names: dict[str, Any] = {}
    exec(f"from __future__ import annotations\n{ast.unparse(function)}", names)
    names[function.name].__doc__ = ast.get_docstring(found)
    return names[function.name]


def python_page(build: Path) -> Parts:
    yield "# Python reference"
    yield "These are the names of the package `stoker`. [The steps](steps.md) have their own page."
    made_by_users = ("Loader", "Dataset", "Pipeline", "Writer", "PackJob", "StepTimer")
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
    for module, name in ("huggingface", "Trainer"), ("lerobot", "Dataset"), ("ray", "write"):
        yield f"## {module}.{name}"
        yield from python_callable(f"{module}.{name}", function_in(module, name))
