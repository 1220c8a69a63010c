"""Self-contained HTML pages: no script, nothing loaded, and the same bytes from the same input."""

import io
import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": None})
    return picture.getvalue()


def _as_svg(figure: Figure) -> Markup:
    """An element for a page. Each artist's `gid` becomes its class, for the style sheet to colour.

    Draw only lines and patches. Markers, collections and clip paths get random ids.
    """
    for artist in figure.findobj():
        artist.set_clip_on(False)
    drawing, blank = io.BytesIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(drawing, format="svg", metadata=blank)
    svg = drawing.getvalue().decode()
    svg = svg[svg.index("<svg") :].replace("<g id=", "<g class=")
    # One decimal is finer than a screen shows, and keeps a crowded chart small.
    return Markup(re.sub(r"([ML]) (\d+\.?\d?)\d* (\d+\.?\d?)\d*\s+", r"\1\2 \3", svg))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


_TEMPLATES = Environment(
    loader=PackageLoader("pipeline", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(thousands="{:,}".format, counted=_counted, svg=_as_svg)


def render(template: str, **values: object) -> bytes:
    """`template` is a path under pipeline/. It extends pages/base.html, which needs a `title`."""
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace")
