"""Filling in HTML and SVG templates. Every value is shown as text, whatever it holds."""

import re

import jinja2

from edge.util.terminal import DIRECTION_CONTROLS, printable


def render(package: str, name: str, **values: object) -> str:
    """Fill in the template of that name in the package's `templates` folder."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: _shown(value) if type(value) is str else value,  # not a macro's Markup
        trim_blocks=True,
    )
    return environment.get_template(name).render(values)


def _shown(text: str) -> str:
    """Pasted text brings tabs, line breaks and unseen controls of direction with it."""
    return printable(re.sub(r"[\t\n\r\u2028\u2029]", " ", re.sub(f"[{DIRECTION_CONTROLS}]", "", text)))
