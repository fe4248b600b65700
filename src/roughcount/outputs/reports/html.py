"""A report as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Iterable
from html import escape

from PIL import Image

from roughcount.core.text import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #22201d; margin: 2rem auto; padding: 0 1rem;
       max-width: 64rem }
h1 { margin-bottom: 0 } h2 { margin-top: 2.5rem }
.quiet, figcaption { color: #66625c; overflow-wrap: anywhere }
.caveat { background: #fff4dc; padding: .5rem .75rem; border-radius: 6px }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; min-width: min(40rem, 100%) }
th, td { padding: .35rem .5rem; text-align: right; border-bottom: 1px solid #e4e2de }
tr > :first-child { text-align: left }
svg { max-width: 100%; height: auto }
.photos { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)) }
figure { margin: 0 } img { width: 100%; border-radius: 6px } figcaption b { color: #22201d }
"""


def page(title: str, body: str) -> str:
    """`title` is text, and `body` is HTML."""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{text(title)}</title>
<style>{_STYLE}</style>
{body}
</html>
"""


def text(content: str) -> str:
    return escape(printable(content))


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Headings and cells are text."""

    def row(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{text(cell)}</{tag}>' for cell in cells)}</tr>\n"

    body = "".join(row("td", cells) for cells in rows)
    return f'<div class="table"><table><thead>{row("th", headings)}</thead>{body}</table></div>'


def data_address(image: Image.Image, file_format: str = "JPEG") -> str:
    encoded = io.BytesIO()
    image.save(encoded, file_format, quality=85)
    return (
        f"data:image/{file_format.lower()};base64,{base64.b64encode(encoded.getvalue()).decode()}"
    )
