"""Steps keep their order whether or not they have to wait."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from interlock.proxy.tasks import MAX_QUEUED_MESSAGES, Backpressure, SerialQueue, TaskSet


@given(st.lists(st.integers(0, 3), max_size=40))
def test_a_queue_keeps_order_and_holds_back_its_source_while_it_is_behind(waits):
    async def run():
        done, tasks, backpressure = [], TaskSet(), Backpressure()
        queue = SerialQueue(tasks, backpressure)

        async def step(number):
            for _ in range(waits[number]):
                await asyncio.sleep(0)
            done.append(number)

        for number in range(len(waits)):
            queue.run(step(number))
        at_once = next((number for number, turns in enumerate(waits) if turns), len(waits))
        assert len(done) == at_once
        assert backpressure.released.is_set() == (len(waits) - at_once - 1 <= MAX_QUEUED_MESSAGES)
        await tasks.finish(60)
        assert (done, backpressure.released.is_set()) == (list(range(len(waits))), True)

    asyncio.run(run())
