import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings
from support.ink import write_ink_model

import roughcount

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Under `pytest -n`, each worker keeps to one core. Thread pools that share cores spin and wait.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ROUGHCOUNT_DATA"):
        pytest.skip("ROUGHCOUNT_DATA is not set")
    return Path(os.environ["ROUGHCOUNT_DATA"])


@pytest.fixture(scope="session")
def ink_model(tmp_path_factory):
    return write_ink_model(tmp_path_factory.mktemp("models") / "ink")


@pytest.fixture(scope="session")
def ink(ink_model):
    return roughcount.load(ink_model)


@pytest.fixture(scope="session")
def bundled():
    return roughcount.load()


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
