"""When held bytes that end in the middle of a secret are let go."""

import asyncio
from types import SimpleNamespace

import pytest

from interlock.model.secret import Secret
from interlock.sensor import traffic
from interlock.sensor.loader import layout
from interlock.sensor.table import Unfinished
from interlock.sensor.traffic import Hold, Holding
from tests.support.secrets import make_secret

VALUE = make_secret("stripe-key").encode()
HELD = layout.read_record(bytes(layout.RECORD.size))._replace(
    flags=layout.RECORD_HELD, protocol=layout.PROTOCOL_TCP
)


@pytest.mark.parametrize(("rest_is_a_leak", "expected"), [(True, []), (False, ["release"])])
def test_what_was_sent_during_the_wait_is_judged_before_a_release(monkeypatch, rest_is_a_leak, expected):
    monkeypatch.setattr(traffic, "UNFINISHED_SECONDS", 0)
    told, unfinished = [], Unfinished()
    unfinished.add(Secret(VALUE, "test", ((8, len(VALUE)),)))

    async def wait():
        async def flush():
            if rest_is_a_leak:
                asyncio.get_running_loop().call_soon(hold.cancel)
            await asyncio.sleep(0)

        hold = Hold(Holding(SimpleNamespace(tell=lambda do, data: told.append(do)), unfinished, flush))
        hold.judged(HELD, VALUE[:20])
        assert hold.waiting == 20
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})

    asyncio.run(wait())
    assert told == expected
