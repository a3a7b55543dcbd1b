"""Samples that never arrived: filling them in, and marking them in the padding of the frame's header."""

from typing import NamedTuple

import numpy as np

from edge.aris.header import HEADER_SIZE

_MARK = b"aris-edge gaps 1"
_MOST = 24
_START = HEADER_SIZE - len(_MARK) - 6 * _MOST
EVERY_PING = 0xFFFF


class Gap(NamedTuple):
    """A run of samples that one ping's beams lack.

    Ping p has every nth beam from beam p, where n is beams / 16.
    """

    first: int
    end: int
    ping: int


def with_gaps(header: bytes, missing: np.ndarray) -> bytes:
    """The header, with the gaps marked in its padding. `missing` is by sample and beam."""
    pings = missing.shape[1] // 16
    by_ping = missing.reshape(len(missing), 16, pings).any(axis=1).T
    ping, edges = np.nonzero(np.diff(by_ping, axis=1, prepend=False, append=False))
    gaps = np.column_stack([edges[::2], edges[1::2], ping[::2]])
    if len(gaps) > _MOST:
        gaps = np.array([(edges.min(), edges.max(), EVERY_PING)])
    return header[:_START] + (_MARK + gaps.astype("<u2").tobytes()).ljust(HEADER_SIZE - _START, b"\0")


def gaps_of(header: bytes | None) -> list[Gap]:
    if not (header and len(header) == HEADER_SIZE and header.startswith(_MARK, _START)):
        return []
    rows = np.frombuffer(header, "<u2", offset=_START + len(_MARK)).reshape(-1, 3).tolist()
    return [Gap(*row) for row in rows if row[1]]


def filled(samples: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """The samples, with the missing ones filled in from the beams to either side.

    A range that no beam has is copied from the nearest that one has.
    """
    samples, beams = samples.copy(), np.arange(samples.shape[1])
    whole_rows = missing.all(axis=1)
    rows = np.flatnonzero(missing.any(axis=1) & ~whole_rows)
    before = np.maximum.accumulate(np.where(missing[rows], -1, beams), axis=1)
    after = np.minimum.accumulate(np.where(missing[rows], len(beams), beams)[:, ::-1], axis=1)[:, ::-1]
    before, after = np.where(before < 0, after, before), np.where(after == len(beams), before, after)
    starboard = samples[rows[:, None], before].astype(np.float32)
    port = samples[rows[:, None], after].astype(np.float32)
    samples[rows] = np.rint(starboard + (port - starboard) * (beams - before) / np.maximum(after - before, 1))
    if len(known := np.flatnonzero(~whole_rows)):
        nearest = np.interp(np.flatnonzero(whole_rows), known, np.arange(len(known))).round().astype(int)
        samples[whole_rows] = samples[known[nearest]]
    return samples
