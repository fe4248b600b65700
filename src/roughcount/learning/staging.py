"""From a trained network to a model folder: weights, graph and card."""

from pathlib import Path

from roughcount.analysis.scores import Errors
from roughcount.counting.card import Card
from roughcount.counting.folder import CARD, GRAPH, WEIGHTS
from roughcount.counting.intervals import FEWEST_PHOTOS
from roughcount.counting.model import Model
from roughcount.learning import export
from roughcount.learning.held_out import Verdict
from roughcount.learning.learner import Learner
from roughcount.learning.quantiles import Sample, fit_quantiles
from roughcount.learning.request import Request

# Files that a setting names are this machine's business, and a child is for its own scene.
_NOT_INHERITED = {"teacher", "checkpoint", "general", "glance", "blend"}


def stage_model(
    request: Request, learner: Learner, steps: int, verdict: Verdict, folder: Path
) -> None:
    context, plan, parent = learner.context, learner.plan, request.parent
    orientation = learner.orientation()
    folder.mkdir(exist_ok=True)
    _export(learner, folder)
    teachers = [
        each.derive(teacher=True)
        for each in (context.teacher.card.history if context.teacher else ())
    ]
    # An exact photo comes last, so that it stands for its copy that has only the guesses.
    trained_on = plan.trained_on + context.unlabelled + context.anchors
    this_run = request.describe(trained_on, steps, context.device.type, verdict.scores)
    request.write_card(
        folder,
        plan.preprocessing,
        verdict,
        learner.card_settings.model_dump(mode="json", exclude=_NOT_INHERITED),
        (*(parent.card.history if parent else ()), *teachers, this_run),
        # The papers' methods resize every photo as the papers do.
        keeps_scale=request.method == "density" and not plan.general,
        orientation=orientation,
    )
    if plan.general:
        card = _for_many_scenes(Model.open(folder), learner)
        (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")


def _export(learner: Learner, folder: Path) -> None:
    network, plan, progress = learner.network.cpu(), learner.plan, learner.context.progress
    progress.update("Exporting", 0.0)
    export.write_weights(network, folder / WEIGHTS, plan.public_encoder)
    rounds = plan.int8 and not plan.encoder_of
    if rounds:
        export.prepare_for_int8(network, plan)
    export.write_graph(network, plan.preprocessing, folder / GRAPH)
    view, _ = plan.preprocessing.read(max(plan.held_out, key=lambda x: x.total.count).photo.path)
    export.check_graph(network, plan.preprocessing, folder / GRAPH, view)
    if plan.encoder_of:
        export.keep_encoder(folder / GRAPH, plan.encoder_of)
    if rounds and not export.to_int8(folder / GRAPH, plan):
        progress.note("Eight bits do not suit this network, so it counts in float32.")
    progress.update("Exporting", 1.0)


def _for_many_scenes(model: Model, learner: Learner) -> Card:
    """Its card with the error of all its passes, and a range that holds from table to table."""
    samples = []
    for example in learner.context.progress.track("Fitting the range", learner.plan.held_out):
        whole = example.total.regions == ((0, 0, *example.photo.size),)
        if whole and (prediction := model.predict(example.photo.path)):
            samples.append(Sample(prediction, example.total.count, example.table))
    if len(samples) < FEWEST_PHOTOS or len({each.scene for each in samples}) < 2:
        return model.card
    *earlier, run = model.card.history
    counts = [float(each.prediction.map.sum()) for each in samples]
    errors = Errors.between(counts, [each.truth for each in samples])
    # The parent was scored on one pass, which cannot be set beside this.
    run = run.derive(validation=run.validation.derive(**vars(errors), parent_mae=None))
    return model.card.derive(range=fit_quantiles(samples), history=(*earlier, run))
