"""The speed limit at every point of every lane."""

from collections import deque

import numpy as np

from drive_il.datasets.opendrive.network import Network
from drive_il.datasets.opendrive.signs import Sign
from drive_il.scene.roadmap import SignalKind

DEFAULT_LIMIT = 50 / 3.6


def speed_limits(network: Network, signs: list[Sign]) -> np.ndarray:
    """(points,) m/s: by the last sign, else the lane's record, else the lanes before it, else the default."""
    signed = [np.full(len(strip.s), np.nan) for strip in network.strips]
    posts = [(spot, sign.speed) for sign in signs if sign.kind == SignalKind.SPEED for spot in sign.spots]
    for (lane, distance), limit in sorted(posts):
        signed[lane][network.strips[lane].point_index(distance) :] = limit
    _carry_forward(network, signed, into_junctions=False)
    limits = [
        np.where(np.isnan(by_sign), strip.recorded_speed, by_sign)
        for by_sign, strip in zip(signed, network.strips, strict=True)
    ]
    _carry_forward(network, limits, into_junctions=True)
    return np.nan_to_num(np.concatenate(limits), nan=DEFAULT_LIMIT)


def _carry_forward(network: Network, limits: list[np.ndarray], into_junctions: bool) -> None:
    """Fills each lane's leading NaNs from the end of a lane before it, the slowest first."""
    known = [lane for lane in network.driving.values() if not np.isnan(limits[lane][-1])]
    pending = deque(sorted(known, key=lambda lane: limits[lane][-1]))
    while pending:
        lane = pending.popleft()
        for following in network.successors[lane]:
            if into_junctions or not network.enters_junction(lane, following):
                unset = np.logical_and.accumulate(np.isnan(limits[following]))
                limits[following][unset] = limits[lane][-1]
                if unset[-1]:
                    pending.append(following)
