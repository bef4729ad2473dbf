"""The process that analyses one uploaded capture, in the folder that an analyst has filled."""

import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

from curverig_agents.agent.analyst import LEASE_FILE, OUTCOME_FILE, file_path
from curverig_agents.leakage.recorded import analyse_files
from curverig_common.api.captures import CaptureLease, CaptureOutcome
from curverig_common.api.messages import MAX_TEXT
from curverig_common.errors import CurverigError


def main(folder: Path, most_gib: int) -> None:
    with suppress(ValueError):  # The limit is lower already.
        resource.setrlimit(resource.RLIMIT_DATA, (most_gib << 30, most_gib << 30))
    os.chdir(folder)  # So that messages name the files as their user knows them.
    lease = CaptureLease.model_validate_json(Path(LEASE_FILE).read_bytes())
    try:
        files = {part: file_path(lease, part) for part in lease.files}
        outcome = CaptureOutcome(tvla=analyse_files(files, lease.options))
    except CurverigError as error:
        outcome = CaptureOutcome(error=str(error)[:MAX_TEXT].encode(errors="replace").decode())
    except MemoryError:
        outcome = CaptureOutcome(error=f"its analysis needs over {most_gib} GiB: run curverig tvla locally")
    Path(OUTCOME_FILE).write_text(outcome.model_dump_json(), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
