"""HTML pages: one self-contained file each, in which users' text is always escaped."""

from pathlib import Path
from typing import Any

import jinja2

from fairadj_jax import __version__
from fairadj_jax.io.files import write_text


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill a template from `templates/`. It extends base.html, which needs a `title`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairadj_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    write_text(path, environment.get_template(template).render(version=__version__, **values))
