"""Which traces of one file are of the fixed class."""

import itertools
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curverig_agents.trace_files import numpy_files
from curverig_agents.trace_files.arrays import sliced
from curverig_agents.trace_files.cells import lines_of
from curverig_agents.trace_files.formats import blamed_on, require_stored
from curverig_agents.trace_files.table import TraceTable, one_for_each
from curverig_agents.trace_files.text import LABEL_HEADERS
from curverig_common.errors import InputError

_MOST_TITLES = 100


def read_labels(path: Path, table: TraceTable) -> NDArray[Any]:
    """From .npy, or from text with the labels on one line or one to a line."""
    require_stored(path)
    with path.open("rb") as file, blamed_on(path):
        if file.read(len(numpy_files.MAGIC)) == numpy_files.MAGIC:
            return one_for_each(numpy_files.open_npy(path), table)
        labels = np.array(_from_text(path, len(table.samples)), object)
        return one_for_each(sliced(labels.shape, labels.dtype, labels.__getitem__), table)


def _from_text(path: Path, count: int) -> list[str]:
    lines = list(itertools.islice(lines_of(path), count + _MOST_TITLES + 1))
    if len(lines) > count + _MOST_TITLES:
        raise InputError(f"there are over {count + _MOST_TITLES:,} labels for {count:,} traces")
    if len(lines) == 1 or (len(lines) == 2 < count and len(lines[1].cells) == count):
        return lines[-1].cells
    # The lines to spare are titles and a header, unless they read like the labels.
    head, body = lines[:-count], lines[-count:]
    header = [cell.lower() for cell in head[-1].cells] if head else []
    named = [at for at, name in enumerate(header) if name in LABEL_HEADERS]
    column = slice(named[0], named[0] + 1) if len(named) == 1 and len(header) > 1 else slice(None)
    labels = [" ".join(line.cells[column]) for line in lines]
    spelt = [_spelling(label) for label in labels]
    counts = Counter(spelt[len(head) :])
    if any(each in counts for each in spelt[: len(head)]):
        return labels
    if len(counts) > 2 and len(body) == count:
        usual = dict(counts.most_common(2))
        at = next(at for at in range(len(head), len(lines)) if spelt[at] not in usual)
        raise InputError(
            f"the labels must have two values, and line {lines[at].number} has a third, {labels[at][:40]!r}. "
            "Give one label to a line, or head their column `label`"
        )
    return labels[len(head) :]


def is_fixed(labels: NDArray[Any], fixed_label: str | None) -> NDArray[np.bool_]:
    values, which = np.unique(labels, return_inverse=True)
    spelt = [_spelling(value) for value in values.tolist()]
    distinct = sorted(set(spelt))
    listed = ", ".join(repr(each[:40]) for each in distinct[:6]) + (" and more" if distinct[6:] else "")
    if len(distinct) != 2:
        raise InputError(f"the labels must have two values, one for each class, and have {listed}")
    if fixed_label is None or _spelling(fixed_label) not in distinct:
        raise InputError(f"the labels are {listed}: say with --fixed-label which marks the fixed class")
    return np.asarray(np.array([each == _spelling(fixed_label) for each in spelt])[which])


def _spelling(label: object) -> str:
    """The same for 1, 1.0 and True, and for either case."""
    text = (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip().lower()
    with suppress(ValueError):
        if (number := float(text)).is_integer():
            return str(int(number))
    return {"true": "1", "false": "0"}.get(text, text)
