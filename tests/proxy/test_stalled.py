"""HTTP callers that stop reading."""

import asyncio

from interlock.proxy.listener import MAX_STALL_SECONDS, MAX_UNREAD_IN_ALL, SWEEP_SECONDS, drop_stalled
from tests.proxy.script import scripted, settle


class Caller:
    def __init__(self, unread, reads=0):
        self.unread, self.reads, self.dropped = unread, reads, False

    def get_write_buffer_size(self):
        self.unread -= self.reads
        return self.unread

    def abort(self):
        self.unread, self.dropped = 0, True


@scripted
async def test_only_a_caller_that_makes_no_progress_is_dropped():
    callers = [Caller(1000), Caller(1000, reads=1), Caller(0)]
    sweeping = asyncio.create_task(drop_stalled(lambda: callers))
    await settle(MAX_STALL_SECONDS / 2)
    assert not any(caller.dropped for caller in callers)
    await settle(MAX_STALL_SECONDS)
    assert [caller.dropped for caller in callers] == [True, False, False]

    callers.append(Caller(MAX_UNREAD_IN_ALL))
    await settle(3 * SWEEP_SECONDS)
    assert [caller.dropped for caller in callers[1:]] == [False, False, True]
    sweeping.cancel()
