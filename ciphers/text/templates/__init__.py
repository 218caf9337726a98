"""The templates of what `export` writes."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined


def plain(text: object) -> str:
    """A user's text, with what Markdown would act on escaped."""
    return re.sub(r"([\\`*_<>\[\]|&#])", r"\\\1", " ".join(str(text).split()))


def render(name: str, package: str = "ciphers.text", /, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(package),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["plain"] = plain
    return environment.get_template(name).render(values)
