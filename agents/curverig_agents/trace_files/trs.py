"""Inspector's trace sets: a header, which trsfile reads, and then a record of one size for each trace."""

import json
from pathlib import Path

import numpy as np
import trsfile
from trsfile import Header

from curverig_agents.trace_files.arrays import raw_array
from curverig_agents.trace_files.table import TraceTable, from_named, from_stored
from curverig_common.jobs.capture import CaptureOptions

_TYPES = {
    "BYTE": "u1",
    "BOOL": "u1",
    "SHORT": "<i2",
    "INT": "<i4",
    "LONG": "<i8",
    "FLOAT": "<f4",
    "DOUBLE": "<f8",
}


def read_trs(path: Path, options: CaptureOptions) -> TraceTable:
    """Labels may be in a trace's `title`, in all its `data`, or in a named parameter."""
    with trsfile.open(str(path), "r") as file:  # It checks the file's length.
        headers = file.get_headers()
    count, width = headers[Header.NUMBER_TRACES], headers[Header.NUMBER_SAMPLES]
    title, data = (headers.get(name, 0) for name in (Header.TITLE_SPACE, Header.LENGTH_DATA))
    dtype = np.dtype(headers[Header.SAMPLE_CODING].format).newbyteorder("<")
    stride = title + data + width * dtype.itemsize
    first = path.stat().st_size - count * stride

    # Where each part begins in a record, how many values it has, and their type.
    parts = {"title": (0, 1, f"S{title}"), "data": (title, data, "u1")}
    for name, defined in headers.get(Header.TRACE_PARAMETER_DEFINITIONS, {}).items():
        kind, at = _TYPES.get(defined.param_type.name), title + defined.offset
        parts[name] = (at, defined.length, kind) if kind else (at, 1, f"S{defined.length}")
    description = headers.get(Header.DESCRIPTION) or ""
    return from_named(
        {"traces", *parts},
        lambda _: from_stored(raw_array(path, first + title + data, (count, width), dtype, stride)),
        lambda name: raw_array(
            path, first + parts[name][0], (count, parts[name][1]), np.dtype(parts[name][2]), stride
        ),
        options.model_copy(update={"array": "traces"}),
        json.loads(description) if description.startswith('{"curverig_format"') else None,
    )
