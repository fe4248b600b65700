"""Gives a model that reads tiles the graph of a convolutional one as its branch.

python -m recipes.branch MODEL BRANCH    # such as: bundled fast
"""

import shutil
import sys

import numpy as np

from roughcount.counting.branch import STRIDE
from roughcount.counting.folder import BRANCH, CARD, GRAPH, checksums_in
from roughcount.counting.graph import TiledGraph
from roughcount.counting.model import Model


def attach(model: Model, branch: Model) -> None:
    cells = branch.graph(np.zeros((4 * STRIDE, 4 * STRIDE, 3), np.uint8)).map.shape
    if not isinstance(model.graph, TiledGraph) or cells != (4, 4):
        sys.exit(f"The model must read tiles, and the branch must have cells of {STRIDE} pixels.")
    folder, history = model.folder.path, model.card.history
    shutil.copyfile(branch.folder.verified(GRAPH), folder / BRANCH)
    # The card must tell of every photo that the counts now rest on.
    earlier = [run for run in branch.card.history if run.derive(teacher=False) not in history]
    card = model.card.derive(checksums=checksums_in(folder), history=(*earlier, *history))
    (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    attach(*map(Model.open, sys.argv[1:]))
