"""Talk to a fleet's Redis or Valkey server. One script does all of an exchange, so it is atomic.

    interlock:{SCOPE}:state        a hash: the epoch, a count of the stream's entries, and each member's lease
    interlock:{SCOPE}:taint        a stream of every caller's taint, which every member copies
    interlock:{SCOPE}:OWNER:KIND   a capped stream of one caller's latest calls, results or sightings

Each of them expires. A new epoch begins whenever the server may have lost something: a key is missing, the
count is wrong, a member has seen more than was written, or the server has restarted or failed over.

The URL may hold a password, and the client's errors quote it in part, so none of their text gets out.
"""

import asyncio
import contextlib
import ssl
from collections.abc import Sequence
from hashlib import sha1
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from redis import exceptions
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection

from interlock.model.errors import InterlockError
from interlock.policy.constraints import NOT_A_STORE, STORE_SCHEMES

TIMEOUT_SECONDS = 2.0
SLOW_SECONDS = 0.3
LEASE_SECONDS = 5.0
"""A member that has been silent for this long is no longer waited for."""
SETTLING_SECONDS = 3.0
"""How long members get, in a new epoch, to put back what they hold."""
BATCH_BYTES = 4 * 1024 * 1024
"""An exchange takes no more requests, and gives no more entries, once it has this much."""
_TICK_SECONDS = 0.1
_BLOCK_SECONDS = 5
_OLDEST_SERVER = 6, 2

_SCRIPT = b"""
local ask, state, taint = cjson.decode(ARGV[1]), KEYS[1], KEYS[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local info = redis.pcall('INFO', 'server')
local run = type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''
local key, epoch, last_run, count, written, expires, ready =
  unpack(redis.call('HMGET', state, 'key', 'epoch', 'run', 'count', 'written', 'expires', 'ready'))
if key and key ~= ask.key then return redis.error_reply('OTHERKEY another key') end
count, written = tonumber(count) or -1, tonumber(written) or 0
expires, ready = tonumber(expires) or now + redis.call('PTTL', taint), tonumber(ready) or 0
if run == '' then run = last_run or '' end

if epoch and now >= expires then redis.call('DEL', taint); count = 0 end
if epoch == ask.epoch then
  for _, id in ipairs(ask.spent) do count = count - redis.call('XDEL', taint, id) end
  for _, id in ipairs(ask.damaged) do redis.call('XDEL', taint, id) end
end
local length = redis.call('XLEN', taint)
if not epoch or count ~= length or run ~= last_run or (epoch == ask.epoch and ask.seen > written) then
  redis.call('DEL', state)
  epoch, count, written, ready = ask.next_epoch, length, 0, now + ask.settling
end
if ask.restoring and now < ready then ready = math.max(ready, now + ask.settling / 2) end

local cursor = epoch == ask.epoch and ask.cursor or '0'
local news, changed, size, is_whole = {}, {}, 0, false
while not is_whole and size < ask.batch do
  local page = redis.call('XRANGE', taint, '(' .. cursor, '+', 'COUNT', 32)
  for _, entry in ipairs(page) do
    cursor, size = entry[1], size + #entry[2][2]
    news[#news + 1], changed[entry[2][1]] = {cursor, entry[2][2]}, true
  end
  is_whole = #page < 32
end
local is_current = is_whole and epoch == ask.epoch

local next_argument, next_key = 1, 2
local function take() next_argument = next_argument + 1; return ARGV[next_argument] end

local function add_recent(name, stream, record)
  local last = redis.call('XREVRANGE', name, '+', '-', 'COUNT', 1)[1]
  local total = (last and tonumber(last[2][1]) or 0) + #record
  local id, length = redis.call('XADD', name, '*', total, record), redis.call('XLEN', name)
  while length > 1 do
    local first = redis.call('XRANGE', name, '-', '+', 'COUNT', 1)[1]
    local is_old = tonumber(string.match(first[1], '%d+')) + stream.lifetime < now
    if not is_old and length <= stream.max_count and total - first[2][1] < stream.max_bytes then break end
    length = length - redis.call('XTRIM', name, 'MAXLEN', length - 1)
  end
  redis.call('PEXPIRE', name, stream.lifetime)
  return id
end

local answers = {}
for _, request in ipairs(is_current and ask.requests or {}) do
  if #answers > 0 and size >= ask.batch then break end
  local accepted = not (request.if_current and (request.is_behind or changed[request.owner]))
  local ids, cursors, recent = {}, {}, {}
  for _, lifetime in ipairs(request.lifetimes) do
    local entry = take()
    if accepted then
      cursor = redis.call('XADD', taint, '*', request.owner, entry)
      ids[#ids + 1], changed[request.owner] = cursor, true
      count, written, expires = count + 1, written + 1, math.max(expires, now + lifetime)
    end
  end
  for number, stream in ipairs(request.streams) do
    next_key, cursors[number] = next_key + 1, stream.cursor
    for _, entry in ipairs(redis.call('XRANGE', KEYS[next_key], '(' .. stream.cursor, '+')) do
      recent[#recent + 1], cursors[number], size = entry[2][2], entry[1], size + #entry[2][2]
    end
    for _ = 1, stream.adding do
      local record = take()
      if accepted then cursors[number] = add_recent(KEYS[next_key], stream, record) end
    end
  end
  answers[#answers + 1] = {accepted and 1 or 0, ids, cursors, recent}
end

local copied = 0
if ask.counting then
  local fields = redis.call('HGETALL', state)
  copied = written
  for at = 1, #fields, 2 do
    local ends, seen = string.match(fields[at + 1], '^(%d+) (%d+)$')
    if ends and tonumber(ends) < now then redis.call('HDEL', state, fields[at])
    elseif ends and fields[at] ~= ask.member then copied = math.min(copied, tonumber(seen)) end
  end
end
if is_current then
  redis.call('HSET', state, ask.member, string.format('%.0f %.0f', now + ask.lease, ask.seen))
end
redis.call('HSET', state, 'key', ask.key, 'epoch', epoch, 'run', run, 'count', count, 'written', written,
  'expires', expires, 'ready', ready)
redis.call('PEXPIREAT', state, math.max(expires, now + ask.ttl, now + ask.lease))
redis.call('PEXPIREAT', taint, expires)
return {epoch, now, ready, is_current and 1 or 0, cursor, written, copied, news, answers}
"""
_SCRIPT_ID = sha1(_SCRIPT, usedforsecurity=False).hexdigest()

_REFUSALS = {
    "OTHERKEY": (
        "holds a fleet that has another scope.key",
        "Give every replica the same key. To change the key, give them a new --scope as well.",
    ),
    "NOPERM": (
        "does not let this user run its commands",
        "Give it `~interlock:* +@read +@write +@scripting +@connection +select +time +info`.",
    ),
    "DB": ("has no database of that number", "Correct the number at the end of the URL, or leave it out."),
    "MOVED": ("is a cluster", "Use a single server, or the primary of a replicated one."),
}


class StoreError(InterlockError):
    def __init__(self, what: str, fix: str = "") -> None:
        """`what` finishes the sentence "The store ...". Only what waiting will not mend has a `fix`."""
        super().__init__(f"The store in scope.store {what}.", fix)


class RecentStream(Struct):
    """One member's place in a caller's records of one short-lived kind. Times here are in milliseconds."""

    name: str
    max_count: int
    max_bytes: int
    lifetime: int
    cursor: str = "0"
    adding: int = 0


class Request(Struct):
    """Add entries for one caller, and read what is new in its recent streams."""

    owner: str
    lifetimes: list[int]
    """Of each entry for the stream of taint."""
    streams: Sequence[RecentStream] = ()
    if_current: bool = False
    """Add nothing if the caller has entries that the session has not read."""
    is_behind: bool = False
    """It has such entries already, in the member's copy."""


class Ask(Struct, kw_only=True):
    key: str
    """Tells one scope.key from another."""
    member: str
    ttl: int
    next_epoch: str
    epoch: str
    cursor: str
    seen: int
    """This member has copied the first so many entries of the epoch."""
    spent: list[str]
    damaged: list[str]
    """Both are deleted, and the damaged ones count as lost."""
    restoring: bool
    counting: bool
    """Whether to work out `Reply.copied`."""
    requests: list[Request]
    lease: int = int(LEASE_SECONDS * 1000)
    settling: int = int(SETTLING_SECONDS * 1000)
    batch: int = BATCH_BYTES


class Answer(Struct, array_like=True):
    accepted: int
    ids: list[bytes]
    cursors: list[bytes]
    recent: list[bytes]


class Reply(Struct, array_like=True):
    epoch: bytes
    now: int
    ready: int
    """When the epoch will have settled."""
    is_current: int
    """With `news`, the member has all that the store has. Only then are its requests looked at."""
    cursor: bytes
    written: int
    copied: int
    """Every other live member has the first so many entries."""
    news: list[tuple[bytes, bytes]]
    answers: list[Answer]
    """To the first so many requests."""


class Remote:
    """Methods raise StoreError. `wait_for_news` may run beside the others, but they not beside each other."""

    def __init__(self, url: str, scope: str) -> None:
        self.prefix = f"interlock:{{{scope}}}:"
        self.is_slow = False
        self._state, self._taint = f"{self.prefix}state", f"{self.prefix}taint"
        try:
            if not url.lower().startswith(STORE_SCHEMES) or not _is_plain(url):
                raise ValueError
            pool = ConnectionPool.from_url(url, protocol=2, socket_timeout=None, socket_connect_timeout=None)
            self._main, self._waiting = (pool.make_connection() for _ in range(2))  # type: ignore[no-untyped-call]
        except (ValueError, TypeError, exceptions.RedisError):
            raise InterlockError(*NOT_A_STORE) from None

    async def exchange(self, ask: Ask, entries: Sequence[bytes]) -> Reply:
        """`entries` are each request's in turn: those for the stream of taint, then those for its own."""
        keys = [self._state, self._taint, *(each.name for one in ask.requests for each in one.streams)]
        arguments = (len(keys), *keys, msgspec.json.encode(ask), *entries)
        patience = TIMEOUT_SECONDS * (1 + sum(map(len, entries)) // BATCH_BYTES)
        try:
            reply = await self._call(self._main, patience, "EVALSHA", _SCRIPT_ID, *arguments)
        except exceptions.NoScriptError:
            await self._check_version()
            reply = await self._call(self._main, patience, "EVAL", _SCRIPT, *arguments)
        return msgspec.convert(reply, Reply)

    async def wait_for_news(self, cursor: str) -> None:
        """Returns once there is an entry after `cursor`, or after some seconds."""
        command = "XREAD", "COUNT", 1, "BLOCK", _BLOCK_SECONDS * 1000, "STREAMS", self._taint, cursor
        await self._call(self._waiting, _BLOCK_SECONDS + TIMEOUT_SECONDS, *command)

    async def delete_recent(self) -> None:
        cursor = None
        while cursor != b"0":
            scan = "SCAN", cursor or 0, "MATCH", f"{self.prefix}*:*", "COUNT", 1000
            cursor, names = await self._call(self._main, TIMEOUT_SECONDS, *scan)
            if names:
                await self._call(self._main, TIMEOUT_SECONDS, "DEL", *names)

    async def close(self, member: str) -> None:
        """Gives up the lease, so that nobody waits for it to run out."""
        if self._main.is_connected:
            with contextlib.suppress(StoreError):
                await self._call(self._main, SLOW_SECONDS, "HDEL", self._state, member)
        for connection in (self._main, self._waiting):
            await connection.disconnect(nowait=True)

    async def _check_version(self) -> None:
        try:
            info = await self._call(self._main, TIMEOUT_SECONDS, "INFO", "server")
        except StoreError:
            return  # it may be forbidden
        version = info.partition(b"redis_version:")[2].split(b".")[:2]
        if all(map(bytes.isdigit, version)) and tuple(map(int, version)) < _OLDEST_SERVER:
            raise StoreError("is too old", "Use Valkey, or Redis 6.2 or later.")

    async def _call(self, connection: AbstractConnection, patience: float, *command: object) -> Any:
        async def converse() -> Any:
            await connection.send_command(*command)
            return await connection.read_response()

        task, waited = asyncio.ensure_future(converse()), 0.0
        try:
            # Counted in ticks, so that time for which this process was too busy to listen is not held against
            # the store.
            while waited < patience and not (await asyncio.wait([task], timeout=_TICK_SECONDS))[0]:
                waited += _TICK_SECONDS
            if connection is self._main:
                self.is_slow = waited >= SLOW_SECONDS
            if not task.done():
                raise StoreError(f"is too slow: it did not answer within {patience:g} s")
            return task.result()
        except exceptions.NoScriptError:
            raise
        except (exceptions.RedisError, OSError) as error:
            raise _explained(error) from None
        finally:
            if task.cancel():
                # Its answer would be taken for the next command's.
                await asyncio.gather(task, return_exceptions=True)
                await connection.disconnect(nowait=True)


def _is_plain(url: str) -> bool:
    """False where a `/`, `?` or `#` in a password has cut the address short, or the host is missing."""
    parts = urlsplit(url)
    database = parts.path.strip("/")
    return bool(parts.hostname) and not parts.fragment and (not database or database.isdigit())


def _explained(error: Exception) -> StoreError:
    cause = error.__cause__ or error.__context__
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthenticationWrongNumberOfArgsError):
        return StoreError("refused the login", "Give the right one: redis://USER:PASSWORD@HOST:PORT.")
    if isinstance(cause, ssl.SSLCertVerificationError):
        return StoreError(
            "has a certificate that is not trusted for its name",
            "Add ?ssl_ca_certs=FILE to the URL, and use the name that is in the certificate.",
        )
    if isinstance(cause, FileNotFoundError):
        return StoreError("names a TLS file that is missing", "Correct the path.")
    # Before version 7, a command's error comes out of a script only as text.
    if isinstance(error, exceptions.OutOfMemoryError) or "-OOM" in str(error):
        return StoreError("is out of memory")
    if isinstance(error, exceptions.ReadOnlyError) or "-READONLY" in str(error):
        return StoreError("is a read-only replica")
    if isinstance(error, exceptions.BusyLoadingError):
        return StoreError("is still loading its data")
    if not isinstance(error, exceptions.ResponseError):
        return StoreError("is down, or cannot be reached")
    code = str(error).partition(" ")[0]
    if isinstance(error, exceptions.NoPermissionError) or "ACL" in str(error):
        code = "NOPERM"
    elif isinstance(error, exceptions.AskError | exceptions.ClusterDownError):
        code = "MOVED"
    if code in _REFUSALS:
        return StoreError(*_REFUSALS[code])
    return StoreError(f"answered with an error{f' ({code})' if code.isalpha() and code.isupper() else ''}")
