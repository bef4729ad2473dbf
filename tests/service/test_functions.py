"""A function with no harness, on its way through the service."""

import pytest

from curverig_common.api.client import Refused
from curverig_common.api.messages import BenchOffer, Registration
from tests.support.programs import COMPARISONS, linked

CALL = {"board": "stm32l053", "entry": "early", "arg": ("secret:16", "public:16")}


def submit(server, **changes):
    return server.client.submit(linked(COMPARISONS, "stm32l053"), CALL | changes)


def test_only_a_simulator_of_this_release_gets_it(server):
    build = submit(server, jobs="ct")
    assert server.worker("physical", source="measured").lease() is None
    assert server.worker("emulated", source="simulated").lease() is None

    offer = BenchOffer(name="one", board="stm32l053", source="simulated", jobs=["ct"], simulator="0.1.0")
    released = server.worker("released")
    registration = Registration(agent="released", benches=[offer])
    released.id = released.client.request("POST", "/workers", registration).json()["worker"]
    assert released.lease() is None

    lease = server.worker("current", simulator="any").lease()
    assert (lease.build, lease.options.entry, lease.options.arg) == (build.id, "early", CALL["arg"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": "physical"}, "only a simulated bench"),
        ({"entry": None, "arg": None}, "--board, --entry and --arg"),
        ({"entry": "absent"}, "unknown function"),
    ],
)
def test_what_cannot_run_is_refused_at_once(server, changes, message):
    with pytest.raises(Refused, match=message):
        submit(server, **changes)
