import numpy as np
import pytest
from conftest import run
from PIL import Image

import stoker

GAP = 4


def colored(sheet):
    return np.asarray(Image.open(sheet).convert("HSV").getchannel("S")) > 0


def test_a_box_is_drawn_where_it_is_with_its_name_above(tmp_path, out):
    Image.new("L", (160, 160), 90).save(tmp_path / "a.png")
    (tmp_path / "list.txt").write_text("a.png 40 60 120 140 cat\n")
    run("folder2lmdb", tmp_path / "list.txt", out, "--columns", "x1,y1,x2,y2,label")
    run("stoker", "show", out, tmp_path / "sheet.png")
    box = Image.fromarray(colored(tmp_path / "sheet.png")).getbbox()
    assert box == (GAP + 80, 20 + 120 - 11, GAP + 240, 20 + 280)


def test_names_leave_small_objects_visible_and_a_legend_has_the_rest(tmp_path, out):
    corners = [(x, y) for x in range(100, 170, 14) for y in range(100, 170, 14)]
    with stoker.Writer(out, classes=["a long name", "another"]) as writer:
        boxes = [[x, y, x + 8, y + 8] for x, y in corners]
        image = np.full((320, 320, 3), 90, np.uint8)
        writer.add(image=image, boxes=boxes, box_labels=[i % 2 for i in range(len(boxes))])
    run("stoker", "show", out, tmp_path / "sheet.png")
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    for x, y in corners:
        assert (sheet[20 + y + 1 : 20 + y + 7, GAP + x + 1 : GAP + x + 7] == 90).all()
    assert colored(tmp_path / "sheet.png")[20 + 320 :].any()


@pytest.fixture
def greys(out):
    with stoker.Writer(out) as writer:
        for i in range(30):
            writer.add(f"a,{i}", image=np.full((8, 8, 3), 5 * i, np.uint8))
    return out


def test_records_are_picked_by_number_and_by_key_and_drawn_large(greys, tmp_path):
    sheet = tmp_path / "sheet.png"
    run("stoker", "show", greys, sheet, "--records", "29,3-4", "--key", "a,7", "--side", 100)
    pixels = np.asarray(Image.open(sheet))
    assert [pixels[y, x, 0] // 5 for y in (70, 190) for x in (50, 150)] == [29, 3, 4, 7]
    run("stoker", "show", "--records", 2, greys, sheet)
    assert Image.open(sheet).width == 1024 + 2 * GAP


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--records 30", "from 0 to 29"),
        ("--records 5-3", "not '5-3'"),
        ("--records 3-", "not '3-'"),
        ("--records 3x", "not '3x'"),
        ("--records=-1", "not '-1'"),
        ("--key b", "no record has the key 'b'"),
        ("--records 0-29 --side 8192", "fewer pictures"),
        ("--records 1 --count 2", "excludes"),
    ],
)
def test_a_choice_that_cannot_be_drawn_is_refused(greys, tmp_path, options, said):
    done = run("stoker", "show", greys, tmp_path / "a.png", *options.split(), status=2)
    assert said in done.stderr and not (tmp_path / "a.png").exists()


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_a_deep_image_among_others_is_stretched_over_its_range(tmp_path, out, dtype):
    with stoker.Writer(out) as writer:
        for _ in range(10):
            writer.add(image=np.zeros((8, 8), np.uint8))
        writer.add(image=np.eye(8, dtype=dtype) * 4000)
    run("stoker", "show", out, tmp_path / "sheet.png", "--records", 10, "--side", 80)
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    assert (sheet[25, 9, 0], sheet[25, 29, 0]) == (255, 0)
