"""Datasets at URLs: how they are named, and what servers may do."""

import itertools
import json
import os
import pickle
import shutil
from pathlib import Path
from urllib.parse import quote

import lmdb
import pytest
import servers
from conftest import dump, run
from mock_store import MockStore

import stoker
from storage import BLOCKS, batches, digest, loader_of

PARTS = "part-{00000..00003}-of-00004.lmdb"


def test_a_real_s3_server_over_tls_gives_the_local_batches(store, noise, tmp_path, monkeypatch):
    if not shutil.which("minio") or not shutil.which("curl"):
        pytest.skip("MinIO is not installed; scripts/test.sh installs it with micromamba")
    folder = "my data+ü=1/100%"
    with servers.minio(tmp_path) as minio:
        for part in (noise / "parts").iterdir():
            minio.put(quote(f"bucket/{folder}/{part.name}"), part)
        monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
        url = f"s3://bucket/{folder}/"
        with pytest.raises(stoker.ReadError, match=r"cannot verify the certificate.*SSL_CERT_FILE"):
            stoker.Dataset(url)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(minio.certificate))
        monkeypatch.setenv("AWS_REGION", "us-west-2")  # the server corrects it
        assert batches(url, blocks=BLOCKS) == batches(noise / "parts", blocks=BLOCKS)

        monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "0")
        dataset = stoker.Dataset(url)
        minio.put(quote(f"bucket/{folder}/part-00000-of-00004.lmdb"), noise / "all.lmdb")
        with pytest.raises(stoker.ReadError, match="replaced"):
            dataset.record(50)
        with pytest.raises(stoker.DataError, match="NoSuchBucket"):
            stoker.Dataset("s3://other/train/")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        with pytest.raises(stoker.ReadError, match="SignatureDoesNotMatch"):
            stoker.Dataset(url)


@pytest.mark.parametrize(
    "name",
    [
        "s3://bucket/parts/",
        "s3://bucket/parts",
        "s3://bucket/parts/part-*-of-0000?.lmdb",
        f"s3://bucket/parts/{PARTS}",
        "s3://bucket/parts/part-0000[01]*,s3://bucket/parts/part-0000[23]*",
        "s3://bucket/list.txt",
        Path("s3://bucket/parts"),
        f"WEB/web/parts/{PARTS}?sig=a,b",
        "WEB/web/list.txt",
        f"NOISE/parts/{PARTS}",
        "NOISE/parts/part-0000[01]*,s3://bucket/parts/part-0000[23]*",
    ],
    ids=str,
)
def test_each_way_to_name_parts_gives_the_local_dataset(store, noise, name):
    lines = "".join(f"parts/{part.name}\r\n" for part in sorted((noise / "parts").iterdir()))
    for folder in ("bucket", "web"):
        store.put(f"/{folder}/list.txt", f"# parts\r\n{lines}".encode("utf-16"))
    store.put("/bucket/parts/_SUCCESS", b"")
    store.put("/bucket/parts/part-00000-of-00004.lmdb.partial", b"")
    store.page_size = 2
    if isinstance(name, str):
        name = name.replace("WEB", store.url).replace("NOISE", str(noise))
    local = stoker.Dataset(noise / "parts")
    remote = pickle.loads(pickle.dumps(stoker.Dataset(name)))
    assert (remote.keys, remote.targets) == (local.keys, local.targets)
    assert remote.record(333) == local.record(333)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("s3://bucket/none.lmdb", "no such file"),
        ("s3://bucket/none/", "no such folder"),
        ("s3://bucket/none-*", "no file matches"),
        ("s3://bucket/images/", "no .lmdb file"),
        ("s3://bucket/images/a.jpg", "not an LMDB file"),
        ("s3://bucket/empty", "not an LMDB file"),
        ("s3://bucket/parts/part-0000{0..2}-of-00004.lmdb", "shard 3/4 is missing"),
        ("s3://bucket/part-{9..1}.lmdb", "must rise"),
        ("s3://key:hush/hush@bucket/all.lmdb", "keys cannot be part"),
        ("s3://bucket/elsewhere.txt", "lies elsewhere"),
        ("gs://bucket/all.lmdb", "AWS_ENDPOINT_URL"),
        ("WEB/web/parts/?token=hush", "cannot be listed"),
        ("WEB/web/none.lmdb?X-Amz-Signature=hush", "no such file"),
    ],
)
def test_a_wrong_url_is_refused_without_its_secrets(store, name, words):
    store.put("/bucket/images/a.jpg", b"a picture")
    store.put("/bucket/empty", b"")
    store.put("/bucket/elsewhere.txt", f"{store.url}/web/all.lmdb?sig=hush".encode())
    message = run("stoker", "info", name.replace("WEB", store.url), status=1).stderr
    assert words in message and "://" in message and "hush" not in message


def test_every_command_takes_a_url_and_shows_no_secret(store, noise, tmp_path):
    url = store.url.replace("//", "//user:hush@") + "/web/parts/" + PARTS + "?sig=hush"
    assert dump(url) == dump(noise / "parts")
    texts = [repr(stoker.Dataset(url))]
    for command in (
        ["info"],
        ["info", "--json"],
        ["verify"],
        ["order"],
        ["bench"],
        ["stats", "--against", url, "--html", tmp_path / "stats.html"],
        ["doctor", "--seconds", 0.3, "--html", tmp_path / "doctor.html"],
        ["show", tmp_path / "sheet.png"],
        ["export", tmp_path / "files"],
    ):
        done = run("stoker", command[0], url, *command[1:])
        texts += [done.stdout, done.stderr]
    texts += [page.read_text() for page in tmp_path.glob("*.html")]
    texts += map(str, (tmp_path / "cache").rglob("*"))
    assert "hush" not in "".join(texts) and "The data is remote" in "".join(texts)


def test_packing_and_writing_refuse_urls(store, noise, tmp_path):
    for command in (
        ["folder2lmdb", noise / "list.txt", "s3://bucket/new.lmdb"],
        ["folder2lmdb", "s3://bucket/all.lmdb", "new.lmdb"],
        ["stoker", "export", noise / "all.lmdb", "s3://bucket/files"],
        ["stoker", "show", noise / "all.lmdb", "s3://bucket/sheet.png"],
    ):
        assert "only local files" in run(*command, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir()) and not store.requests


def test_another_tools_database_is_read_in_place(store, noise, tmp_path):
    with lmdb.open(str(tmp_path / "db"), map_size=1 << 24) as db, db.begin(write=True) as writing:
        for number in range(3):
            writing.put(str(number).encode(), (noise / f"{number}.jpg").read_bytes())
    store.put("/bucket/db/data.mdb", tmp_path / "db/data.mdb")
    assert dump("s3://bucket/db") == dump(tmp_path / "db")
    (tmp_path / "db/meta_info.txt").write_text("2.png (1,1,3) 1\n0.png (1,1,3) 1\n")
    store.put("/bucket/db/meta_info.txt", tmp_path / "db/meta_info.txt")
    assert [record["key"] for record in dump("s3://bucket/db/")] == ["2", "0"]
    for name in ("a.lmdb", "b.lmdb/data.mdb"):
        store.put(f"/bucket/both/{name}", tmp_path / "db/data.mdb")
    assert (
        len(stoker.Dataset("s3://bucket/both/")) == len(stoker.Dataset("s3://bucket/both/*")) == 6
    )


def test_a_crop_of_a_record_in_pieces_is_the_local_one(store):
    file = Path(__file__).parents[1] / "data/v2/layers.lmdb"
    store.put("/bucket/layers.lmdb", file)
    crops = [
        [batch["image"].tobytes() for batch in stoker.Loader(path, steps, seed=0, tensors="numpy")]
        for steps in [[stoker.step("random_crop", width=8, height=8)]]
        for path in (file, "s3://bucket/layers.lmdb")
    ]
    assert crops[0] == crops[1] != []


def test_a_checkpoint_moves_between_copies_and_only_the_rest_is_fetched(store, noise, monkeypatch):
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "0")
    local = loader_of(noise / "all.lmdb", blocks=BLOCKS)
    loop = iter(local)
    list(itertools.islice(loop, 30))
    remote = loader_of("s3://bucket/all.lmdb", blocks=BLOCKS, workers=0)
    remote.load_state_dict(json.loads(json.dumps(local.state_dict())))
    assert list(map(digest, remote)) == list(map(digest, loop))
    assert remote.state_dict() == local.state_dict()
    assert store.take_bytes_sent() < 0.3 * os.path.getsize(noise / "all.lmdb")


def test_a_token_stays_on_its_host_and_an_expired_redirect_is_renewed(store, noise, monkeypatch):
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "0")
    signature = ["first"]
    store.intercept = lambda request: request.query["sig"] != signature[0] and (403, {}, b"")
    with MockStore() as hub:

        def redirect(request):
            if request.headers["authorization"] != "Bearer hush":
                return 401, {}, b""
            return 302, {"Location": f"{store.url}/web/all.lmdb?sig={signature[0]}"}, b""

        hub.intercept = redirect
        url = f"{hub.url}/datasets/owner/name/resolve/main/all.lmdb"
        monkeypatch.setenv("HF_TOKEN", "hush")
        with pytest.raises(stoker.ReadError, match="status 401; set STOKER_BEARER_TOKEN"):
            stoker.Dataset(url)
        assert stoker.Dataset(url, bearer_token="hush").classes == []
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        hub.requests.clear()
        dataset, local = stoker.Dataset(url), stoker.Dataset(noise / "all.lmdb")
        assert dataset.record(100) == local.record(100) and len(hub.requests) == 1
        signature[0] = "second"
        assert dataset.record(200) == local.record(200) and len(hub.requests) in (2, 3)
    assert not any(request.headers["authorization"] for request in store.requests)


@pytest.mark.parametrize("blocks", [None, BLOCKS])
def test_a_redirect_that_is_signed_for_one_range_is_asked_for_once_more(
    store, noise, monkeypatch, blocks
):
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "0")

    def refuse_other_ranges(request):
        return request.query["sig"] not in ("", request.headers["range"]) and (403, {}, b"")

    def redirect(request):
        signature = request.headers.get("range", "")
        return 302, {"Location": f"{store.url}/web/all.lmdb?sig={signature}"}, b""

    with MockStore() as hub:
        hub.intercept, store.intercept = redirect, refuse_other_ranges
        got = batches(f"{hub.url}/all.lmdb", blocks=blocks)
    assert got == batches(noise / "all.lmdb", blocks=blocks) and len(hub.requests) == 2


def test_the_token_of_a_login_goes_only_to_the_hub(store, tmp_path, monkeypatch):
    def token_sent():
        stoker.Dataset(f"{store.url}/web/all.lmdb")
        return store.requests[-1].headers["authorization"]

    (tmp_path / "token").write_text("hush\n")
    assert token_sent() is None
    monkeypatch.setenv("HF_ENDPOINT", store.url)
    assert token_sent() == "Bearer hush"
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    assert token_sent() is None


def test_a_proxys_certificate_is_verified_as_a_servers_is(store, tmp_path, monkeypatch):
    certificate = servers.make_certificate(tmp_path / "certs")
    with MockStore(certificate) as proxy:
        proxy.intercept = lambda _: (403, {}, b"")
        monkeypatch.setenv("https_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "localhost")
        with pytest.raises(stoker.ReadError, match="cannot verify"):
            stoker.Dataset("https://store.invalid/all.lmdb")
        assert not proxy.requests
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(stoker.ReadError):
            stoker.Dataset("https://store.invalid/all.lmdb", read_timeout=1)
        assert proxy.requests[0].method == "CONNECT"


def test_a_directory_bucket_is_refused_by_name(store):
    with pytest.raises(stoker.DataError, match="S3 Express"):
        stoker.Dataset("s3://data--use1-az4--x-s3/all.lmdb")
    assert not store.requests


@pytest.mark.parametrize("other", ["val.lmdb", "Test-0.lmdb", "train_val.lmdb"])
def test_a_folder_of_several_splits_is_refused(empty_store, source, tmp_path, other):
    def add(name):
        empty_store.put(
            f"/bucket/pets/{name}", stoker.pack(source, tmp_path / "pets" / name).output
        )

    folders = (tmp_path / "pets", "s3://bucket/pets/")
    for name in ("train-0.lmdb", "training-1.lmdb", "extra.lmdb"):
        add(name)
    assert [len(stoker.Dataset(folder)) for folder in folders] == [9, 9]
    add(other)
    for folder in folders:
        with pytest.raises(stoker.UsageError, match=f"several splits.*{other}"):
            stoker.Dataset(folder)
    assert len(stoker.Dataset(sorted(folders[0].glob("*.lmdb")))) == 12


def test_a_mirror_that_fails_is_left_for_another(store, noise, monkeypatch):
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "0")
    mirror = ["first"]

    def redirect(request):
        if request.path == "/latest":
            return 302, {"Location": f"/web/all.lmdb?mirror={mirror[0]}"}, b""
        return request.query["mirror"] != mirror[0] and (503, {}, b"")

    store.intercept = redirect
    dataset = stoker.Dataset(f"{store.url}/latest", read_timeout=20)
    mirror[0] = "second"
    assert dataset.record(200) == stoker.Dataset(noise / "all.lmdb").record(200)


def test_a_redirect_never_leaves_tls(store, tmp_path, monkeypatch):
    certificate = servers.make_certificate(tmp_path / "certs")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with MockStore(certificate) as secure:
        for target, words in [
            (f"{store.url}/web/all.lmdb", "not https"),
            ("file:///dev/null", "not https"),
            ("/again", "no end"),
        ]:
            secure.intercept = lambda _, target=target: (302, {"Location": target}, b"")
            with pytest.raises(stoker.ReadError, match=words):
                stoker.Dataset(f"{secure.url}/all.lmdb")
        with pytest.raises(stoker.ReadError, match="cannot verify"):
            stoker.Dataset(f"https://localhost:{secure.server_port}/all.lmdb")
    assert not store.requests


@pytest.mark.parametrize(
    ("status", "headers", "words"),
    [
        (200, {}, "does not answer range requests"),
        (206, {"Content-Range": "bytes 5-5/900"}, "another range"),
        (206, {"Content-Range": "bytes 0-0/900", "Content-Encoding": "gzip"}, "compresses it"),
        (418, {}, "status 418"),
    ],
)
def test_a_server_that_cannot_serve_ranges_is_refused_at_once(store, status, headers, words):
    store.intercept = lambda _: (status, headers, b"x")
    with pytest.raises(stoker.ReadError, match=words):
        stoker.Dataset(f"{store.url}/web/all.lmdb")
    assert len(store.requests) == 1


def test_a_server_without_tags_is_read_with_a_warning_and_not_cached(store, noise, tmp_path):
    store.gives_tags = False
    with pytest.warns(UserWarning, match="no ETag"):
        dataset = stoker.Dataset(f"{store.url}/web/all.lmdb")
    assert dataset.record(9) == stoker.Dataset(noise / "all.lmdb").record(9)
    assert not (tmp_path / "cache").exists()
