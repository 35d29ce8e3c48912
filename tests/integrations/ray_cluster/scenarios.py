"""For test_ray.py: runs on a Ray cluster of two nodes, and writes what it saw to seen.json."""

import fcntl
import json
import logging
import socket
import struct
import sys
import threading
from pathlib import Path
from unittest import mock

PROGRAMS = 10_000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

# Before Ray is so much as imported: it must have no way out of this machine.
assert [name for _, name in socket.if_nameindex()] == ["lo"], "this needs a network namespace"
with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))

import cloche  # noqa: E402
import cloche.ray  # noqa: E402
import ray  # noqa: E402
from ray.cluster_utils import Cluster  # noqa: E402
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy  # noqa: E402


def add_node(cluster, first_port, **options):
    # A node that has to learn its agents' ports gives them only 15 s to start.
    names = ["metrics_agent", "metrics_export", "dashboard_agent_listen", "runtime_env_agent"]
    ports = {f"{name}_port": port for port, name in enumerate(names, first_port)}
    return cluster.add_node(
        wait=False,
        num_cpus=1,
        node_ip_address="127.0.0.1",
        object_store_memory=80 << 20,
        include_log_monitor=False,
        **ports,
        **options,
    )


def start_cluster():
    # A dead node refuses its checks at once, while a slow one has a minute for each.
    patience = {"health_check_period_ms": 300, "health_check_timeout_ms": 60_000}
    cluster = Cluster()
    head = add_node(
        cluster, 7000, include_dashboard=False, no_monitor=True, _system_config=patience
    )
    doomed = add_node(cluster, 7100)
    cluster.wait_for_nodes(timeout=300)
    ray.init(address=cluster.address, log_to_driver=False, logging_level=logging.ERROR)
    return cluster, head, doomed


def where():
    return ray.get_runtime_context().get_node_id()


def failure_of(action):
    try:
        action()
    except cloche.Error as error:
        return f"{type(error).__name__}: {error}"
    return None


def map_through_a_loss(cluster, doomed):
    """Kills the node midway, and only once it has been seen at work."""
    code = "n * n + 1, where()"
    programs = ((code, {"n": n}) for n in range(PROGRAMS))
    values, nodes, killed_at = [], set(), None
    for result in cloche.ray.map(programs, tools=[where]):
        values.append(result.value[0])
        nodes.add(result.value[1])
        if killed_at is None and len(values) >= PROGRAMS // 2 and doomed.node_id in nodes:
            cluster.remove_node(doomed, allow_graceful=False)
            killed_at = len(values)
    return {"values": values, "killed_at": killed_at}


def wait_for_both_nodes():
    """Until each has a worker that has run a program, so that both take part from the start."""
    for node in ray.nodes():
        there = {"scheduling_strategy": NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)}
        [result] = cloche.ray.map(["where()"], tools=[where], ray_options=there)
        assert result.value == node["NodeID"], result


def use_a_session(session):
    seen = {"missing_file": failure_of(lambda: session.files.read("missing"))}
    session.run("pay(3)")
    with session.fork() as twin:
        seen["fork"] = [twin.pending.tool, twin.resume(True).value]
    seen["refused"] = session.resume(False).error.name
    finished = threading.Event()

    def interrupt():
        while not finished.wait(0.1):
            session.interrupt()

    thread = threading.Thread(target=interrupt)
    thread.start()
    seen["interrupted"] = session.run("while True: pass", timeout=200).status
    finished.set()
    thread.join()
    session.close()
    return seen | {"closed": failure_of(lambda: session.run("1"))}


def cancellations():
    """How many tasks are cancelled after one that failed, and after one that gave its result."""
    with mock.patch.object(ray, "cancel", wraps=ray.cancel) as cancel:
        failure_of(lambda: list(cloche.ray.map(["1"], language="bash")))
        after_a_failure = cancel.call_count
        results = cloche.ray.map(["1", "while True: pass"], timeout=200)
        next(results)
        results.close()
        return [after_a_failure, cancel.call_count]


def main(folder):
    cluster, head, doomed = start_cluster()
    wait_for_both_nodes()
    there = {"scheduling_strategy": NodeAffinitySchedulingStrategy(doomed.node_id, soft=True)}
    pay = cloche.Tool(lambda euros: euros + 1, name="pay", approval=True)
    saved = cloche.ray.Session(tools=[pay], ray_options=there)
    saved.run("steps = iter(range(9)); next(steps)")
    saved.files.write("note", "kept")
    manual = cloche.ray.Session(checkpoint=False, ray_options=there)
    manual.run("x = 'saved'")
    manual.snapshot()
    manual.run("x = 'not saved'")

    seen = {"head": head.node_id, "doomed": doomed.node_id}
    seen["before"] = [saved.node_id, manual.node_id]
    seen["map"] = map_through_a_loss(cluster, doomed)
    seen["saved"] = [saved.run("next(steps), open('note').read()").value, saved.node_id]
    seen["manual"] = [failure_of(lambda: manual.run("x")), manual.run("x").value]
    seen["session"] = use_a_session(saved)
    mixed = cloche.ray.map(["1 / 0", "while True: pass", "bytearray(1 << 30)", "7"], timeout=5)
    seen["statuses"] = [result.status for result in mixed]
    seen["misuse"] = [
        failure_of(lambda: cloche.ray.map(["1"], memory="lots")),
        failure_of(lambda: list(cloche.ray.map([3]))),
        failure_of(lambda: list(cloche.ray.map(["1"], language="bash"))),
        failure_of(lambda: cloche.ray.Session(name="stored")),
    ]
    seen["cancellations"] = cancellations()
    Path(folder, "seen.json").write_text(json.dumps(seen))
    ray.shutdown()
    cluster.shutdown()


main(sys.argv[1])
