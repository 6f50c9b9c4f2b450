"""HTML and SVG, from the templates beside this file. Whatever goes into one stays text."""

from xref.report.screen import harmless


def render(template: str, mark: str, **values: object) -> str:
    """`mark` begins the page, so that the next one may replace it."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # slow, and seldom needed

    templates = Environment(
        loader=PackageLoader("xref.report"),
        autoescape=True,
        # Markup, such as a macro's, is a subclass of str and is left as it is.
        finalize=lambda value: harmless(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return f"{mark}\n{templates.get_template(template).render(values)}"
