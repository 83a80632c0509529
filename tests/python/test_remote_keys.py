"""Where the keys for S3 come from, and how they are renewed. Each service is a loopback mock."""

import json
import sys
import time
from datetime import datetime, timedelta, timezone
from urllib.parse import parse_qsl

import pytest
from servers import KEY_ID, SECRET

import stoker
from storage import wait_until

URL = "s3://bucket/all.lmdb"
PROFILE = f"aws_access_key_id = {KEY_ID}  # mine\naws_secret_access_key='{SECRET}'\n"


@pytest.fixture(autouse=True)
def without_keys(store, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "0")


def new_keys(store, seconds=3600):
    key = f"key{len(store.secrets)}"
    store.secrets[key] = "hush"
    expiry = datetime.now(timezone(timedelta(hours=-7))) + timedelta(seconds=seconds)
    return {"AccessKeyId": key, "SecretAccessKey": "hush", "Expiration": expiry.isoformat()}


def serve(store, path, reply):
    store.intercept = lambda request: request.path == path and reply(request)


def last_key(store):
    return store.requests[-1].headers["authorization"].split("=")[1].split("/")[0]


def test_without_keys_the_error_says_how_to_give_them(store):
    with pytest.raises(stoker.ReadError, match="no credentials were found; set AWS_ACCESS_KEY_ID"):
        stoker.Dataset(URL)
    store.refusal = lambda *_: None  # a public bucket
    assert len(stoker.Dataset(URL)) == 400


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_gives_the_keys(store, tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("AWS_PROFILE", "my work")
    keys = f"[default]\naws_access_key_id = other\n\n; mine\n[my work] # that one\n{PROFILE}"
    (tmp_path / "credentials").write_text(keys, encoding, newline="\r\n")
    assert len(stoker.Dataset(URL)) == 400 and last_key(store) == KEY_ID


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[profile other]\n", "has the profile 'work'"),
        (f"[profile work]\nrole_arn = a\n{PROFILE}", "aws configure export-credentials"),
        ("[profile work]\nsso_session = a\n", "aws configure export-credentials"),
        ("[profile work]\naws_access_key_id = a\n", "give both"),
    ],
)
def test_a_profile_that_cannot_be_used_is_refused(store, tmp_path, monkeypatch, config, words):
    monkeypatch.setenv("AWS_PROFILE", "work")
    (tmp_path / "config").write_text(config)
    with pytest.raises(stoker.ReadError, match=words):
        stoker.Dataset(URL)
    assert not store.requests


def test_the_region_and_the_clock_are_learned_from_the_server(store, tmp_path):
    (tmp_path / "credentials").write_text(f"[default]\n{PROFILE}")
    store.region, store.clock_error = "ap-south-1", 7200
    dataset = stoker.Dataset(URL)
    store.requests.clear()
    dataset.record(399)
    assert len({request.headers["range"] for request in store.requests}) == len(store.requests) > 0


def test_expired_keys_are_read_again_from_their_file(store, tmp_path):
    (tmp_path / "credentials").write_text(f"[default]\n{PROFILE}")
    dataset = stoker.Dataset(URL, read_timeout=1)
    store.expired.add(KEY_ID)
    with pytest.raises(stoker.ReadError, match=r"ExpiredToken.*renew the keys"):
        dataset.record(100)
    store.secrets["fresh"] = SECRET
    (tmp_path / "credentials").write_text(f"[default]\n{PROFILE}".replace(KEY_ID, "fresh"))
    assert dataset.record(200)["key"] == "0.jpg" and last_key(store) == "fresh"


def test_a_credential_process_is_run(store, tmp_path):
    keys = {"Version": 1, "SessionToken": "a token"} | new_keys(store)
    (tmp_path / "my keys.py").write_text(f"print({json.dumps(keys)!r})")
    command = f'{sys.executable} "{tmp_path}/my keys.py"'
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {command}\n")
    assert len(stoker.Dataset(URL)) == 400
    assert store.requests[-1].headers["x-amz-security-token"] == "a token"


@pytest.fixture
def pod(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("a+token\n")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/reader")


def sts_error(code):
    return 400, {}, f"<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>".encode()


def test_a_pods_role_does_not_stand_in_for_a_profiles(store, pod, tmp_path):
    (tmp_path / "config").write_text("[default]\nrole_arn = other\nsource_profile = base\n")
    with pytest.raises(stoker.ReadError, match="credential_process.*unset AWS_WEB_IDENTITY"):
        stoker.Dataset(URL)
    assert not store.requests


def test_a_lasting_error_of_sts_is_named_at_once(store, pod):
    serve(store, "/", lambda _: sts_error("MalformedPolicyDocument"))
    with pytest.raises(stoker.ReadError, match=r"STS .*400 \(MalformedPolicyDocument\)"):
        stoker.Dataset(URL)
    assert len(store.requests) == 1


@pytest.mark.parametrize(
    "codes", [[], ["Throttling", "IDPCommunicationError", "InvalidIdentityToken"]]
)
def test_a_web_identity_is_exchanged_for_keys(store, pod, codes):
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in new_keys(store).items())
    result = "AssumeRoleWithWebIdentityResult"
    reply = f"<Response><{result}><Credentials>{fields}</Credentials></{result}></Response>"
    replies = iter([*map(sts_error, codes), (200, {}, reply.encode())])
    serve(store, "/", lambda _: next(replies))
    assert len(stoker.Dataset("s3://bucket/parts/")) == 400
    exchanges = [request for request in store.requests if request.method == "POST"]
    assert len(exchanges) == len(codes) + 1
    form = dict(parse_qsl(exchanges[-1].body))
    assert (form["WebIdentityToken"], form["RoleArn"]) == ("a+token", "arn:aws:iam::1:role/reader")


def test_a_containers_keys_are_renewed_early_and_kept_while_that_fails(store, monkeypatch):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{store.url}/keys")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "let me in")
    asked = []

    def give_keys(request):
        asked.append(time.time())
        if len(asked) == 2 or request.headers["authorization"] != "let me in":
            return 500, {}, b""
        return 200, {}, json.dumps(new_keys(store, 8) | {"Token": "a token"}).encode()

    serve(store, "/keys", give_keys)
    dataset, indices = stoker.Dataset(URL), iter(range(400))

    def has_new_keys():
        time.sleep(0.1)
        return dataset.record(next(indices)) and last_key(store) == "key2"

    wait_until(has_new_keys)
    assert len(asked) == 3 and asked[1] - asked[0] > 2


def test_a_container_that_gets_no_token_is_told_what_to_do(store, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", store.url)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    serve(store, "/latest/api/token", lambda _: time.sleep(2) or "reset")
    with pytest.raises(stoker.ReadError, match="hop limit.*credential_process"):
        stoker.Dataset(URL)


def test_an_instances_role_is_asked_for_with_a_token(store, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", store.url)
    roles = "/latest/meta-data/iam/security-credentials/"
    replies = {roles: "reader\n", f"{roles}reader": json.dumps(new_keys(store))}

    def metadata(request):
        if request.path == "/latest/api/token" and request.method == "PUT":
            return 200, {}, b"a token"
        if request.headers["x-aws-ec2-metadata-token"] == "a token":
            return 200, {}, replies[request.path].encode()
        return None

    store.intercept = metadata
    with pytest.raises(stoker.ReadError, match="no credentials"):
        stoker.Dataset(URL)
    assert not any(request.path.startswith("/latest") for request in store.requests)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    assert len(stoker.Dataset(URL)) == 400 and last_key(store) == "key1"
