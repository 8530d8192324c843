"""A town's skeleton: which crossings of a grid are joined, and where they lie."""

import cmath
import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, pairwise, product
from random import Random

Cell = tuple[int, int]  # column, row
Chain = tuple[Cell, ...]  # from a junction, through plain bends, to the next junction

STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # a cell's four sides, counter-clockwise
MIN_GAP, MAX_GAP = 80.0, 118.0  # m between grid lines, before jitter
JITTER = 5.0  # m along each axis
DRIFT = 16.0  # m that a grid line moves sideways in one block
WOBBLE = math.radians(6)  # of a junction's axes about the grid lines
MAX_TILT = math.radians(11)
MAX_ROUNDABOUT_TILT = math.radians(3)  # arms that are closer leave no ring between them


@dataclass(frozen=True)
class Skeleton:
    chains: list[Chain]
    avenues: set[Chain]
    roundabouts: set[Cell]


@dataclass(frozen=True)
class Site:
    """Where a cell lies, in the terms of `curves`."""

    point: complex
    axes: tuple[complex, complex]  # the directions of sides 0 and 1; the other two are opposite

    def direction(self, side: int) -> complex:
        return self.axes[side] if side < 2 else -self.axes[side - 2]


def side_towards(cell: Cell, neighbour: Cell) -> int:
    return STEPS.index((neighbour[0] - cell[0], neighbour[1] - cell[1]))


def draw_skeleton(rng: Random, blocks: int) -> Skeleton:
    roundabouts = _choose_roundabouts(rng, blocks)
    chains = _chains(_thinned_grid(rng, blocks, roundabouts))
    return Skeleton(chains, _choose_avenues(rng, blocks, chains, roundabouts), roundabouts)


def place_cells(rng: Random, blocks: int, roundabouts: set[Cell], min_gap: float) -> dict[Cell, Site]:
    """A site for every cell, about the origin. Some towns are nearly square, and others crooked."""
    crookedness = rng.uniform(0.3, 1.0)
    points = _jittered_points(rng, blocks, min_gap, crookedness)
    centre = sum(points.values()) / len(points)
    rotation = cmath.rect(1, rng.uniform(0, math.tau))
    sites = {}
    for cell, point in points.items():
        limit = MAX_ROUNDABOUT_TILT if cell in roundabouts else MAX_TILT
        axes = []
        for step in STEPS[:2]:
            ahead = points.get((cell[0] + step[0], cell[1] + step[1]), point)
            behind = points.get((cell[0] - step[0], cell[1] - step[1]), point)
            tilt = cmath.phase((ahead - behind) / complex(*step)) + crookedness * rng.uniform(-WOBBLE, WOBBLE)
            axes.append(rotation * complex(*step) * cmath.rect(1, max(-limit, min(tilt, limit))))
        sites[cell] = Site((point - centre) * rotation, (axes[0], axes[1]))
    return sites


def _jittered_points(rng: Random, blocks: int, min_gap: float, crookedness: float) -> dict[Cell, complex]:
    def sideways(most: float) -> float:
        return crookedness * rng.uniform(-most, most)

    def line() -> list[complex]:
        steps = (complex(rng.uniform(min_gap, MAX_GAP), sideways(DRIFT)) for _ in range(blocks))
        return list(accumulate(steps, initial=0j))

    columns, rows = line(), line()
    return {
        (column, row): columns[column] + 1j * rows[row] + complex(sideways(JITTER), sideways(JITTER))
        for column, row in product(range(blocks + 1), repeat=2)
    }


def _choose_roundabouts(rng: Random, blocks: int) -> set[Cell]:
    inner = [(column, row) for column in range(1, blocks) for row in range(1, blocks)]
    # The smallest town has one inner cell, which should not always be a roundabout.
    count = math.ceil(len(inner) / 12) if blocks > 2 else int(rng.random() < 0.3)
    return set(rng.sample(inner, count))


def _thinned_grid(rng: Random, blocks: int, roundabouts: set[Cell]) -> dict[Cell, list[Cell]]:
    """Each cell's neighbours, after leaving out streets whose loss makes no dead end."""
    edges = [((along, line), (along + 1, line)) for along in range(blocks) for line in range(blocks + 1)]
    edges += [((a[1], a[0]), (b[1], b[0])) for a, b in edges]
    neighbours = defaultdict(list)
    for a, b in edges:
        neighbours[a].append(b)
        neighbours[b].append(a)
    for a, b in rng.sample(edges, round(len(edges) * rng.uniform(0.04, 0.2))):
        if all(len(neighbours[cell]) > (3 if cell in roundabouts else 2) for cell in (a, b)):
            neighbours[a].remove(b)
            neighbours[b].remove(a)
    return neighbours


def _chains(neighbours: dict[Cell, list[Cell]]) -> list[Chain]:
    chains = set()
    for junction in (cell for cell, others in neighbours.items() if len(others) > 2):
        for first in neighbours[junction]:
            chain = [junction, first]
            while len(neighbours[chain[-1]]) == 2:
                chain.append(next(cell for cell in neighbours[chain[-1]] if cell != chain[-2]))
            chains.add(min(tuple(chain), tuple(reversed(chain))))
    return sorted(chains)


def _choose_avenues(rng: Random, blocks: int, chains: list[Chain], roundabouts: set[Cell]) -> set[Chain]:
    """The streets along a few grid lines, except those that meet a roundabout."""
    count = rng.randint(1, math.ceil(blocks / 2)) if blocks > 2 else rng.randint(0, 1)
    lines = rng.sample(list(product(range(2), range(blocks + 1))), count)
    return {
        chain
        for chain in chains
        if roundabouts.isdisjoint(chain)
        and any(a[axis] == b[axis] == line for axis, line in lines for a, b in pairwise(chain))
    }
