"""What a job keeps in storage: its checkpoint, and its raw traces."""

from typing import IO
from uuid import UUID

from curverig_server.builds.lifecycle import find_build
from curverig_server.errors import Conflict, NotFound
from curverig_server.queue.leasing import held_job
from curverig_server.service import Service
from curverig_server.storage.objects import job_key


def save_checkpoint(service: Service, token_id: int, lease_id: UUID, content: IO[bytes], sha256: str) -> None:
    """The old checkpoint goes only after the database names the new one, so a crash leaves one of them."""
    with service.transaction() as db:
        job = held_job(db, token_id, lease_id)
        if job.bench is None:
            raise Conflict("the job runs on no bench, and keeps no checkpoint")
        job.has_files = True
    service.storage.put(job_key(job.id, "checkpoints", sha256), content)
    with service.transaction() as db:
        job = held_job(db, token_id, lease_id)
        assert job.bench
        replaced, job.checkpoint, job.checkpoint_origin = job.checkpoint, sha256, job.bench.origin
        if replaced != sha256:
            job.setbacks = min(job.setbacks, int(job.state == "queued"))  # It is getting somewhere.
    if replaced and replaced != sha256:
        service.storage.delete(job_key(job.id, "checkpoints", replaced))


def checkpoint_key(service: Service, token_id: int, lease_id: UUID) -> str:
    with service.transaction() as db:
        job = held_job(db, token_id, lease_id)
    if job.checkpoint is None:
        raise NotFound("the job has no checkpoint")
    return job_key(job.id, "checkpoints", job.checkpoint)


def save_trace_file(service: Service, token_id: int, lease_id: UUID, name: str, content: IO[bytes]) -> None:
    """With the job locked, so that an agent which has lost it cannot overwrite its successor's traces."""
    with service.transaction() as db:
        job = held_job(db, token_id, lease_id)
        if not job.keep_traces:
            raise Conflict("the job was not asked to keep its traces")
        job.has_files = True
        service.storage.put(job_key(job.id, "traces", name), content)


def trace_key(service: Service, token_id: int, lease_id: UUID, name: str) -> str:
    with service.transaction() as db:
        return job_key(held_job(db, token_id, lease_id).id, "traces", name)


def finished_traces(service: Service, build_id: int) -> str:
    """Their folder in storage."""
    with service.transaction() as db:
        job = next((job for job in find_build(db, build_id).jobs if job.name == "tvla"), None)
    if job is None or not job.keep_traces:
        raise NotFound(f"build {build_id} was not submitted with keep_traces")
    if job.state != "done":
        raise Conflict(f"the campaign of build {build_id} is {job.state}, not done")
    if not job.has_files:
        raise NotFound(f"the traces of build {build_id} are past their retention")
    return job_key(job.id, "traces")
