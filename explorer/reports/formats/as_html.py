"""A document as one HTML file that loads nothing."""

import math
import re
from collections.abc import Mapping

import jinja2
from markupsafe import Markup

from explorer.reports.document import Document, Text, plain, spans

_TAGS = {"code": "<code>{}</code>", "strong": "<b>{}</b>", "symbol": "<i>{}</i>", "power": "<sup>{}</sup>"}


def html(document: Document, svgs: Mapping[str, bytes]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("explorer.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(text=_text, plain=plain, sort_key=_sort_key, kind=lambda block: type(block).__name__)
    images = {name: _inline(svg.decode()) for name, svg in svgs.items()}
    return environment.get_template("report.html.j2").render(document=document, images=images)


def _text(text: Text) -> Markup:
    return Markup().join(Markup(_TAGS.get(span.style, "{}")).format(span.text) for span in spans(text))


def _sort_key(value: object, shown: Text) -> Markup:
    """The attribute that holds a cell's number, where its text is not that number."""
    if not isinstance(value, int | float) or math.isnan(value):
        return Markup()
    number = f"{value:.7g}".replace("inf", "Infinity")
    return Markup() if number == plain(shown) else Markup(" data-v={}").format(number)


def _inline(svg: str) -> Markup:
    """Without the XML prologue, the indentation, and the group ids that every figure repeats."""
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Markup(re.sub(r">\n\s*<", "><", svg))
