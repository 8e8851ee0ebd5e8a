"""Steps keep their order whether or not they have to wait."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from interlock.proxy.flow import MAX_QUEUED_MESSAGES, Brake, Lane
from interlock.wire.mcp.jobs import Jobs


@given(st.lists(st.integers(0, 3), max_size=40))
def test_a_lane_keeps_order_and_brakes_its_source_while_it_is_behind(waits):
    async def run():
        done, jobs, brake = [], Jobs(), Brake()
        lane = Lane(jobs, brake)

        async def step(number):
            for _ in range(waits[number]):
                await asyncio.sleep(0)
            done.append(number)

        for number in range(len(waits)):
            lane.run(step(number))
        at_once = next((number for number, turns in enumerate(waits) if turns), len(waits))
        assert len(done) == at_once
        assert brake.released.is_set() == (len(waits) - at_once - 1 <= MAX_QUEUED_MESSAGES)
        await jobs.finish(60)
        assert (done, brake.released.is_set()) == (list(range(len(waits))), True)

    asyncio.run(run())
