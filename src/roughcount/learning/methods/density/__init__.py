"""`density`: an encoder and small heads whose map must sum to each region's label."""

from roughcount.errors import TrainingError
from roughcount.learning.context import Context
from roughcount.learning.learner import Learner
from roughcount.learning.methods import Method
from roughcount.learning.methods.density.assembly import skipped_by_parent, starts_with_relu
from roughcount.learning.methods.density.frozen import FrozenLearner
from roughcount.learning.methods.density.pooled import PooledLearner
from roughcount.learning.methods.density.settings import PRESETS, Settings
from roughcount.learning.methods.density.tuned import TunedLearner


def _start(context: Context, settings: Settings) -> Learner:
    settings = settings.completed()
    if settings.relu != starts_with_relu(context) and (settings.frozen or not settings.relu):
        raise TrainingError("relu can only be turned on, and only while the encoder is fine-tuned.")
    skipped = set(skipped_by_parent(context))
    if missing := skipped - set(settings.skip):
        raise TrainingError(f"skip must include {min(missing)}, which the starting model lacks.")
    if context.parent and settings.frozen and skipped != set(settings.skip):
        raise TrainingError("With --from, skip needs an encoder that is fine-tuned, not frozen.")
    if settings.blend < 1 and not (context.parent and settings.general):
        raise TrainingError("blend needs --from, and --preset bundled or fast.")
    if not settings.frozen:
        return TunedLearner(context, settings)
    if settings.overview and (settings.general or not context.parent):
        return PooledLearner(context, settings)
    if settings.general:
        raise TrainingError("general needs frozen=false, or overview.")
    return FrozenLearner(context, settings)


METHOD = Method(Settings, _start, PRESETS)
