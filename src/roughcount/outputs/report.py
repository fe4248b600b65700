"""An evaluation as one HTML page that needs no other file."""

import base64
import io
from html import escape

from PIL import Image

from roughcount.analysis.scores import Evaluation, Prediction
from roughcount.core.estimate import Estimate
from roughcount.outputs.heatmaps import annotation, overlaid, preview
from roughcount.outputs.plot import COLOURS, Axis, Plot
from roughcount.outputs.scores import HEADINGS, caveats, score_rows
from roughcount.outputs.text import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #22201d; margin: 2rem auto; padding: 0 1rem;
       max-width: 64rem }
h1 { margin-bottom: 0 } h2 { margin-top: 2.5rem }
.quiet, figcaption { color: #66625c; overflow-wrap: anywhere }
.caveat { background: #fff4dc; padding: .5rem .75rem; border-radius: 6px }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; width: 100%;
        max-width: 40rem }
th, td { padding: .35rem .5rem; text-align: right; border-bottom: 1px solid #e4e2de }
tr > :first-child { text-align: left } tbody tr:first-child { font-weight: 600 }
svg { max-width: 40rem }
.photos { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)) }
figure { margin: 0 } img { width: 100%; border-radius: 6px } figcaption b { color: #22201d }
"""


def data_address(image: Image.Image, file_format: str = "JPEG") -> str:
    encoded = io.BytesIO()
    image.save(encoded, file_format, quality=85)
    return (
        f"data:image/{file_format.lower()};base64,{base64.b64encode(encoded.getvalue()).decode()}"
    )


def report_html(evaluation: Evaluation, model: str, table: str) -> str:
    rows = "".join(
        f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in score_rows(evaluation)
    )
    notes = "".join(f'<p class="caveat">{_text(note)}</p>' for note in caveats(evaluation))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evaluation on {_text(table)}</title>
<style>{_STYLE}</style>
<h1>Evaluation</h1>
<p class="quiet">Model: {_text(model)}. Labels: {_text(table)}.</p>
{notes}
<h2>Errors by crowd size</h2>
<table><thead><tr>{"".join(f"<th>{name}</th>" for name in HEADINGS)}</tr></thead>
<tbody>{rows}</tbody></table>
<h2>Count against label</h2>
<p class="quiet">Each line is a 90% range. A right count lies on the diagonal.</p>
{_scatter(evaluation.predictions)}
<h2>Largest errors</h2>
<div class="photos">{"".join(_figure(*pair) for pair in evaluation.worst)}</div>
</html>
"""


def _scatter(predictions: list[Prediction]) -> str:
    top = max(max(each.high, each.label) for each in predictions)
    bottom = min(min(each.low, each.label) for each in predictions)
    steps = [0, *(factor * 10**power for power in range(13) for factor in (1, 3))]
    first = max(step for step in steps if step <= bottom)
    last = min((step for step in steps if step > top), default=steps[-1])
    ticks = [step for step in steps if first <= step <= last]
    plot = Plot(
        Axis("Label", ticks, logarithmic=True), Axis("Count", ticks, logarithmic=True), 640, 560
    )
    plot.line([(first, first), (last, last)], "#99958e", 1)
    plot.legend("Label inside the range", COLOURS[1])
    plot.legend("Outside", COLOURS[0])
    for each in predictions:
        colour = COLOURS[1] if each.low <= each.label <= each.high else COLOURS[0]
        plot.line([(each.label, each.low), (each.label, each.high)], colour, 1, opacity=0.3)
        plot.line([(each.label, each.count)], colour, 5, opacity=0.8)
    return plot.svg()


def _figure(prediction: Prediction, estimate: Estimate) -> str:
    image = preview(prediction.path, 800)
    picture = data_address(overlaid(image, annotation(estimate, image.size, None)))
    name = _text(f"{prediction.path.parent.name}/{prediction.path.name}")
    return (
        f'<figure><img src="{picture}" alt="Heat map of {name}"><figcaption>'
        f"<b>Label {prediction.label:,.0f}, count {prediction.count:,.0f}</b><br>{name}"
        "</figcaption></figure>"
    )


def _text(text: str) -> str:
    return escape(printable(text))
