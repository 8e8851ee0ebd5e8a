"""The connection to a loader."""

import asyncio
import socket

from interlock.sensor.link import LoaderConnection


def test_nothing_is_said_to_a_loader_that_is_cleaning_up():
    async def talk(ours, theirs):
        loop = asyncio.get_running_loop()
        _, link = await loop.create_unix_connection(lambda: LoaderConnection(None, ""), sock=ours)
        closing = asyncio.create_task(link.close())
        assert await loop.sock_recv(theirs, 1) == b""
        link.tell("more")
        theirs.close()
        await closing

    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    asyncio.run(talk(ours, theirs))
