"""Filling in HTML and SVG templates. Every value is shown as text, whatever it holds."""

import jinja2

from edge.util.terminal import printable


def render(package: str, name: str, **values: object) -> str:
    """Fill in the template of that name in the package's `templates` folder."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,  # not a macro's Markup
        trim_blocks=True,
    )
    return environment.get_template(name).render(values)
