"""One machine's part in a Ray cluster.

It stands in for `ray start`, whose head contacts outside addresses even with statistics off.
"""

import ipaddress
import socket
import time
from collections.abc import Callable
from typing import Any

from orch.running.ray.cluster import OBJECT_STORE_BYTES, own_processes, reach, split_address
from orch_methods.errors import InputError

WATCH_SECONDS = 0.5


def serve(address: str, head: bool, cpus: int | None, on_ready: Callable[[str], None]) -> None:
    if cpus is not None and cpus < 0:
        raise InputError("cpus should be at least 0")
    if head:
        ip, port = _own_address(address)
        place: dict[str, Any] = {"gcs_server_port": port, "no_monitor": True}
    else:
        ip, place = reach(address), {"gcs_address": address}
    with own_processes() as folder:
        from ray._private.node import Node
        from ray._private.parameter import RayParams
        from ray.exceptions import AuthenticationError

        _require_token()
        settings = RayParams(
            node_ip_address=ip,
            num_cpus=cpus,
            object_store_memory=OBJECT_STORE_BYTES,
            temp_dir=folder,
            **place,
        )
        try:
            node: Any = Node(settings, head=head, shutdown_at_exit=False)
        except AuthenticationError:
            raise InputError(f"the head at {address} has another RAY_AUTH_TOKEN") from None
        except RuntimeError as error:  # such as another version of Ray or Python
            raise InputError(f"cannot start a node for {address}: {error}") from None
        try:
            on_ready(node.address)
            while not (dead := node.dead_processes()):
                time.sleep(WATCH_SECONDS)
            raise ConnectionError(f"this node's {dead[0][0]} has ended, perhaps with the head")
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=False)


def _own_address(address: str) -> tuple[str, int]:
    try:
        with socket.create_server(split_address(address)) as server:
            ip, port = server.getsockname()
    except OSError as error:
        raise InputError(f"this machine cannot listen at {address}: {error.strerror}") from None
    # Some systems give their own name as 127.0.1.1.
    if ip != "127.0.0.1" and ((own := ipaddress.ip_address(ip)).is_loopback or own.is_unspecified):
        raise InputError(f"other machines cannot reach {ip}; give this machine's IP address")
    return ip, port


def _require_token() -> None:
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray.exceptions import AuthenticationError

    try:
        ensure_token_if_auth_enabled(create_token_if_missing=False)
    except AuthenticationError:
        raise InputError("set RAY_AUTH_TOKEN to one long random string on every node") from None
