"""The draws so far, which grow in place: a large fit's would not fit in memory twice."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hdlang.arrays import Array
from hdlang.sampling.draws import Draws, join

ROOM = 4  # times the present need; memory that is never written to costs nothing


class Store:
    def __init__(self, chains: int, width: int) -> None:
        self.chains, self.width, self.count = chains, width, 0
        self.flat: Array = np.empty(0)
        self.others: list[Draws] = []

    @property
    def draws(self) -> Draws:
        return replace(join(self.others), latent=self._latent(self.flat, self.count))

    def _latent(self, flat: Array, count: int) -> Array:
        return flat[: self.chains * count * self.width].reshape(self.chains, count, self.width)

    def extend(self, count: int, parts: Iterable[Draws]) -> None:
        """By parts that have `count` draws a chain in all."""
        old, size = self._latent(self.flat, self.count), self.chains * (self.count + count) * self.width
        if size > len(self.flat):
            self.flat = np.empty(ROOM * size)
        new = self._latent(self.flat, self.count + count)
        for chain in reversed(range(self.chains)):
            new[chain, : self.count].ravel()[:] = old[chain].ravel()
        del old
        for part in parts:
            new[:, self.count : self.count + part.shape[1]] = part.latent
            self.count += part.shape[1]
            self.others.append(replace(part, latent=np.empty((*part.shape, 0))))

    def halve(self) -> None:
        """Keeps every other draw."""
        old, new = self._latent(self.flat, self.count), self._latent(self.flat, self.count // 2)
        for chain in range(self.chains):
            new[chain] = old[chain, 1::2]
        self.count, self.others = self.count // 2, [join(self.others).every(2)]
