import sys
from pathlib import Path

import click
from rich.progress import track

from curverig._cli.files import FILE
from curverig._cli.output import json_option, print_json, print_table, stderr
from curverig_agents.benches.simulated import simulate
from curverig_agents.harness.protocol import Answer
from curverig_agents.jobs.calls import call
from curverig_agents.stimuli import Stimulus
from curverig_common.curves import Curve
from curverig_common.errors import InputError
from curverig_common.image.reader import image_at
from curverig_common.jobs.options import parse_options
from curverig_common.operations.vectors import Vector, parse_hex, read_vectors


@click.command()
@click.argument("firmware", type=FILE)
@click.option("--vectors", "vectors_file", type=FILE, help="A JSON list of {scalar, point, result}.")
@click.option("--scalar", metavar="HEX")
@click.option("--point", metavar="HEX", help="With --scalar.  [default: the base point]")
@click.option("--max-cycles", metavar="N", help="Cycles after which a call has hung.")
@json_option
def command(
    firmware: Path,
    vectors_file: Path | None,
    scalar: str | None,
    point: str | None,
    max_cycles: str | None,
    as_json: bool,
) -> None:
    """Multiply on a simulated board, and print each result with its cycles.

    Exits with 1 if an answer is not the result that its vector expects.
    """
    image = image_at(firmware)
    vectors = _vectors(image.curve, vectors_file, scalar, point)
    target = simulate(image, parse_options({"max_cycles": max_cycles}))
    shown = track(vectors, "running", console=stderr, transient=True) if stderr.is_terminal else vectors
    answers = [call(target, Stimulus(vector.scalar, vector.point)) for vector in shown]
    verdicts = [vector.judge(answer.result) for vector, answer in zip(vectors, answers, strict=True)]
    if as_json:
        print_json([{**row, "source": target.source} for row in map(_row, vectors, answers)])
    else:
        _print_answers(vectors, answers, "pipeline estimate" if image.board.has_cache else "simulated cycles")
    if vectors_file:
        right, wrong, unchecked = map(verdicts.count, (True, False, None))
        stderr.print(f"{right:,} right, {wrong:,} wrong, {unchecked:,} with no result to check")
    if False in verdicts:
        sys.exit(1)


def _row(vector: Vector, answer: Answer) -> dict[str, object]:
    row: dict[str, object] = {"result": answer.result and answer.result.hex(), "cycles": answer.cycles}
    if vector.has_result:
        row["expected"] = vector.result and vector.result.hex()
    return row | {"correct": vector.judge(answer.result)}


def _print_answers(vectors: list[Vector], answers: list[Answer], counted: str) -> None:
    headings = ["input", counted, "result"]
    if any(vector.has_result for vector in vectors):
        headings.append("check")
    lines = (
        [vector.note, f"{cycles:,}", result.hex() if result else "refused", _check(vector, result)]
        for vector, (result, cycles) in zip(vectors, answers, strict=True)
    )
    print_table(headings, (line[: len(headings)] for line in lines), [counted])


def _check(vector: Vector, result: bytes | None) -> str:
    if not vector.has_result:
        return "not checked"
    if not vector.judge(result):
        return f"wrong: expected {vector.result.hex() if vector.result else 'a refusal'}"
    return "right in x alone" if result and vector.result and len(result) > len(vector.result) else "right"


def _vectors(curve: Curve, file: Path | None, scalar: str | None, point: str | None) -> list[Vector]:
    if file and scalar is None and point is None:
        return read_vectors(file, curve)
    if file or scalar is None:
        raise InputError("give either --vectors, or --scalar with --point")
    given = curve.base if point is None else parse_hex(point, f"the {curve.name} point", curve.point_bytes)
    secret = parse_hex(scalar, f"the {curve.name} scalar", curve.scalar_bytes)
    return [Vector("given", secret, given, None, has_result=False)]
