"""Each job's result in plain words, which claim no more than the job has shown."""

from typing import Literal, NamedTuple

from curverig_common.api.report import JobResult, is_partial, leaks_through_timing
from curverig_common.jobs.bench import BenchResult
from curverig_common.jobs.ct import CtResult
from curverig_common.jobs.spa import SpaResult
from curverig_common.jobs.tvla import TvlaResult
from curverig_server.pages.formats import secrets

Tone = Literal["good", "bad", "unsure"]

QUESTIONS = {"bench": "Answers", "ct": "Timing", "spa": "One power trace", "tvla": "Many power traces"}

_VARIED = {
    "scalar": "the scalar",
    "special-scalars": "the scalar",
    "point": "the point",
    "special-points": "the point",
}


class Verdict(NamedTuple):
    tone: Tone
    headline: str
    detail: str


def verdict_of(result: JobResult, limited: bool = False) -> Verdict:
    """`limited` says that a window or a function was asked for."""
    match result:
        case BenchResult():
            return _answers(result)
        case CtResult():
            return _timing(result)
        case SpaResult():
            return _one_trace(result)
        case TvlaResult():
            return _many_traces(result, limited)


def _answers(bench: BenchResult) -> Verdict:
    if bench.correct:
        return Verdict("good", "Correct", f"All {bench.answers_checked:,} answers match the reference.")
    detail = f"{len(bench.mismatches):,} of {bench.answers_checked:,} answers differ from the reference."
    return Verdict("unsure", "Differs on edge cases", detail)


def _timing(ct: CtResult) -> Verdict:
    detail = _sentence(ct.reason)
    if ct.verdict == "variable":
        return Verdict("bad", f"Depends on {secrets(ct.varies_with or ['scalar'])}", detail)
    if ct.verdict == "inconclusive":
        return Verdict("unsure", "Inconclusive", detail)
    # Only following the secrets through the code covers inputs that were not tried.
    return Verdict("good", "Constant time" if ct.method == "taint" else "No variation seen", detail)


def _one_trace(spa: SpaResult) -> Verdict:
    shape = _sentence(spa.reason)
    if spa.bits_recovered is None or spa.bits_interval is None:
        if spa.regular:
            return Verdict("unsure", "Regular, key bits not scored", shape)
        return Verdict(
            "bad" if spa.steps else "unsure", "Irregular" if spa.steps else "No steps found", shape
        )
    low, high = spa.bits_interval
    if low > 0.5:
        return Verdict("bad", _bits_read(spa.bits_recovered), f"Guessing gets 50%. {shape}")
    if not spa.regular:
        return Verdict("bad", "Irregular", shape)
    # The combined score has no interval of its own, but rests on as many bits.
    if (combined := spa.bits_recovered_combined or 0) > 0.5 + (high - low):
        detail = "Single samples give no more than guessing, which gets 50%, but pairs of samples do."
        return Verdict("bad", f"{_bits_read(combined)} from pairs", detail)
    return Verdict("unsure", "No better than guessing", f"This attack read {spa.bits_recovered:.1%}. {shape}")


def _many_traces(tvla: TvlaResult, limited: bool) -> Verdict:
    detail = _sentence(tvla.reason)
    if tvla.verdict == "inconclusive":
        return Verdict("unsure", "Inconclusive", detail)
    if leaks_through_timing(tvla):
        return Verdict("bad", "Leaks through timing", detail)
    if tvla.verdict == "leak":
        varied = _VARIED.get(tvla.test_set or "", "the input")
        return Verdict("bad", "Leaks", f"Power depends on {varied}: {tvla.reason}.")
    where = f" in {_part(tvla)}" if is_partial(tvla, limited) else ""
    if tvla.second_order_max_t > tvla.threshold:
        second = f"At second order |t| reaches {tvla.second_order_max_t:.1f}, which is over the threshold."
        return Verdict("unsure", f"No first-order leak detected{where}", f"{detail} {second}")
    return Verdict("unsure" if where else "good", f"No leak detected{where}", detail)


def _part(tvla: TvlaResult) -> str:
    """Rounded down, so that it never claims more than was tested."""
    if not tvla.covered_cycles:
        return "part of the traces"
    if not tvla.call_cycles:
        return "part of the call"
    start, end = tvla.covered_cycles
    tenths = 1000 * (end - start) // tvla.call_cycles
    return f"{tenths / 10:g}% of the call" if tenths else "under 0.1% of the call"


def _bits_read(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(round(100 * share, 6))}% of key bits read"


def _sentence(reason: str) -> str:
    return f"{reason[:1].upper()}{reason[1:]}."
