import pytest
from support.discs import disc_table
from support.learners import TINY_CNN, start_learner

from roughcount.learning import loop

resource = pytest.importorskip("resource")


def test_a_checkpoint_on_a_full_disk_is_an_error_that_the_command_explains(tmp_path):
    learner = start_learner("density", disc_table(tmp_path / "discs", 12), tmp_path, TINY_CNN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            loop._save(learner, learner.optimisers(), loop._Position())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(learner.context.workspace.path.glob(".*.part*"))
