"""An evaluation as a page: the scores, count against label, and the largest errors."""

from functools import partial

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from roughcount.analysis.scores import Evaluation, Scored
from roughcount.core.drawing import overlaid
from roughcount.core.estimate import Estimate
from roughcount.outputs.charts import COLOURS, legend, svg
from roughcount.outputs.heatmaps import preview
from roughcount.outputs.reports.html import data_address, page, table, text
from roughcount.outputs.scores import HEADINGS, caveats, class_rows, score_rows


def report_html(evaluation: Evaluation, model: str, labels: str) -> str:
    notes = "".join(f'<p class="caveat">{text(note)}</p>' for note in caveats(evaluation))
    rows = class_rows(evaluation)
    classes = f"<h2>Errors by class</h2>\n{table(rows[0], rows[1:])}" if rows else ""
    body = f"""<h1>Evaluation</h1>
<p class="quiet">Model: {text(model)}. Labels: {text(labels)}.</p>
{notes}
<h2>Errors by crowd size</h2>
{table(HEADINGS, score_rows(evaluation))}
{classes}
<h2>Count against label</h2>
<p class="quiet">Each line is a 90% range. A right count lies on the diagonal.</p>
{svg(partial(_scatter, evaluation.predictions), 640, 560)}
<h2>Largest errors</h2>
<div class="photos">{"".join(_figure(*pair) for pair in evaluation.worst)}</div>"""
    return page(f"Evaluation on {labels}", body)


def _scatter(predictions: list[Scored], figure: Figure) -> None:
    values = np.array([(each.label, each.count, each.low, each.high) for each in predictions])
    inside = (values[:, 2] <= values[:, 0]) & (values[:, 0] <= values[:, 3])
    ends = 0.8 * values.min(), 1.2 * values.max() + 1
    axes = figure.add_subplot(xlabel="Label", ylabel="Count", xlim=ends, ylim=ends)
    for axis, set_scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
        set_scale("symlog", linthresh=1, linscale=0.3)
        axis.set_major_locator(ticker.SymmetricalLogLocator(base=10, linthresh=1, subs=(1, 3)))
        axis.set_major_formatter("{x:,.10g}")
    axes.plot(ends, ends, color="#99958e", linewidth=1)
    named = []
    for name, chosen, colour in (
        ("Label inside the range", inside, COLOURS[1]),
        ("Outside", ~inside, COLOURS[0]),
    ):
        labels, counts, lows, highs = values[chosen].T
        axes.vlines(labels, lows, highs, color=colour, linewidth=1, alpha=0.3)
        named.append((name, axes.scatter(labels, counts, 12, color=colour, alpha=0.8)))
    legend(axes, named)


def _figure(prediction: Scored, estimate: Estimate) -> str:
    image = preview(prediction.path, 800)
    picture = data_address(overlaid(image, estimate.layer(image.size, marks=False)))
    name = text(f"{prediction.path.parent.name}/{prediction.path.name}")
    return (
        f'<figure><img src="{picture}" alt="Heat map of {name}"><figcaption>'
        f"<b>Label {prediction.label:,.0f}, count {prediction.count:,.0f}</b><br>{name}"
        "</figcaption></figure>"
    )
