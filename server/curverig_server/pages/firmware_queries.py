"""Finds builds to set side by side. A firmware is those of one project, board, name and operation."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import column, func, select, table
from sqlalchemy.orm import Session, selectinload

from curverig_common.api.report import Report
from curverig_common.api.resources import BuildSummary
from curverig_server.builds.headlines import summary_of
from curverig_server.builds.reports import BuildFilter
from curverig_server.storage.models import Build, Job

MOST_RANKED = 1000

_RECENT_BUILDS = 500
_FIRMWARE = ("project", "board", "name", "operation")
_LATEST = table("latest", *map(column, ("build", "job", "curve", *_FIRMWARE)), schema="reporting")


def newest_of_each_firmware(db: Session, wanted: BuildFilter) -> list[BuildSummary]:
    """One build with figures for each firmware and source; in order of board, curve and speed."""
    exact = wanted.model_dump(include={*_FIRMWARE, "curve"}, exclude_none=True)
    newest = select(_LATEST.c.build).filter_by(job="bench", **exact).order_by(_LATEST.c.build.desc())
    ids = db.scalars(newest.limit(MOST_RANKED)).all()
    builds = db.scalars(
        select(Build).where(Build.id.in_(ids)).options(selectinload(Build.jobs).defer(Job.log))
    )
    return sorted(
        map(summary_of, builds), key=lambda each: (each.board, each.curve, each.bench_source, each.cycles)
    )


def busiest_firmware(db: Session, wanted: BuildFilter) -> BuildFilter | None:
    """`wanted`, narrowed to the board, name and operation that it matches most often of late."""
    exact = wanted.model_dump(include={*_FIRMWARE, "branch"}, exclude_none=True)
    recent = select(Build.board, Build.name, Build.operation).filter_by(**exact).order_by(Build.id.desc())
    for found, _ in Counter(db.execute(recent.limit(_RECENT_BUILDS))).most_common(1):
        return wanted.model_copy(update=found._asdict())
    return None


def earlier_build(db: Session, report: Report) -> int | None:
    """The last finished build of the same firmware on the same branch."""
    same = {field: getattr(report, field) for field in (*_FIRMWARE, "branch")}
    return db.scalar(select(func.max(Build.id)).filter_by(**same, state="done").where(Build.id < report.id))


def filter_choices(db: Session) -> dict[str, Any]:
    """The `projects` and the `operations` that have builds."""
    pairs = db.execute(select(Build.project, Build.operation).distinct()).all()
    return {
        "projects": sorted({project for project, _ in pairs if project}),
        "operations": sorted({operation for _, operation in pairs}),
    }


def names_on(db: Session, board: str | None) -> Sequence[str]:
    return db.scalars(select(Build.name).filter_by(board=board).distinct().order_by("name")).all()
