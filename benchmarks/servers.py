"""Storage on this machine that behaves like a cloud's or a cluster's, for tests and benchmarks."""

import contextlib
import ctypes
import fcntl
import mmap
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

KEY_ID = "madeupkey"
SECRET = "made/up+secret123"
REGION = "eu-west-1"
SLOW_MOUNT = Path(__file__).resolve().parent.parent / "build/tests/slow_mount"


def client_environment(endpoint: str, folder: Path) -> dict[str, str]:
    """Keeps any client of S3 on loopback, and away from the user's own keys and cache."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "credentials"),
        "STOKER_DATA_CACHE": str(folder / "cache"),
    }


def make_certificate(folder: Path) -> Path:
    """Writes a self-signed public.crt for 127.0.0.1, and its private.key."""
    folder.mkdir(parents=True, exist_ok=True)
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE "
        "-keyout private.key -out public.crt"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "public.crt"


@dataclass
class Minio:
    port: int
    certificate: Path

    @property
    def endpoint(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    def put(self, path: str, file: Path | None = None) -> None:
        """Makes a bucket, or uploads a file to BUCKET/KEY. The path is percent-encoded."""
        command = ["curl", "-q", "-fsS", "--noproxy", "*", "--cacert", str(self.certificate)]
        command += ["--aws-sigv4", f"aws:amz:{REGION}:s3", "-u", f"{KEY_ID}:{SECRET}"]
        command += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        command += ["-T", str(file)] if file else ["-X", "PUT"]
        subprocess.run([*command, f"{self.endpoint}/{path}"], check=True, capture_output=True)


@contextlib.contextmanager
def minio(folder: Path) -> Iterator[Minio]:
    """Runs MinIO over TLS, with an empty bucket named "bucket"."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = Minio(probe.getsockname()[1], make_certificate(folder / "certs"))
    settings = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": REGION,
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }
    command = [shutil.which("minio") or "minio", "server", "--quiet", "--certs-dir", "certs"]
    command += ["--address", f"127.0.0.1:{server.port}", "data"]
    with subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 120
            while True:
                try:
                    server.put("bucket")
                    break
                except subprocess.CalledProcessError:
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise
                    time.sleep(0.2)
            yield server
        finally:
            process.kill()


class Distance:
    """Relays connections to a port, holding each reply back and limiting each connection's rate."""

    def __init__(self, port: int, first_byte_seconds: float, bytes_per_second: float) -> None:
        self._target = port
        self._delay = first_byte_seconds
        self._rate = bytes_per_second
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self._lock = threading.Lock()
        self.port: int = self._listener.getsockname()[1]
        self.bytes_sent = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            client = self._listener.accept()[0]
            threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client: socket.socket) -> None:
        with client, socket.create_connection(("127.0.0.1", self._target)) as server:
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            asked = [0.0]
            replies = threading.Thread(target=self._reply, args=[server, client, asked])
            replies.daemon = True
            replies.start()
            with contextlib.suppress(OSError):
                while request := client.recv(1 << 16):
                    asked[0] = time.monotonic()
                    server.sendall(request)
            with contextlib.suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)
            replies.join()

    def _reply(self, server: socket.socket, client: socket.socket, asked: list[float]) -> None:
        """The bytes stay in the kernel, so that the relay takes little of the CPUs."""
        out, into = os.pipe()
        fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, 1 << 20)
        due = 0.0
        with contextlib.suppress(OSError):
            while left := os.splice(server.fileno(), into, 1 << 19):
                due = max(due, asked[0] + self._delay, time.monotonic() - 0.005)
                due += left / self._rate
                time.sleep(max(due - time.monotonic(), 0))
                with self._lock:
                    self.bytes_sent += left
                while left:
                    left -= os.splice(out, client.fileno(), left)
            client.shutdown(socket.SHUT_RDWR)
        os.close(out)
        os.close(into)


class MountControls(ctypes.Structure):
    """As tests/support/slow_mount.c has them."""

    _fields_ = [
        (name, ctypes.c_long) for name in ("read_microseconds", "error", "hangs", "reads", "stats")
    ]


@contextlib.contextmanager
def slow_mount(folder: Path, mount_point: Path) -> Iterator[MountControls]:
    """Shows a folder as a mount that caches nothing. Raises OSError if FUSE cannot be used."""
    mount_point.mkdir()
    file = mount_point.with_suffix(".controls")
    file.write_bytes(bytes(ctypes.sizeof(MountControls)))
    with file.open("r+b") as opened:
        controls = MountControls.from_buffer(mmap.mmap(opened.fileno(), 0))
    with subprocess.Popen([SLOW_MOUNT, folder, mount_point, file]) as process:
        try:
            while not os.path.ismount(mount_point):
                if process.poll() is not None:
                    raise OSError(f"{mount_point}: FUSE cannot be mounted here")
                time.sleep(0.01)
            yield controls
        finally:
            controls.hangs = 0
            process.terminate()
