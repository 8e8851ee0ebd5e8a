import asyncio
import random

import pytest

from interlock.gateway.arriving import Echoes, Masking, cut_short
from interlock.gateway.judge import Edge
from interlock.model.secret import Swap
from tests.stand_ins.test_shapes import stand_in
from tests.support.secrets import make_secret


@pytest.mark.parametrize("seed", range(40))
def test_however_a_stream_is_cut_its_keys_are_swapped_and_nothing_else_changes(seed):
    chance = random.Random(seed)
    keys = [make_secret("github-token", seed), make_secret("stripe-key", seed)]
    swaps = [Swap(stand_in(key).encode(), key.encode(), "", "") for key in keys]
    words = chance.choices([*keys, " ", "\n", " ghp", " sk_li ", "g"], k=30)
    text, expected = "".join(words).encode(), "".join(stand_in(one) if one in keys else one for one in words)
    echoes = Echoes(swaps, cut_short(swaps[0]))

    async def relayed():
        masking, out, at = Masking(lambda: echoes), b"", 0
        while at < len(text):
            size = chance.choice([1, 2, 7, 19, 100])
            out += await masking.feed(text[at : at + size], Edge.MORE)
            at += size
        return out + await masking.feed(b"", Edge.END)

    assert asyncio.run(relayed()).decode() == expected
