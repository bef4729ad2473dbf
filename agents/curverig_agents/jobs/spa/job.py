"""`spa`: do all steps of one trace have one shape, and how many key bits does it give away?"""

import functools
import math
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from curverig_agents.benches.base import Scope, Target, Trace
from curverig_agents.jobs.calls import checked_call
from curverig_agents.jobs.context import JobContext, Stopwatch
from curverig_agents.leakage import key_bits
from curverig_agents.leakage.align import Samples
from curverig_agents.leakage.regularity import Regularity
from curverig_agents.leakage.steps import Starts, find_pattern
from curverig_agents.stimuli import Stimulus, random_stimulus, require_right, seeded
from curverig_common.durations import duration
from curverig_common.jobs.options import Options
from curverig_common.jobs.spa import SpaResult
from curverig_common.operations.base import Operation

KEY_SHARE_SYMBOLS = "curverig_key_share"

_STEPS_WANTED = 4000
_FEWEST_TRACES, _MOST_TRACES = 8, 64
_SAMPLES_IN_ALL = 1.5e9
_SAMPLES_IN_MEMORY = 2**28
_KEPT_SAMPLES_PER_STEP = 2**16
_DRAWN_SAMPLES = 512
_NEARLY_ALL = 0.95


def run(target: Target, options: Options, context: JobContext) -> SpaResult:
    assert target.scope
    result = _attack(target, target.scope, options, context)
    result.noise, result.fixed_randomness = target.scope.noise, options.fixed_randomness
    return result


def _attack(target: Target, scope: Scope, options: Options, context: JobContext) -> SpaResult:
    operation = target.image.operation
    if not operation.secrets:
        reason = f"there is no secret in {operation.name}, so no key bits were scored"
        return SpaResult(source=target.source, regular=False, reason=reason, steps=0, has_secret=False)
    bits = operation.scalar_bits
    first = _trace(operation, options, 0)
    cycles = checked_call(target, first.stimulus).cycles
    windows = _windows(scope, cycles)
    context.log(f"one trace takes about {duration(scope.estimate_seconds([first], 1, windows, cycles))}")
    [(samples, _)] = _record(target, scope, [first])
    pattern = find_pattern(samples, len(samples) / bits)
    if pattern is None or len(starts := pattern.cut(samples)) < bits / 10:
        reason = "no step repeats in the trace, so no key bits were scored"
        return SpaResult(source=target.source, regular=False, reason=reason, steps=0)

    count = int(
        np.clip(
            min(_STEPS_WANTED / len(starts), _SAMPLES_IN_ALL / len(samples)), _FEWEST_TRACES, _MOST_TRACES
        )
    )
    traces = [_trace(operation, options, number) for number in range(1, count + 1)]
    context.log(f"{len(starts)} steps; {count} more traces train and test the reading of key bits")
    jitter = 0 if target.inspector else 2 * max(pattern.block, math.ceil(scope.samples_per_cycle))
    regularity = Regularity(samples, starts, jitter)
    offsets = _telling_offsets(samples, starts)
    processed, stopwatch, examples = _ProcessedScalars(target, cycles), Stopwatch(context, count + 1), []
    for trace, (recorded, answer) in zip(traces, _record(target, scope, traces), strict=True):
        cut = starts if target.inspector and len(recorded) == len(samples) else pattern.cut(recorded)
        regularity.compare(recorded, cut)
        examples.append(
            key_bits.Example(_steps(recorded, cut, offsets), processed.forms(trace.stimulus, answer))
        )
        stopwatch.advance(note="cutting traces")

    result = SpaResult(
        source=target.source,
        regular=regularity.flaw is None,
        reason=regularity.flaw or f"all {len(starts)} steps have one shape, in each of {count + 1} traces",
        steps=len(starts),
        step_cycles=np.rint(np.diff(starts) / scope.samples_per_cycle).astype(int).tolist(),
        step_shape=_mean_shape(samples, starts),
    )
    _score(examples, processed.bits or bits, result)
    if result.regular:
        result.reason += f"; {_caution(result)}"
    return result


def _trace(operation: Operation, options: Options, number: int) -> Trace:
    drawn = random_stimulus(operation, seeded(options.seed, "spa", number))
    stimulus = Stimulus.of(operation.for_one_trace(drawn.inputs), drawn.seed)
    return Trace(
        number, 0, stimulus._replace(seed=bytes(len(stimulus.seed))) if options.fixed_randomness else stimulus
    )


def _windows(scope: Scope, cycles: int) -> list[range]:
    samples = math.floor(cycles * scope.samples_per_cycle)
    size = max(scope.window_samples, samples if scope.noise is not None else 0)
    return [range(start, min(start + size, samples)) for start in range(0, samples, size)]


def _record(target: Target, scope: Scope, traces: Sequence[Trace]) -> Iterator[tuple[Samples, bytes]]:
    """Each whole trace in turn with its answer, with only a few in memory."""
    stimuli = [trace.stimulus for trace in traces]
    inspector = target.inspector
    answers = inspector.call_all(stimuli) if inspector else [checked_call(target, each) for each in stimuli]
    for stimulus, answer in zip(stimuli, answers, strict=True):
        require_right(target.image.operation, stimulus, answer.result)
    windows = _windows(scope, max(answer.cycles for answer in answers))
    at_once = max(1, _SAMPLES_IN_MEMORY // windows[-1].stop)
    for start in range(0, len(traces), at_once):
        pieces = [scope.record(traces[start : start + at_once], window, False)[0] for window in windows]
        for row, answer in enumerate(answers[start : start + at_once]):
            samples = np.concatenate([piece[row] for piece in pieces])
            yield samples[: math.floor(answer.cycles * scope.samples_per_cycle)], answer.result or b""


def _steps(samples: Samples, starts: Starts, offsets: Starts) -> Samples:
    return np.array([samples.take(start + offsets, mode="clip") for start in starts], samples.dtype).reshape(
        -1, len(offsets)
    )


def _telling_offsets(samples: Samples, starts: Starts) -> Starts:
    """Where steps differ in length, what follows the difference lines up only with the next step's start."""
    lengths = np.diff(starts)
    typical = int(np.median(lengths))
    offsets = np.arange(-typical if np.ptp(lengths) else 0, typical)
    return np.asarray(offsets[key_bits.loudest(_steps(samples, starts, offsets), _KEPT_SAMPLES_PER_STEP)])


def _mean_shape(samples: Samples, starts: Starts) -> list[float]:
    mean = _steps(samples, starts, np.arange(np.diff(starts).min())).mean(axis=0)
    return [round(float(part.mean()), 2) for part in np.array_split(mean, min(_DRAWN_SAMPLES, len(mean)))]


def _score(examples: Sequence[key_bits.Example], bits: int, result: SpaResult) -> None:
    examples = [example for example in examples if len(example.steps) > result.steps / 2]
    choices = key_bits.layouts(examples, bits) if len(examples) >= _FEWEST_TRACES / 2 else []
    if not choices:
        result.reason += (
            f"; {result.steps} steps fit no ladder or window over {bits} bits, so none were scored"
        )
        return
    training, testing = examples[: len(examples) * 2 // 3], examples[len(examples) * 2 // 3 :]
    result.bits_recovered, result.bits_interval, result.bits_tested, result.labels = key_bits.score(
        training, testing, choices
    )
    if ladders := [layout for layout in choices if layout.width == 1]:
        result.bits_recovered_combined = key_bits.score_pairs(training, testing, ladders).share


def _caution(result: SpaResult) -> str:
    """Some summaries give only the verdict and its reason, and "regular" alone would read as safe."""
    best = max(result.bits_recovered or 0, result.bits_recovered_combined or 0)
    if best >= _NEARLY_ALL:
        return f"even so, one trace gives away {_NEARLY_ALL:.0%} of the key or more"
    return "that is no evidence of safety, for a better attack may read more of the key"


class _ProcessedScalars:
    """What the loop works through. A blinded build names the shares of that, and a simulator reads them."""

    def __init__(self, target: Target, call_cycles: int) -> None:
        self._operation = target.image.operation
        self._half_way = call_cycles // 2
        self._shares = target.image.symbols.variables(KEY_SHARE_SYMBOLS)
        self._inspector = (target.twin() if target.twin else target).inspector if self._shares else None
        self.bits = max((8 * length for _, length in self._shares), default=None)

    def forms(self, stimulus: Stimulus, answer: bytes) -> dict[str, int]:
        if self._inspector:
            shares = self._inspector.read_during(stimulus, self._half_way, self._shares)
            values = (int.from_bytes(share, "little") for share in shares)
            return {"the blinded scalar": functools.reduce(operator.xor, values)}
        return self._operation.processed_scalars(stimulus.inputs, answer)
