"""Kills the packer, and fails its file calls, at each call in turn."""

import collections
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import BIN, dump, picture, run, shimmed
from PIL import Image


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Enough bytes for several transactions."""
    folder = tmp_path_factory.mktemp("photos")
    for number in range(70):
        noise = np.random.default_rng(number).integers(0, 256, (230, 230), np.uint8)
        (folder / "ab"[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(noise).convert("RGB").save(folder / "ab"[number % 2] / f"{number}.bmp")
    return folder


def calls_of(source, out, *options):
    log = out.parent.parent / "calls.log"
    log.unlink(missing_ok=True)
    run("folder2lmdb", source, out, *options, env=shimmed(out.parent, log=log))
    calls = [line.split()[:2] for line in log.read_text().splitlines()]
    return [
        (call, os.path.basename(path))
        for call, path in calls
        if call in ("write", "sync", "rename")
    ]


@pytest.fixture
def out(tmp_path):
    (tmp_path / "output").mkdir()
    return tmp_path / "output" / "out.lmdb"


def test_the_file_is_synced_then_named_then_its_folder_synced(photos, out):
    calls = [call for call in calls_of(photos, out) if not call[1].endswith(".log")]
    assert calls[-3:] == [("sync", "out.lmdb.partial"), ("rename", "out.lmdb"), ("sync", "output")]
    assert set(calls[:-3]) == {("write", "out.lmdb.partial")}


@pytest.mark.parametrize("action", ["kill", "fail", "full"])
@pytest.mark.parametrize("options", [[], ["--force"], ["--shuffle", "--resume"]], ids=str)
def test_the_output_is_absent_previous_or_complete(photos, out, action, options):
    count = len(calls_of(photos, out, *options))
    complete = out.read_bytes()
    outcomes = collections.Counter()
    for call in range(1, count + 1):
        out.unlink()
        if "--force" in options:
            out.write_bytes(b"previous")
        command = [BIN / "folder2lmdb", photos, out, *options]
        done = subprocess.run(
            command,
            env=shimmed(out.parent, at=call, do=action),
            capture_output=True,
            text=True,
            timeout=60,
        )
        left = out.read_bytes() if out.exists() else None
        outcomes[{None: "absent", b"previous": "previous", complete: "complete"}[left]] += 1
        assert left is not None or "--force" not in options
        if done.returncode == 0:
            assert left == complete
        elif action == "kill":
            assert done.returncode == -signal.SIGKILL
        else:
            assert done.returncode == 1 and str(out) in done.stderr
        again = [option for option in options if option == "--shuffle"]
        summary = run("folder2lmdb", photos, out, "--force", "--resume", *again).stdout
        outcomes["then resumed"] += "resumed" in summary
        assert out.read_bytes() == complete
        assert list(out.parent.iterdir()) == [out]
    print(f"faults: {action} {options}: {count} tried, {dict(outcomes)}")
    assert outcomes["then resumed"] > 0 or (action != "kill" and "--resume" not in options)


def interrupt(source, out, *options):
    """Kills it at its first sync, when every record is in the file."""
    call = [name for name, _ in calls_of(source, out, *options)].index("sync") + 1
    out.unlink()
    run(
        "folder2lmdb", source, out, *options, status=-9, env=shimmed(out.parent, at=call, do="kill")
    )


def test_resume_reads_no_image_again_unless_it_changed(photos, out, tmp_path):
    source = shutil.copytree(photos, tmp_path / "source")
    interrupt(source, out)
    before = (source / "a/10.bmp").stat()
    picture(230, 230).save(source / "a/10.bmp")
    os.utime(source / "a/10.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    log = tmp_path / "reads.log"
    done = run("folder2lmdb", source, out, "--resume", env=shimmed(".bmp", log=log))
    assert "1 records had changed" in done.stderr
    resumed = int(done.stdout.split("resumed")[1])
    assert resumed >= 60 and len(log.read_text().splitlines()) == 70 - resumed
    run("folder2lmdb", source, tmp_path / "fresh.lmdb")
    assert out.read_bytes() == (tmp_path / "fresh.lmdb").read_bytes()


@pytest.mark.parametrize("change", ["label", "class", "option", "damage"])
def test_resume_gives_what_a_fresh_pack_gives_whatever_changed(photos, out, tmp_path, change):
    listing = tmp_path / "list.txt"
    lines = [f"{path} {path.parent.name}\n" for path in sorted(photos.rglob("*.bmp"))]
    listing.write_text("".join(lines))
    interrupt(listing, out)
    lines[3] = lines[3][:-2] + {"label": "b\n", "class": "0new\n"}.get(change, "a\n")
    listing.write_text("".join(lines))
    options = ["--max-side", 100] if change == "option" else []
    if change == "damage":
        with open(f"{out}.partial", "r+b") as partial:
            partial.seek(1 << 20)
            partial.write(bytes(1 << 20))
    done = run("folder2lmdb", listing, out, "--resume", *options)
    assert "warning" in done.stderr or change == "damage"
    run("folder2lmdb", listing, tmp_path / "fresh.lmdb", *options)
    assert out.read_bytes() == (tmp_path / "fresh.lmdb").read_bytes()


def test_a_second_packer_is_refused_and_ctrl_c_leaves_work_to_resume(photos, source, out):
    command = [BIN / "folder2lmdb", photos, out, "--workers", "1"]
    slow = shimmed(".bmp", read_us=200_000)
    with subprocess.Popen(command, env=slow, stderr=subprocess.PIPE, text=True) as first:
        while not out.with_name("out.lmdb.partial.log").exists():
            time.sleep(0.01)
        for options in ([], ["--resume"], ["--force"]):
            assert "another process" in run("folder2lmdb", source, out, *options, status=1).stderr
        time.sleep(1)
        first.send_signal(signal.SIGINT)
        assert "interrupted" in first.stderr.read()
    assert first.returncode == 1 and not out.exists()
    assert "resumed" in run("folder2lmdb", photos, out, "--resume").stdout
    assert len(dump(out)) == 70


def test_ctrl_c_stops_a_packer_that_is_still_reading_its_source(source, out):
    (source / "slow.txt").write_text("cat/1.jpg 0\n")
    command = [BIN / "folder2lmdb", source / "slow.txt", out, "--format", "list"]
    with subprocess.Popen(command, env=shimmed("slow.txt", read_us=12_000_000)) as packer:
        while packer.poll() is None and not out.with_name("out.lmdb.partial").exists():
            time.sleep(0.01)
        packer.send_signal(signal.SIGINT)
        assert packer.wait(10) == 1
    assert not out.exists()


def test_a_read_that_keeps_failing_is_named_and_is_no_damage(photos, out, tmp_path):
    run("folder2lmdb", photos, out)
    failing = shimmed(out, bad_byte=out.read_bytes().index(b"a/12.bmp") + 9000)
    rescue = [BIN / "folder2lmdb", out, tmp_path / "rest.lmdb", "--on-error", "skip"]
    with subprocess.Popen(rescue, env=failing, stderr=subprocess.PIPE, text=True) as packer:
        messages = [
            run("stoker", command, out, "--read-timeout", 0.3, status=1, env=failing).stderr
            for command in ("verify", "dump", "bench")
        ]
        messages.append(packer.stderr.read())
    for message in messages:
        assert f"{out}: record 2" in message.splitlines()[-1] and "Input/output error" in message
    assert packer.returncode == 1 and not (tmp_path / "rest.lmdb").exists()


def test_verify_lists_every_damaged_record_and_skip_saves_the_rest(photos, out, tmp_path):
    run("folder2lmdb", photos, out)
    keys = [record["key"] for record in dump(out)]
    content = bytearray(out.read_bytes())
    for key in keys[::9]:
        content[content.index(key.encode()) + 100] ^= 1
    out.write_bytes(content)
    faults = run("stoker", "verify", out, status=1).stderr.splitlines()
    assert [fault.split("(")[1].split(")")[0] for fault in faults] == keys[::9]
    run("folder2lmdb", out, tmp_path / "rest.lmdb", "--on-error", "skip")
    assert [record["key"] for record in dump(tmp_path / "rest.lmdb")] == [
        key for key in keys if key not in keys[::9]
    ]


def test_a_compacted_copy_opens(photos, out, tmp_path):
    if not shutil.which("mdb_copy"):
        pytest.skip("mdb_copy is not installed")
    run("folder2lmdb", photos, out)
    subprocess.run(["mdb_copy", "-n", "-c", out, tmp_path / "copy.lmdb"], check=True)
    assert dump(tmp_path / "copy.lmdb") == dump(out)
    assert "all sound" in run("stoker", "verify", tmp_path / "copy.lmdb").stdout
