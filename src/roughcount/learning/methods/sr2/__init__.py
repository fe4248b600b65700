"""SR2: an MLP encoder with scale reasoning and ranking. docs/sr2.md maps paper to code."""

from roughcount.learning.methods import Method
from roughcount.learning.methods.sr2.learner import SR2Learner
from roughcount.learning.methods.sr2.settings import PAPER, Settings

METHOD = Method(Settings, SR2Learner, presets={"paper": PAPER}, formerly={"fit_dilations": False})
