"""A small S3 and web server on loopback, which records its requests and fails when told to."""

import collections
import contextlib
import hashlib
import hmac
import re
import socket
import ssl
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from servers import KEY_ID, REGION, SECRET

Request = collections.namedtuple("Request", "method path query headers body")


def s3_error(status, code, **headers):
    return status, headers, f"<Error><Code>{code}</Code></Error>".encode()


def right_signature(request, raw_path, secret, scope, names):
    query = "&".join(f"{name}={quote(value, '')}" for name, value in sorted(request.query.items()))
    lines = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    text = f"GET\n{raw_path}\n{query}\n{lines}\n{names}\n{request.headers['x-amz-content-sha256']}"
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    digest = hashlib.sha256(text.encode()).hexdigest()
    signed = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"
    return hmac.digest(key, signed.encode(), "sha256").hex()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        store, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        request = Request(self.command, unquote(url.path), query, self.headers, body)
        store.requests.append(request)
        fault = store.intercept(request)
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        if isinstance(fault, tuple):
            status, headers, content = fault
        else:
            status, headers, content = store.refusal(request, url.path) or store.answer(request)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if fault == "flip":
            content = bytes(byte ^ 1 for byte in content)
        if fault in ("short", "stall"):
            content, self.close_connection = content[: len(content) // 2], True
        store.sizes_sent.append(len(content))
        self.wfile.write(content)
        if fault == "stall":
            self.connection.recv(1)  # until the client gives up

    do_PUT = do_POST = do_CONNECT = do_GET


class MockStore(ThreadingHTTPServer):
    """Paths below /bucket/ need S3's signature, and all others are a plain web server's.

    `intercept` sees each request first. It may return a reply as (status, headers, body), or one
    of "reset", "short", "stall" and "flip".
    """

    request_queue_size = 512

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_name("private.key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.sizes_sent = {}, [], []
        self.intercept = lambda request: None
        self.secrets = {KEY_ID: SECRET}
        self.expired = set()
        self.region, self.clock_error, self.page_size = REGION, 0, 1000
        self.heeds_if_match, self.gives_tags = True, True
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        with contextlib.suppress(OSError):  # a client that has gone
            raise

    def put(self, path, content):
        content = content if isinstance(content, bytes) else content.read_bytes()
        self.files[path] = content, f'"{hashlib.md5(content).hexdigest()}"'

    def take_bytes_sent(self):
        sizes, self.sizes_sent = self.sizes_sent, []
        return sum(sizes)

    def refusal(self, request, raw_path):
        if not request.path.startswith("/bucket/"):
            return None
        pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        signed = re.fullmatch(pattern, request.headers.get("authorization", ""))
        if not signed:
            return s3_error(403, "AccessDenied")
        key, scope, names, signature = signed.groups()
        if key in self.expired:
            return s3_error(400, "ExpiredToken")
        if key not in self.secrets:
            return s3_error(403, "InvalidAccessKeyId")
        if scope.split("/")[1] != self.region:
            return s3_error(301, "PermanentRedirect", **{"x-amz-bucket-region": self.region})
        now = time.time() + self.clock_error
        limits = [time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now + gap)) for gap in (-900, 900)]
        if not limits[0] < request.headers["x-amz-date"] < limits[1]:
            return s3_error(403, "RequestTimeTooSkewed", Date=Handler.date_time_string(None, now))
        must_be_signed = {name for name in map(str.lower, request.headers) if "x-amz-" in name}
        if not must_be_signed <= set(names.split(";")) or signature != right_signature(
            request, raw_path, self.secrets[key], scope, names
        ):
            return s3_error(403, "SignatureDoesNotMatch")
        return None

    def answer(self, request):
        if "list-type" in request.query:
            return 200, {}, self.listing(request.query).encode()
        if request.path not in self.files:
            return s3_error(404, "NoSuchKey")
        content, tag = self.files[request.path]
        if self.heeds_if_match and request.headers.get("if-match", tag) != tag:
            return s3_error(412, "PreconditionFailed")
        if "range" not in request.headers:
            return 200, {"ETag": tag}, content
        first, last = map(
            int, re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["range"]).groups()
        )
        if first >= len(content):
            return s3_error(416, "InvalidRange")
        last = min(last, len(content) - 1)
        headers = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        return 206, headers | ({"ETag": tag} if self.gives_tags else {}), content[first : last + 1]

    def listing(self, query):
        """In falling order, and with tokens that have to be encoded."""
        prefix = query["prefix"]
        below = f"/bucket/{prefix}"
        paths = (path.removeprefix(below) for path in self.files if path.startswith(below))
        keys = sorted({prefix + "".join(path.partition("/")[:2]) for path in paths}, reverse=True)
        start = int(query.get("continuation-token", "+/=0")[3:])
        end = start + self.page_size
        file, folder = "<Contents><Key>{}</Key></Contents>", "<CommonPrefixes><Prefix>{}</Prefix>"
        entries = (
            (f"{folder}</CommonPrefixes>" if key.endswith("/") else file).format(quote_plus(key))
            for key in keys[start:end]
        )
        return (
            f"<ListBucketResult><EncodingType>url</EncodingType>{''.join(entries)}"
            f"<IsTruncated>{str(end < len(keys)).lower()}</IsTruncated>"
            f"<NextContinuationToken>+/={end}</NextContinuationToken></ListBucketResult>"
        )
