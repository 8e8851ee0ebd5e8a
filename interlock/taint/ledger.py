"""Who is using the room in a full store, so that whoever uses most gives way first."""

from collections.abc import Hashable
from heapq import heapify, heappop, heappush

Account = tuple[Hashable, ...]
"""A path through the tree, such as (server, tool, file). All accounts have the same length."""


class Ledger:
    """A tree of accounts. Each node knows its weight, and finds its heaviest child in logarithmic time."""

    def __init__(self) -> None:
        self.weight = 0
        self._entries: dict[int, int] = {}
        self._children: dict[Hashable, Ledger] = {}
        # Among equals the account that changed last gives way, so old secrets outlast a flood.
        self._ranking: list[tuple[int, int, Hashable]] = []
        self._changes = 0

    def charge(self, account: Account, entry: int, weight: int) -> None:
        self.weight += weight
        if not account:
            self._entries[entry] = weight
            return
        if account[0] not in self._children:
            self._children[account[0]] = Ledger()
        self._children[account[0]].charge(account[1:], entry, weight)
        self._rank(account[0])

    def refund(self, account: Account, entry: int) -> int:
        if account:
            weight = self._children[account[0]].refund(account[1:], entry)
            self._rank(account[0])
        else:
            weight = self._entries.pop(entry)
        self.weight -= weight
        return weight

    def weight_of(self, account: Account) -> int:
        if not account:
            return self.weight
        child = self._children.get(account[0])
        return child.weight_of(account[1:]) if child else 0

    def most_expendable(self) -> int:
        """The newest entry of the heaviest account."""
        if self._entries:
            return next(reversed(self._entries))
        while True:
            weight, _, key = self._ranking[0]
            child = self._children.get(key)
            if child and child.weight == -weight:
                return child.most_expendable()
            heappop(self._ranking)

    def _rank(self, key: Hashable) -> None:
        self._changes += 1
        if weight := self._children[key].weight:
            heappush(self._ranking, (-weight, -self._changes, key))
        else:
            del self._children[key]
        if len(self._ranking) > 2 * len(self._children) + 16:
            current = {
                rank[2]: rank
                for rank in sorted(self._ranking, key=lambda rank: -rank[1])
                if rank[2] in self._children
            }
            self._ranking = list(current.values())
            heapify(self._ranking)
