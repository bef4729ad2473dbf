"""Lists of builds as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator

from curverig_common.api.resources import BuildSummary
from curverig_server.builds.reports import BuildFilter, list_builds
from curverig_server.service import Service

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_PAGE = 1000


def builds_as_csv(service: Service, wanted: BuildFilter) -> Iterator[str]:
    # The byte-order mark is how Excel knows UTF-8.
    yield "\ufeff" + _lines([BuildSummary.model_fields])
    while True:
        with service.transaction() as db:
            page = list_builds(db, wanted, _PAGE)
        yield _lines(build.model_dump(mode="json").values() for build in page.items)
        if page.next is None:
            return
        wanted = wanted.model_copy(update={"before": page.next})


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """An apostrophe keeps text from being a formula, also where a locale splits cells at semicolons."""
    if not isinstance(cell, str):
        return cell
    parts = cell.split(";")
    return ";".join(
        f"'{part}" if part.lstrip(' \t\r\n"').startswith(_FORMULA_STARTS) else part for part in parts
    )
