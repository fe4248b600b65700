"""Counting and training with two real workers on loopback."""

import json
import os
import subprocess
import sys

import pytest
from support.commands import run, start, wait_for
from support.discs import disc_table
from support.ink import save_squares, squares
from support.learners import TINY_VIT
from support.videos import write_video

import roughcount

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif(sys.platform != "linux", reason="uses the loopback interface by name"),
]


@pytest.fixture
def ray_cluster(monkeypatch, tmp_path):
    """A head that does no counting, and two nodes of one core."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps every node on loopback.
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray saves its access token there.
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 100_000_000, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
    yield cluster, [cluster.add_node(num_cpus=1, **small) for _ in range(2)]
    cluster.shutdown()


def test_a_cluster_that_loses_a_node_gives_the_records_of_a_local_run(
    ray_cluster, ink_model, tmp_path
):
    import psutil

    cluster, nodes = ray_cluster
    for number in range(400):
        save_squares(tmp_path / f"in/{number}.png", number % 200)
    write_video(tmp_path / "in/clip.mp4", [squares(number) for number in range(1, 12)])
    (tmp_path / "in/50.png").write_text("damaged")
    zones = {"size": [320, 192], "zones": {"left": {"points": [[0, 0], [40, 0], [0, 192]]}}}
    (tmp_path / "zones.json").write_text(json.dumps(zones))
    command = ["count", "in", "--model", ink_model, "--zones=zones.json", "--heatmaps=heat"]

    def busy_node():
        for node in nodes:
            raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
            if any("_Worker" in " ".join(each.cmdline()) for each in raylet.children()):
                return node
        return None

    output = ["--format=jsonl", "--cluster", cluster.address]
    process = start(*command, *output, cwd=tmp_path, stdout=subprocess.PIPE)
    first = process.stdout.readline()
    cluster.remove_node(wait_for(busy_node), allow_graceful=False)
    assert len(list((tmp_path / "heat").iterdir())) < 400, "the node was lost too late to matter"
    rest = process.stdout.read()

    assert process.wait() == 1
    assert first + rest == run(*command, "--format=jsonl", cwd=tmp_path).stdout


def test_an_address_without_a_cluster_is_refused(ink_model, tmp_path, free_port):
    photo = save_squares(tmp_path / "a.png", 1)
    result = run("count", photo, "--model", ink_model, "--cluster", f"127.0.0.1:{free_port}")
    assert result.returncode == 2 and "No Ray cluster" in result.stderr


def test_accelerate_launches_two_processes_that_train_one_model(tmp_path, free_port):
    guesses = disc_table(tmp_path / "discs", 40, noise=0.2)
    # Without MPI, only --multi_gpu starts several processes. The variable keeps them on the CPU.
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launch += ["--num_processes=2", "--main_process_ip=127.0.0.1"]
    launch += [f"--main_process_port={free_port}", "--mixed_precision=fp16"]
    train = ["--module", "roughcount", "train", guesses, "--output", tmp_path / "m", "--epochs=6"]
    train += [f"--set={name}={json.dumps(value)}" for name, value in TINY_VIT.items()]
    environment = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "ACCELERATE_USE_CPU": "true"}
    summary = subprocess.check_output(
        [*launch, *train], env=os.environ | environment, text=True, timeout=300
    )
    assert summary.count("Saved") == 1
    # One process alone would take 60 steps.
    assert roughcount.load(tmp_path / "m").card.history[-1].steps == 30
