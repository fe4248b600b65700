"""Charts as SVG, all in one style."""

import io
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roughcount.core.text import printable

COLOURS = ("#b5306f", "#1f6fb2", "#c77700", "#2b8560", "#6b4fbb", "#6b6b6b")

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#99958e",
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9.5,
    "grid.color": "#e4e2de",
    "svg.fonttype": "none",
    "svg.hashsalt": "roughcount",  # The same data gives the same file.
    "text.parse_math": False,  # Names may hold dollar signs.
}
_PIXELS_PER_INCH = 96
_MOST_IN_LEGEND = 12
# The style is global to matplotlib, and the page draws from several threads.
_DRAWING = threading.Lock()


def svg(draw: Callable[[Figure], None], width: int, height: int) -> str:
    """The `<svg>` element, of this size in pixels, that `draw` fills."""
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Text stays text, and the viewer's fonts draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH), layout="constrained")
        draw(figure)
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text := io.StringIO(), format="svg", metadata=unsigned)
    return text.getvalue()[text.getvalue().index("<svg") :]


def legend(axes: Axes, named: Sequence[tuple[str, Artist]]) -> None:
    """Above the plot. Names are the user's, so long ones are cut."""
    named = named[:_MOST_IN_LEGEND]
    names = [printable(name if len(name) <= 28 else f"…{name[-27:]}") for name, _ in named]
    columns = max(1, int(axes.figure.bbox.width / (50 + 8 * max(map(len, names), default=0))))
    handles = [artist for _, artist in named]
    axes.legend(
        handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False
    )
