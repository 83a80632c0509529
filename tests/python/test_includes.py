"""Each folder of src/ uses only the folders that this table allows, also through public headers."""

import ast
import graphlib
import re

from conftest import ROOT

# From the bottom up. Each may also use all that those named here may use.
BUILDS_ON = {
    "base": [],
    "text": ["base"],
    "host": ["text"],
    "storage": ["host"],
    "record": ["storage"],
    "codec": ["storage"],
    "untyped": ["record"],
    "image": ["record", "codec"],
    "store": ["untyped", "codec"],
    "augment": ["image"],
    "dataset": ["store"],
    "order": ["dataset"],
    "sources": ["dataset"],
    "pack": ["sources", "image", "order"],
    "batch": ["augment", "order"],
    "load": ["batch"],
    "doctor": ["load"],
    "drawing": ["load"],
    "stats": ["drawing"],
    "torch": ["doctor", "pack", "stats"],
}
# The folder that each public header belongs to.
OWNERS = {
    "base": "array conversion error random size version detail/language",
    "host": "ranks",
    "record": "record schema",
    "codec": "image",
    "image": "placement",
    "store": "dataset_info",
    "augment": "steps pipeline opencv",
    "dataset": "dataset",
    "order": "order loader_options",
    "sources": "pack_options plan",
    "pack": "pack writer",
    "batch": "batch",
    "load": "loader fetcher",
    "doctor": "doctor",
    "stats": "stats",
    "torch": "torch stoker detail/torch_adapters detail/torch_map",
}
HEADERS = {f"stoker/{name}.h": folder for folder, names in OWNERS.items() for name in names.split()}


def below(folder):
    return {folder}.union(*(below(other) for other in BUILDS_ON[folder]))


def files_in(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".h", ".cpp", ".cu")]


def includes(path):
    return re.findall(r'#include "(\w+/.*)"', path.read_text())


def test_the_tables_name_every_folder_and_every_public_header():
    assert set(BUILDS_ON) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}
    public = files_in(ROOT / "include")
    assert set(HEADERS) == {str(path.relative_to(ROOT / "include")) for path in public}


def test_a_folder_uses_only_those_below_it():
    for folder in BUILDS_ON:
        own_headers = [ROOT / "include" / name for name in HEADERS if HEADERS[name] == folder]
        for path in files_in(ROOT / "src" / folder) + own_headers:
            used = {HEADERS.get(name) or name.split("/")[0] for name in includes(path)}
            assert used <= below(folder), path


def test_the_core_throws_the_kind_of_data_error_that_its_handlers_catch():
    for path in files_in(ROOT / "src"):
        assert path.parent.name == "torch" or "throw DataError(" not in path.read_text(), path


def test_packing_needs_no_loading_and_steps_need_no_storage():
    assert not below("pack") & {"load", "batch", "augment"} and "store" not in below("augment")


def test_the_public_headers_and_the_examples_need_nothing_of_src():
    for name in ("include", "examples"):
        for path in files_in(ROOT / name):
            assert not {header.split("/")[0] for header in includes(path)} & set(BUILDS_ON), path


def test_the_python_modules_import_each_other_in_no_circle():
    subpackages = ["_core", "steps", "_base", "_recipes", "_data", "_loading", "_packing"]
    imports = {}
    for path in (ROOT / "python/stoker").glob("_*/*.py"):
        nodes = [
            one for one in ast.walk(ast.parse(path.read_text())) if isinstance(one, ast.ImportFrom)
        ]
        names = {f"{one.module}.{alias.name}" for one in nodes for alias in one.names}
        used = {tuple(name.split(".")[1:3]) for name in names if name.startswith("stoker.")}
        assert all(
            subpackages.index(one[0]) <= subpackages.index(path.parent.name) for one in used
        ), path
        imports[path.parent.name, path.stem] = used
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) >= len(imports) > 50
