"""A build's state follows its jobs'. Jobs are always locked before their build."""

from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from curverig_common.api.report import FINISHED, State
from curverig_server.storage.models import Build, Job


def update_state(db: Session, build_id: int) -> None:
    """Derives the build's state from its jobs'. The lock makes the last of two finishing jobs see both."""
    db.flush()
    build = db.get_one(Build, build_id, with_for_update={"key_share": True}, populate_existing=True)
    build.state = _overall(set(db.scalars(select(Job.state).where(Job.build_id == build_id))))
    build.finished_at = datetime.now(UTC) if build.state in FINISHED else None
    build.announce_at, build.announce_tries = build.finished_at, 0


def _overall(states: set[State]) -> State:
    if not states <= FINISHED:
        return "queued" if states == {"queued"} else "running"
    return "failed" if "failed" in states else "cancelled" if "cancelled" in states else "done"
