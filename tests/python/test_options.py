"""The tables of options, and the extension itself, agree with all that describes them."""

import inspect
import re
import subprocess
import sys

import pytest
from conftest import BIN, ROOT

import stoker
from stoker import _core

TABLES = _core.option_tables()
# Members that Python cannot give, and those whose own members the table lists in their place.
NOT_IN_TABLES = {
    "device",
    "on_warning",
    "on_progress",
    "open_arrow_file",
    "order",
    "ranks",
    "writer",
}


@pytest.mark.parametrize("struct", [*TABLES, "OrderOptions"])
def test_a_table_has_each_member_of_its_struct(struct):
    headers = "".join(path.read_text() for path in (ROOT / "include/stoker").glob("*.h"))
    body = re.search(rf"^struct {struct} {{(.*?)^}};", headers, re.S | re.M)[1]
    members = set(re.findall(r"^  [^/\n]*? (\w+)(?:{}| =.*);", body, re.M))
    assert members and members - NOT_IN_TABLES <= set(TABLES.get(struct, TABLES["LoaderOptions"]))


@pytest.mark.parametrize(
    ("struct", "function"),
    [
        ("LoaderOptions", stoker.Loader),
        ("BlockOrder", stoker.BlockOrder),
        ("PackOptions", stoker.pack),
        ("WriterOptions", stoker.Writer),
    ],
)
def test_python_takes_each_option(struct, function):
    assert set(TABLES[struct]) <= set(inspect.signature(function).parameters)


@pytest.mark.parametrize("function", [stoker.Loader, stoker.pack])
def test_the_docstring_explains_each_argument(function):
    explained = re.findall(r"^(\w+): ", inspect.getdoc(function), re.M)
    assert explained == list(inspect.signature(function).parameters)


def test_the_bindings_refuse_an_unknown_option(val, out):
    dataset, pipeline = stoker.Dataset(val)._core, stoker.Pipeline()._core
    for call in (
        lambda: _core.Loader(dataset, pipeline, {"bacth": 1}, None),
        lambda: _core.Loader(dataset, pipeline, {"blocks": {"bacth": 1}}, None),
        lambda: _core.pack(val, None, out, {"bacth": 1}, None),
        lambda: _core.Writer(out, '{"fields": []}', {"bacth": 1}),
        lambda: _core.decode_image(b"", {"bacth": 1}),
    ):
        with pytest.raises(stoker.UsageError, match="no option 'bacth'"):
            call()


def test_the_steps_and_the_stub_are_what_the_source_gives(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/generate.py", BIN.parent, tmp_path], check=True)
    for name in ("steps.py", "_core.pyi"):
        kept = (ROOT / "python/stoker" / name).read_text()
        assert (tmp_path / name).read_text() == kept, "run scripts/generate.py"
