"""ProgRoCC: CLIP reads a tile's count digit by digit. docs/progrocc.md maps paper to code."""

from roughcount.learning.methods import Method
from roughcount.learning.methods.progrocc.learner import ProgRoCCLearner
from roughcount.learning.methods.progrocc.settings import PAPER, Settings

METHOD = Method(Settings, ProgRoCCLearner, presets={"paper": PAPER}, formerly={"depth": 1.0})
