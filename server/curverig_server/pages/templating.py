"""The templates, with every value escaped. The server and `check --html` share them."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from curverig_common.api.report import FINISHED, Report
from curverig_common.boards import BOARDS
from curverig_common.curves import CURVES
from curverig_common.jobs.catalogue import JOBS
from curverig_common.operations.catalogue import DEFAULT_OPERATION
from curverig_server.pages import charts
from curverig_server.pages.assets import asset, asset_url
from curverig_server.pages.formats import FILTERS

# Plotly writes styles into the page. Nothing else may come from anywhere but the page's own source.
_POLICY = "default-src 'none'; script-src {0}; style-src {0} 'unsafe-inline'; img-src {0}; base-uri 'none'"
SERVED_POLICY = _POLICY.format("'self'") + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {function.__name__: function for function in FILTERS}
templates.globals |= {
    "boards": sorted(BOARDS),
    "curves": sorted(CURVES),
    "charts": charts,
    "JOBS": JOBS,
    "QUESTIONS": {name: job.question for name, job in JOBS.items()},
    "DEFAULT_OPERATION": DEFAULT_OPERATION,
    "FINISHED": FINISHED,
    "asset_url": asset_url,
    "viewer": None,
}


def report_as_file(report: Report) -> str:
    """A build's page with all that it needs inside it."""
    page = templates.get_template("exported.html")
    return page.render(report=report, asset_url=_data_url, policy=_POLICY.format("data:"))


def media_type(name: str) -> str:
    return f"{_MEDIA_TYPES[name.rpartition('.')[2]]};charset=utf-8"


def _data_url(name: str) -> str:
    return f"data:{media_type(name)};base64,{base64.b64encode(asset(name).content).decode()}"
