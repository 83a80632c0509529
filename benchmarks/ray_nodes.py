"""Two nodes of Ray on this machine, for tests and benchmarks.

Ray looks for a cloud's metadata as it starts, so it runs only where there is nothing but loopback.
"""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterator

ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
"""Goes before a command, which then has its own network, and leaves no process behind."""


def can_isolate() -> bool:
    return (
        subprocess.run(["sh", "-c", " ".join([*ISOLATED, "true"])], capture_output=True).returncode
        == 0
    )


def start_loopback() -> None:
    """Fails outside such a command."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("this has to run in a network namespace of its own")
    set_flags, is_up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", is_up))


@contextlib.contextmanager
def two_nodes() -> Iterator[None]:
    """Each has one CPU, and this process's environment."""
    start_loopback()
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_DATA_DISABLE_PROGRESS_BARS="1")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ.update(HOME=folder, RAY_TMPDIR=folder)  # Ray keeps a token in the first
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        node = {"num_cpus": 1, "object_store_memory": 1 << 30, "node_ip_address": "127.0.0.1"}
        cluster.add_node(**node, include_dashboard=False)
        cluster.add_node(**node)
        ray.init(cluster.address, _node_ip_address="127.0.0.1", logging_level="error")
        try:
            yield
        finally:
            ray.shutdown()
            cluster.shutdown()
