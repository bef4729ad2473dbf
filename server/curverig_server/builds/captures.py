"""Uploaded captures. The server only stores them: an agent leases each, reads it and sends the result."""

from collections.abc import Mapping
from datetime import timedelta
from typing import IO
from uuid import UUID, uuid4

from sqlalchemy import func, or_, select, update
from sqlalchemy.orm import Session

from curverig_common.api.captures import (
    CaptureLease,
    CaptureOptions,
    CaptureOutcome,
    CaptureReport,
    CaptureSummary,
    Part,
)
from curverig_common.api.report import FINISHED
from curverig_common.api.resources import Page
from curverig_server.errors import Conflict, Forbidden, NotFound, QueueFull
from curverig_server.service import Service
from curverig_server.settings import Settings
from curverig_server.storage.database import storable
from curverig_server.storage.models import Capture

_MOST_WAITING = 100
_FOLDER = "captures"
_REPORTED = ("id", "state", "files", "options", "created_at", "error", "tvla")


def file_key(capture: int, part: Part) -> str:
    return f"{_FOLDER}/{capture}/{part}"


def check_room(service: Service) -> None:
    with service.transaction() as db:
        if db.scalars(select(func.count()).where(Capture.state.not_in(FINISHED))).one() >= _MOST_WAITING:
            raise QueueFull(f"{_MOST_WAITING} captures are waiting already")


def submit(service: Service, files: Mapping[Part, tuple[str, IO[bytes]]], options: CaptureOptions) -> int:
    """`files` has each one's name and content. The row comes first, so that retention finds them."""
    check_room(service)
    with service.transaction() as db:
        capture = Capture(
            state="queued",
            files={part: storable(name)[-200:] for part, (name, _) in files.items()},
            options=options.model_dump(mode="json"),
            needs=options.needs(),
        )
        db.add(capture)
    changes: dict[str, object] = {"state": "failed", "error": "its files could not be stored"}
    try:
        for part, (_, content) in files.items():
            service.storage.put(file_key(capture.id, part), content)
        changes = {"free_at": func.now()}
    finally:
        with service.transaction() as db:
            db.execute(update(Capture).filter_by(id=capture.id).values(changes))
    return capture.id


def report_of(db: Session, capture_id: int) -> CaptureReport:
    capture = db.get(Capture, capture_id)
    if capture is None:
        raise NotFound(f"there is no capture {capture_id}")
    report = CaptureReport.model_validate({field: getattr(capture, field) for field in _REPORTED})
    if capture.needs and capture.state == "queued":
        report.waiting = f"waiting for an agent that is new enough to know {', '.join(capture.needs)}"
    return report


def list_captures(db: Session, before: int | None, limit: int) -> Page[CaptureSummary]:
    """Newest first."""
    headlines = (Capture.tvla[field].label(field) for field in ("source", "verdict", "traces", "max_t"))
    partial = Capture.options["window"].astext.is_not(None).label("partial")
    about = (Capture.id, Capture.state, Capture.files, Capture.created_at, Capture.error, Capture.scope)
    query = select(*about, partial, *headlines)
    if before:
        query = query.where(Capture.id < before)
    rows = db.execute(query.order_by(Capture.id.desc()).limit(limit + 1)).all()
    items = [CaptureSummary.model_validate(row, from_attributes=True) for row in rows[:limit]]
    return Page(items=items, next=items[-1].id if len(rows) > limit else None)


def lease_next(db: Session, settings: Settings, token_id: int, understood: list[str]) -> CaptureLease | None:
    free = select(Capture).where(
        Capture.has_files,
        Capture.state.not_in(FINISHED),
        Capture.free_at <= func.now(),
        Capture.needs.contained_by(understood),
    )
    while capture := db.scalar(free.order_by(Capture.id).limit(1).with_for_update(skip_locked=True)):
        if capture.attempts >= settings.max_attempts:
            capture.state, capture.error = "failed", f"its agent fell silent on {capture.attempts} attempts"
            continue
        capture.state, capture.lease_id, capture.token_id = "running", uuid4(), token_id
        capture.attempts += 1
        renew(capture, settings)
        return CaptureLease(
            id=capture.lease_id,
            capture=capture.id,
            files=capture.files,
            options=capture.options,
            seconds=settings.lease_seconds,
        )
    return None


def held(db: Session, token_id: int, lease_id: UUID) -> Capture:
    """The lease's capture, locked. An expired lease is good until the capture goes to another."""
    capture = db.scalar(select(Capture).filter_by(lease_id=lease_id).with_for_update())
    if capture and capture.token_id != token_id:
        raise Forbidden("that lease belongs to another token")
    if capture is None or capture.state != "running":
        raise Conflict("the lease is over: its capture is finished, or has gone to another agent")
    return capture


def renew(capture: Capture, settings: Settings) -> None:
    capture.free_at = func.now() + timedelta(seconds=settings.lease_seconds)


def finish(capture: Capture, outcome: CaptureOutcome) -> None:
    if outcome.tvla:
        capture.state, capture.tvla = "done", outcome.tvla.model_dump(mode="json")
        capture.scope = outcome.tvla.scope
    else:
        capture.state, capture.error = "failed", storable(outcome.error)


def drop_capture_files(service: Service) -> None:
    """They go once the result is in, or when they have waited too long for one."""
    days = service.settings.keep_captures_days
    spent = or_(Capture.state.in_(FINISHED), Capture.created_at < func.now() - timedelta(days=days))
    with service.transaction() as db:
        for capture in db.scalars(
            select(Capture).where(Capture.has_files, spent).with_for_update(skip_locked=True)
        ):
            service.storage.delete_folder(f"{_FOLDER}/{capture.id}")
            capture.has_files = False
            if capture.state not in FINISHED:
                capture.state, capture.error = "failed", f"no agent analysed it within {days:g} days"
