"""`--address`, on a Ray cluster of two nodes on loopback."""

import os
import secrets
import socket
from unittest.mock import patch

import psutil
import pytest

import orch
from orchestrator.execution.janitor import swept_folder
from tests import processes
from tests.processes import logs, outcomes, start, wait_until


@pytest.fixture
def cluster(monkeypatch):
    """A head with one core, and a second node with another."""
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
    with (
        swept_folder() as folder,
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.utils.write_ray_address"),  # it would name this as the user's cluster
    ):
        head = node | {"include_dashboard": False, "temp_dir": folder}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        cluster.add_node(**node)
        assert cluster.address.startswith("127.0.0.1:")
        yield cluster
        cluster.shutdown()


@pytest.mark.acceptance
def test_a_lost_nodes_cell_carries_on_elsewhere(cluster, spec, results):
    flags = "--results", results, "--address", cluster.address
    refused = start("run", spec("main: {method: simplecil, resources: {gpus: 0.5}}"), *flags)
    assert "no machine can give cpus: 1, gpus: 0.5" in refused.communicate(timeout=120)[1]
    assert refused.returncode == 2

    path = spec("main: {method: 'slow.py:Slow', seed: [1, 2, 3], resources: {cpus: 1}}")
    path.with_name("slow.py").write_text(processes.SLOW)
    path.with_name("hold").touch()
    run = start("run", path, *flags)
    wait_until(
        lambda: sum("2/2 epoch 1" in log[-1] for log in logs(results).values() if log) == 2, run
    )
    workers = processes.busy_workers(psutil.Process().children(recursive=True))
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    wait_until(lambda: len(processes.alive(workers)) == 1, run)  # it outlives its node a little
    path.with_name("hold").unlink()
    assert run.wait(300) == 0, run.stderr.read()
    assert sum(map(processes.resumed_within_a_task, logs(results).values())) == 1
    assert all(log[-2:] == ["task 2/2 learned", "finished"] for log in logs(results).values())
    orch.run(path, results=path.with_name("unbroken"), in_process=True, quiet=True)
    assert outcomes(results) == outcomes(path.with_name("unbroken"))


def test_an_address_where_nothing_answers_is_refused(spec, results):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(orch.InputError, match="no Ray cluster answers"):
            orch.run(spec("main: {method: simplecil}"), results=results, address=address)
    with pytest.raises(orch.InputError, match="HOST:PORT"):
        orch.run(spec("main: {method: simplecil}"), results=results, address="head")
