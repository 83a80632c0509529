"""Print what a build promises to its users, one fact a line.

usage: promises.py BUILD_DIR [KIND...]     with that build's Python package on PYTHONPATH

A release saves the lines that no earlier one had as tests/release/VERSION/promises.txt. Every later
build must still print them, so a line holds nothing that a compatible addition would change.
"""

import dataclasses
import inspect
import json
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from built_api import FUNCTIONS, RECORDS, Kind, headers, namespaces, output_of, public_members

import stoker

PROTOCOLS = ("__init__", "__len__", "__iter__", "__getitem__", "__enter__", "__exit__")


def initial_value(cursor: Any) -> str:
    """What follows the name of a member or a parameter, such as "= 1"."""
    tokens = [token.spelling for token in cursor.get_tokens()]
    starts = [at for at, token in enumerate(tokens) if token in ("=", "{")]
    return "".join(tokens[starts[0] :]) if starts else ""


def function_facts(cursor: Any, name: str) -> Iterator[str]:
    kind = "static " if cursor.is_static_method() else ""
    kind += "deleted " if cursor.is_deleted_method() else ""
    kind += "explicit " if cursor.is_explicit_method() else ""
    signature = f"{name}: {kind}{cursor.type.spelling}"
    yield signature
    for place, parameter in enumerate(cursor.get_arguments()):
        if initial_value(parameter):
            yield f"{signature}: argument {place} {initial_value(parameter)}"


def declarations_in(scope: Any, prefix: str) -> Iterator[str]:
    members = 0
    for cursor in public_members(scope):
        name = f"{prefix}::{cursor.spelling}"
        if cursor.kind in (*RECORDS, Kind.NAMESPACE, Kind.ENUM_DECL):
            yield name
            yield from declarations_in(cursor, name)
        elif cursor.kind in FUNCTIONS:
            yield from function_facts(cursor, name)
        elif cursor.kind == Kind.FIELD_DECL:
            # Its place counts, since braces initialise members in order.
            yield f"{name}: member {members}, {cursor.type.spelling}"
            members += 1
            if not prefix.startswith("stoker::steps"):  # their defaults are listed from the JSON
                yield f"{name}: starts as {initial_value(cursor)}"
        elif cursor.kind == Kind.VAR_DECL:
            yield f"{name}: {cursor.type.spelling} {initial_value(cursor)}"
        elif cursor.kind == Kind.ENUM_CONSTANT_DECL:
            yield f"{name} = {cursor.enum_value}"
        elif cursor.kind == Kind.TYPE_ALIAS_DECL:
            yield f"{name} = {cursor.underlying_typedef_type.spelling}"
        elif cursor.kind == Kind.CXX_BASE_SPECIFIER:
            yield f"{prefix}: derives from {cursor.type.spelling}"


def declarations(build: Path, header: str, wanted: Callable[[str], bool]) -> Iterator[str]:
    for name, namespace in namespaces(build, header):
        if wanted(name):
            yield from declarations_in(namespace, "stoker")


def core_declarations(build: Path) -> Iterator[str]:
    return declarations(build, "stoker.h", lambda name: True)


def torch_declarations(build: Path) -> Iterator[str]:
    return declarations(build, "torch.h", lambda name: name == "torch.h")


def opencv_declarations(build: Path) -> Iterator[str]:
    return declarations(build, "opencv.h", lambda name: name == "opencv.h")


def symbols(library: Path, table: str) -> Iterator[str]:
    """Those that a program can link to, but not the inline ones that a compiler may emit."""
    for line in output_of("readelf", "--wide", "--demangle", table, library).splitlines():
        found = re.search(r" GLOBAL +DEFAULT +\d+ (stoker::.*)", line)
        if found and "Impl" not in found[1]:
            yield found[1]


def core_symbols(build: Path) -> Iterator[str]:
    return symbols(build / "libstoker.so", "--dyn-syms")


def torch_symbols(build: Path) -> Iterator[str]:
    return symbols(build / "src/torch/libstoker_torch.a", "--syms")


def flags_of(build: Path, command: str) -> Iterator[str]:
    program, *subcommand = shlex.split(command)
    text = output_of(build / "bin" / program, *subcommand, "--help")
    for section in text.split("\n\n"):
        rows = re.findall(r"^  (\S+)( \S.*?)?(?:  |$)", section, re.M)
        for place, (names, value) in enumerate(rows):
            if section.startswith("Subcommands"):
                yield from flags_of(build, f"{command} {names}")
            elif section.startswith("Positionals"):
                yield f"{command}: argument {place} is {names}"
            for flag in names.split(",") if section.startswith("Options") else []:
                yield f"{command} {flag}: " + ("takes a value" if value else "takes none")
                for choices in re.findall(r"{(.*?)}", value):
                    yield from (f"{command} {flag} {choice}" for choice in choices.split(","))
                yield from (f"{command} {flag} = {usual}" for usual in re.findall(r"=(\S+)", value))


def flags(build: Path) -> Iterator[str]:
    yield from flags_of(build, "folder2lmdb")
    yield from flags_of(build, "stoker")


def parameters_of(name: str, function: Any) -> Iterator[str]:
    given = inspect.signature(function).parameters.values()
    parameters = [one for one in given if not one.name.startswith("_")]
    for place, one in enumerate(parameters):
        where = "" if one.kind in (one.KEYWORD_ONLY, one.VAR_KEYWORD) else f" {place}"
        yield f"{name}({one.name}): {one.kind.description}{where}"
        if one.default is not one.empty:
            yield f"{name}({one.name}) = {one.default!r}"
    needed = [one.name for one in parameters if one.default is one.empty]
    yield f"{name} needs {', '.join(needed) or 'nothing'}"


def native_parameters_of(name: str, method: Any) -> Iterator[str]:
    """Those of a method of the extension, whose signature is text."""
    signature, _, defaults = method.__nb_signature__[0]
    names = re.findall(r"[(,] ?(\w+(?=:)|\*)", signature)
    yield from (f"{name}: argument {place} is {one}" for place, one in enumerate(names))
    yield from (f"{name}: default {place} is {one!r}" for place, one in enumerate(defaults or ()))


def class_facts(name: str, kind: type) -> Iterator[str]:
    yield from (f"{name}: is a {base.__name__}" for base in kind.__mro__[1:-1])
    if dataclasses.is_dataclass(kind):
        yield from (f"{name}.{one.name}" for one in dataclasses.fields(kind) if one.name[0] != "_")
    for member, method in inspect.getmembers(kind):
        inherited = hasattr(Exception, member) and not inspect.isfunction(method)
        if inherited or (member.startswith("_") and member not in PROTOCOLS):
            continue
        yield f"{name}.{member}"
        if inspect.isfunction(method) or inspect.ismethod(method):
            yield from parameters_of(f"{name}.{member}", method)
        elif hasattr(method, "__nb_signature__"):
            yield from native_parameters_of(f"{name}.{member}", method)
        elif inspect.isclass(method):
            yield from class_facts(f"{name}.{member}", method)


def names_in(module: Any, prefix: str) -> Iterator[str]:
    for short_name in module.__all__:
        name, value = prefix + short_name, getattr(module, short_name)
        yield name
        if inspect.ismodule(value):
            yield from names_in(value, f"{name}.")
        elif inspect.isfunction(value):
            yield from parameters_of(name, value)
        elif inspect.isclass(value) and value.__module__.startswith("stoker"):
            yield from class_facts(name, value)


def python_names(build: Path) -> Iterator[str]:
    return names_in(stoker, "")


def steps(build: Path) -> Iterator[str]:
    needs: dict[str, dict[str, Any]] = {
        "views": {"views": [[]]},
        "maybe": {"steps": [stoker.step("grayscale")]},
        "one_of": {"choices": [[]]},
        "format_layer": {"layer": "depth"},
        "angle_column": {"column": "angle"},
        "swap_column": {"column": "side", "values": ["left", "right"]},
    }
    for name in re.findall(r'kName = "(\w+)"', (headers(build) / "steps.h").read_text()):
        if name == "custom":
            continue
        (step,) = stoker.Pipeline([stoker.step(name, **needs.get(name, {}))]).steps
        yield from (f"{name}.{key} = {json.dumps(value)}" for key, value in step.items())
    for name in stoker.presets():
        preset = stoker.Pipeline(name).steps
        yield f"preset {name}: {', '.join(step['step'] for step in preset)}"
        for step in preset:
            for key, value in step.items():
                yield f"preset {name}: {step['step']}.{key} = {json.dumps(value)}"


KINDS: dict[str, Callable[[Path], Iterator[str]]] = {
    "header": core_declarations,
    "torch-header": torch_declarations,
    "opencv-header": opencv_declarations,
    "symbol": core_symbols,
    "torch-symbol": torch_symbols,
    "flag": flags,
    "python": python_names,
    "step": steps,
}

if __name__ == "__main__":
    for kind in sys.argv[2:] or KINDS:
        for fact in sorted(set(KINDS[kind](Path(sys.argv[1])))):
            print(kind, fact)
