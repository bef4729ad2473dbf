"""From findings to a TVLA verdict, which claims no more than they show."""

from collections.abc import Sequence
from typing import Literal

from curverig_agents.leakage.findings import Findings
from curverig_agents.leakage.sums import FIXED, RANDOM
from curverig_agents.leakage.thresholds import detectable_effect, threshold
from curverig_common.jobs.tvla import TvlaResult
from curverig_common.results import Source


def conclude(
    findings: Findings,
    counts: Sequence[int],
    source: Source,
    alpha: float,
    doubts: Sequence[str] = (),
    timing: str | None = None,
) -> TvlaResult:
    """`counts` has each group's traces. `doubts` are faults of the capture, and `timing` a leak by it."""
    fixed, random = (sum(counts[group] for group in groups) for groups in (FIXED, RANDOM))
    samples, peak = findings.end - findings.start, findings.first_order
    effect = detectable_effect(findings.threshold, fixed, random)
    control = findings.control.t if findings.control else None
    control_failed = control is not None and control > threshold(alpha, samples, random)
    if control_failed:
        doubts = [*doubts, f"random against random also differs, with |t| = {control:.1f}"]
    if sum(stretch.end - stretch.start for stretch in findings.stretches) >= samples:
        doubts = [*doubts, "every sample lies in a marked stretch"]

    verdict: Literal["leak", "not-detected", "inconclusive"]
    if timing:
        verdict, reason = "leak", f"timing: {timing}; t is over the common part"
    elif peak.t > findings.threshold and not (control_failed and control and control >= peak.t):
        verdict = "leak"
        reason = f"|t| passes {findings.threshold:.2f} at {findings.leaking_samples:,} of {samples:,} samples"
        reason += f", though {' and '.join(doubts)}" if doubts else ""
    elif doubts:
        verdict, reason = "inconclusive", "; ".join(doubts)
    else:
        verdict = "not-detected"
        reason = f"not detected in {fixed + random:,} traces, for effects of {effect:.2f} sigma or more"

    return TvlaResult(
        source=source,
        verdict=verdict,
        reason=reason,
        traces=fixed + random,
        fixed_traces=fixed,
        samples=samples,
        alpha=alpha,
        threshold=findings.threshold,
        max_t=peak.t,
        max_t_sample=peak.sample,
        leaking_samples=findings.leaking_samples,
        second_order_max_t=findings.second_order.t,
        second_order_max_t_sample=findings.second_order.sample,
        both_halves_samples=findings.both_halves_samples,
        detectable_effect=effect,
        control_max_t=control,
        curve=findings.curve,
        stretches=findings.stretches,
    )
