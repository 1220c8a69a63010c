"""Red, who sees the level that Blue is about to use and corrupts the feed.

    single    steals the first true would-be discovery
    informed  steals each true would-be discovery with probability zeta
    blind     steals each would-be discovery with probability zeta
    mask      as blind, but swaps in a uniform draw above the level
    forge     turns each null into a would-be discovery with probability zeta

A stolen p-value vanishes, so Blue's clock does not advance. Red knows the levels by feeding a copy
of Blue's tester exactly what it forwards.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.fdr.tester import Tester, Walk
from pipeline.fdr.vessels import Keys
from pipeline.stages import draws
from pipeline.stages.plan import ATTACKS
from producers.base.arrays import ALTERNATIVE, NULL, Codes, Flags, Floats
from producers.base.errors import BluewatchError

NONE, STOLEN, MASKED, FORGED = range(4)
THEFTS = ("single", "informed", "blind")


class Attacked(NamedTuple):
    """One entry for each p-value that Red was given."""

    move: Codes
    p_value: Floats
    """What is forwarded, unless it is stolen."""
    level: Floats
    """The level that it met, or would have met."""
    rejected: Flags


class Red:
    """The attacker of one partition. `blue` and `struck`, the strikes so far, are all its state.

    `overt` says that Blue is shown the thefts.
    """

    def __init__(
        self,
        attack: str,
        zeta: float,
        seed: int,
        partition: int,
        blue: Tester,
        struck: int = 0,
        *,
        overt: bool = False,
    ) -> None:
        if attack not in ATTACKS:
            raise BluewatchError(f"There is no attack {attack!r}. Red has: {', '.join(ATTACKS)}.")
        if not 0 <= zeta <= 1:
            raise BluewatchError(f"zeta is a probability from 0 to 1, not {zeta}.")
        if blue.watches_thefts and not overt:
            raise BluewatchError(
                f"{blue.name} with until=theft must see Red's thefts, which only `simulate` shows "
                "it. Use --param until=discovery."
            )
        self.kind = attack
        self.zeta = zeta
        self.seed = seed
        self.partition = partition
        self.blue = blue
        self.struck = struck

    def attack(
        self, p: Floats, truth: Codes, first_ordinal: int, vessels: Keys | None = None
    ) -> Attacked:
        """Corrupt the partition's observations from `first_ordinal` on. `p` is already floored."""
        walk = self.blue.walk(p, self._targets(truth, first_ordinal), self.kind != "forge", vessels)
        move = np.zeros(len(p), np.int8)
        row = walk.resume(0)
        if row < len(p):
            if self.kind in THEFTS:
                move[self._steal(walk, row)] = STOLEN
            else:
                swaps = self._draws(draws.SWAP, first_ordinal, len(p))
                if self.kind == "mask":
                    move[self._mask(walk, row, swaps)] = MASKED
                else:
                    move[self._forge(walk, row, swaps)] = FORGED
            self.struck += int(np.count_nonzero(move))
        return Attacked(move, walk.p, walk.levels, walk.rejected)

    def _draws(self, purpose: int, first_ordinal: int, count: int) -> Floats:
        return draws.uniforms(self.seed, purpose, self.partition, first_ordinal, count)

    def _targets(self, truth: Codes, first_ordinal: int) -> Flags:
        """The rows that Red strikes, if the test would otherwise not go its way."""
        targets: Flags
        if self.kind == "single":
            targets = (truth == ALTERNATIVE) & (self.struck == 0)
        else:
            targets = self._draws(draws.STRIKE, first_ordinal, len(truth)) < self.zeta
        if self.kind == "informed":
            targets &= truth == ALTERNATIVE
        elif self.kind == "forge":
            targets &= truth == NULL
        return targets

    def _steal(self, walk: Walk, row: int) -> list[int]:
        self.blue.notice_theft()
        if self.kind == "single":
            walk.watched[:] = False
        rows, count, resume = [], len(walk.p), walk.resume
        while row < count:
            rows.append(row)
            row = resume(row + 1)
        return rows

    def _mask(self, walk: Walk, row: int, swaps: Floats) -> list[int]:
        # A BH rule's level rises with the p-value, so the walk may pause at one row again.
        rows, count, resume = [], len(walk.p), walk.resume
        while row < count:
            rows.append(row)
            level = walk.levels.item(row)
            walk.p[row] = max(level + (1 - level) * swaps.item(row), math.nextafter(level, 2))
            row = resume(row)
        return rows

    def _forge(self, walk: Walk, row: int, swaps: Floats) -> list[int]:
        # A BH rule's level falls with the p-value, so the walk may pause at one row again.
        rows, count, resume = [], len(walk.p), walk.resume
        while row < count:
            rows.append(row)
            walk.p[row] = walk.levels.item(row) * swaps.item(row)
            row = resume(row)
        return rows
