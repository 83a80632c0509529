"""The page on C++, from the public headers."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

from built_api import (
    FUNCTIONS,
    RECORDS,
    Kind,
    comment_of,
    headers,
    namespaces,
    public_members,
    source_of,
)

from .markdown import Parts, code, paragraphs, prose, table


def declaration_of(cursor: Any) -> str:
    if cursor.kind == Kind.ENUM_DECL:
        values = ", ".join(one.spelling for one in cursor.get_children())
        return code(f"enum class {cursor.spelling} {{ {values} }}")
    return code(re.split(r" \{\n", source_of(cursor))[0].removesuffix("{}"))


def values_of(cursor: Any) -> str:
    """The comments on an enum's values. Clang gives one also to the values that follow it."""
    values = cursor.get_children() if cursor.kind == Kind.ENUM_DECL else ()
    return "".join(
        f" {', '.join(code(one.spelling) for one in group)}: {comment}"
        for comment, group in groupby(values, comment_of)
        if comment
    )


def cpp_scope(scope: Any, prefix: str) -> Parts:
    listed = (*FUNCTIONS, Kind.FIELD_DECL, Kind.VAR_DECL, Kind.TYPE_ALIAS_DECL, Kind.ENUM_DECL)
    members = list(public_members(scope))
    plain = [one for one in members if one.kind in listed and not one.is_move_constructor()]
    plain = [one for one in plain if one.spelling not in ("operator=", "operator==")]
    rows = [(declaration_of(one), prose(comment_of(one) + values_of(one))) for one in plain]
    yield table(["Declaration", "Meaning"], rows)
    for one in members:
        is_type = one.kind in RECORDS and one.is_definition() and one.spelling != "Conversion"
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
