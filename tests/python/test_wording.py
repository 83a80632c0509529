"""Messages in Python name Python's arguments, and the commands' messages their flags."""

import os
import re

import pytest
from conftest import ROOT, save_pictures

import stoker
from stoker import _core


def test_a_remedy_names_the_argument_and_leaves_the_users_text_alone(source, out):
    (source / "cat/--on-error skip folder2lmdb.jpg").write_bytes(b"no image")
    with pytest.raises(stoker.DataError) as caught:
        stoker.pack(source, out)
    assert "cat/--on-error skip folder2lmdb.jpg" in str(caught.value)
    assert '(on_error="skip" leaves such records out)' in str(caught.value)


def test_errors_and_warnings_name_arguments(source, out, tmp_path):
    (tmp_path / "list.txt").write_text("pets/train/cat/1.jpg 1 2 3 4 5\n")
    for given, options, message in [
        (source, {"box_format": "xywh"}, "box_format= does not apply.*with format="),
        (source, {"shard": (2, 2)}, r"shard=\(I, N\)"),
        (tmp_path / "list.txt", {}, r'with columns=\["x1", "y1"'),
    ]:
        with pytest.raises(stoker.Error, match=message):
            stoker.pack(given, out, **options)
    with pytest.raises(stoker.DataError, match=r"pack it with stoker.pack\(\) first"):
        stoker.Dataset(source)
    with pytest.raises(stoker.UsageError, match='output, split="train"'):
        stoker.pack(save_pictures(tmp_path / "all", "train/1.jpg", "val/1.jpg"), out)


def test_an_existing_file_and_a_field_are_named_in_pythons_words(source, out, tmp_path):
    stoker.pack(source, out)
    for write in (lambda: stoker.pack(source, out), lambda: stoker.Writer(out).add(text="a")):
        with pytest.raises(stoker.Error, match="replace it with overwrite=True$"):
            write()
    with pytest.raises(stoker.Error, match="'label' is built in; leave it out of fields="):
        stoker.Writer(tmp_path / "b.lmdb", [stoker.Field("label")]).add(label=1)


def test_the_packages_commands_still_name_their_flags(source, out, capfd):
    arguments = [os.fsencode(word) for word in ("folder2lmdb", source, out, "--decimal", ".")]
    assert _core.run_program("folder2lmdb", arguments) == 2
    assert "--decimal does not apply" in capfd.readouterr().err
    with pytest.raises(stoker.UsageError, match="decimal= does not apply"):
        stoker.pack(source, out, decimal=".")


def test_no_message_of_the_library_names_a_flag_without_its_python_form():
    text = r'"(?:[^"\\\n]|\\.)*"'
    names_a_flag = re.compile(r"--[a-z]|folder2lmdb|Field::|Options::").search
    of_another_program = re.compile(r"(tar|iconv|export-credentials) --|--sort=|--x-s3").search
    found = []
    for path in (ROOT / "src").rglob("*.cpp"):
        code = re.sub(r"(?m)^\s*//.*", "", path.read_text())
        code = re.sub(rf"worded\(\s*(cat\()?(\s*{text})+", "", code)
        literals = [one for one in re.findall(text, code) if names_a_flag(one)]
        found += [(path.name, one) for one in literals if not of_another_program(one)]
    assert found == []
