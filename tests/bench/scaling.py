"""Whole TVLA campaigns of p256-fast, answers checked and report made, from 1,000 to 10,000 traces."""

from tests.support.campaigns import campaign_cost

COUNTS = (1_000, 10_000)
ROUNDS = 2


def measure():
    """The best round's CPU time. With its fixed costs, linear time gives a ratio under 10."""
    few, many = (
        min(
            (campaign_cost("stm32l053", "p256-fast", traces) for _ in range(ROUNDS)),
            key=lambda cost: cost.cpu_seconds,
        )
        for traces in COUNTS
    )
    return {
        "tvla_1000_traces_cpu_seconds": few.cpu_seconds,
        "tvla_10000_traces_cpu_seconds": many.cpu_seconds,
        "tvla_10000_vs_1000_traces_time": many.cpu_seconds / few.cpu_seconds,
        "tvla_10000_vs_1000_traces_memory": many.peak_bytes / few.peak_bytes,
    }
