"""What the pages read besides reports and lists of builds."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Row, column, func, select, table, text
from sqlalchemy.orm import Session, selectinload

from curverig_common.api.report import Report
from curverig_common.api.resources import BuildSummary
from curverig_server.builds.headlines import summary_of
from curverig_server.builds.reports import BuildFilter
from curverig_server.queue.benches import is_online, suits
from curverig_server.settings import Settings
from curverig_server.storage.models import Bench, Build, Job

MOST_RANKED = 1000
MOST_JOBS = 50

_RECENT_BUILDS = 500
_LATEST = table(
    "latest", *map(column, ("build", "job", "project", "board", "curve", "name")), schema="reporting"
)


def newest_of_each_firmware(db: Session, wanted: BuildFilter) -> list[BuildSummary]:
    """One build with figures for each project, board, name and source; in order of board, curve and speed."""
    exact = wanted.model_dump(include={"project", "board", "curve", "name"}, exclude_none=True)
    newest = select(_LATEST.c.build).filter_by(job="bench", **exact).order_by(_LATEST.c.build.desc())
    ids = db.scalars(newest.limit(MOST_RANKED)).all()
    builds = db.scalars(
        select(Build).where(Build.id.in_(ids)).options(selectinload(Build.jobs).defer(Job.log))
    )
    return sorted(
        map(summary_of, builds), key=lambda each: (each.board, each.curve, each.bench_source, each.cycles)
    )


def busiest_firmware(db: Session, wanted: BuildFilter) -> BuildFilter | None:
    """`wanted`, narrowed to the board and name that it matches most often of late."""
    exact = wanted.model_dump(include={"project", "branch", "board", "name"}, exclude_none=True)
    recent = select(Build.board, Build.name).filter_by(**exact).order_by(Build.id.desc())
    for (board, name), _ in Counter(db.execute(recent.limit(_RECENT_BUILDS))).most_common(1):
        return wanted.model_copy(update={"board": board, "name": name})
    return None


def earlier_build(db: Session, report: Report) -> int | None:
    """The last finished build of the same firmware on the same branch."""
    same = {field: getattr(report, field) for field in ("project", "branch", "board", "name")}
    return db.scalar(select(func.max(Build.id)).filter_by(**same, state="done").where(Build.id < report.id))


def projects(db: Session) -> Sequence[str]:
    return db.scalars(select(Build.project).where(Build.project != "").distinct().order_by("project")).all()


def names_on(db: Session, board: str | None) -> Sequence[str]:
    return db.scalars(select(Build.name).filter_by(board=board).distinct().order_by("name")).all()


def unfinished_jobs(db: Session) -> Sequence[Row[Any]]:
    """The first of them, running before queued. Each row has the number of all in `total`."""
    query = """
        SELECT *, count(*) OVER () AS total, not_before > now() AS held
        FROM reporting.jobs WHERE state = 'running' OR state = 'queued'
        ORDER BY state DESC, priority DESC, build, job LIMIT :most
    """
    return db.execute(text(query), {"most": MOST_JOBS}).all()


def without_a_bench(db: Session, settings: Settings, builds: Collection[int]) -> set[tuple[int, str]]:
    """The build and name of each of their queued jobs that no working bench suits."""
    working = select(Bench.id).join(Bench.worker).where(suits(), is_online(settings), Bench.problem.is_(None))
    queued = select(Build.id, Job.name).join(Build.jobs).where(Build.id.in_(builds), Job.state == "queued")
    return {(build, name) for build, name in db.execute(queued.where(~working.exists()))}


def recent_failures(db: Session) -> Sequence[Row[Any]]:
    query = """
        SELECT * FROM reporting.jobs WHERE state = 'failed' AND finished_at > now() - interval '7 days'
        ORDER BY finished_at DESC LIMIT :most
    """
    return db.execute(text(query), {"most": MOST_JOBS}).all()
