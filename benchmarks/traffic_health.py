"""Dense background traffic on its own: collisions, the longest standstill, and cars that jump or vanish.

Collisions are found with shapely from the poses alone, apart from the simulator's own geometry.
"""

from dataclasses import dataclass, field

import numpy as np
import shapely
import torch
from scipy.spatial import KDTree
from towns import load_town, print_header, print_row, town_parser

from drive_il.evaluation.traffic import traffic_counts
from drive_il.scene.scene import STEP_S, AgentKind
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.protocol import Episode

CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2


@dataclass
class Health:
    km: float = 0.0
    longest_stand_s: float = 0.0
    jumps: int = 0
    collisions: list = field(default_factory=list)  # step, agent, agent


def outlines(bodies):
    local = CORNERS.real * bodies["length"][:, None] + 1j * CORNERS.imag * bodies["width"][:, None]
    corners = (bodies["x"] + 1j * bodies["y"])[:, None] + local * np.exp(1j * bodies["heading"])[:, None]
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))


def touching(bodies, cars):
    """Pairs of a car (the first `cars` agents) and any later agent whose outlines meet."""
    xy = np.stack([bodies["x"], bodies["y"]], axis=1)
    a, b = KDTree(xy, balanced_tree=False).query_pairs(6.0, output_type="ndarray").T
    a, b = a[a < cars], b[a < cars]
    present = (
        (bodies["kind"][a] > 0) & (bodies["kind"][b] > 0) & (np.abs(bodies["z"][a] - bodies["z"][b]) < 2.5)
    )
    # Most neighbours are side by side, with a clear strip between them.
    turn = bodies["heading"][b] - bodies["heading"][a]
    aside = ((xy[b] - xy[a]) @ [1, 1j] * np.exp(-1j * bodies["heading"][a])).imag
    reach = bodies["width"][a] + bodies["width"][b] + bodies["length"][b] * np.abs(np.sin(turn))
    near = present & (2 * np.abs(aside) < reach)
    a, b = a[near], b[near]
    hit = shapely.intersects(outlines(bodies[a]), outlines(bodies[b]))
    return set(zip(a[hit].tolist(), b[hit].tolist(), strict=True))


def measure(road_map, minutes, seed):
    cars, pedestrians = traffic_counts(road_map, "dense")
    episodes = [Episode(road_map, seed, cars, pedestrians, seats=0)]
    simulator = EmbeddedSimulator(episodes)
    simulator.reset(episodes)
    health, standing, contacts = Health(), np.zeros(cars), set()
    before = simulator.world.bodies.read(0)[:cars]
    assert (before["kind"] != AgentKind.PEDESTRIAN).all()
    for step in range(round(minutes * 60 / STEP_S)):
        simulator.step(torch.zeros(1, 2))
        bodies = simulator.world.bodies.read(0)
        now = bodies[:cars]
        moved = np.hypot(now["x"] - before["x"], now["y"] - before["y"])
        jumped = (moved > np.maximum(now["speed"], before["speed"]) * STEP_S + 0.01) | (
            now["kind"] != before["kind"]
        )
        health.jumps += int(jumped.sum())
        health.km += float(moved[~jumped].sum()) / 1000
        standing = np.where(now["speed"] < 0.1, standing + STEP_S, 0)
        health.longest_stand_s = max(health.longest_stand_s, standing.max())
        earlier, contacts = contacts, touching(bodies, cars)
        health.collisions += [(step, *pair) for pair in contacts - earlier]
        before = now
    return cars, health


def main():
    parser = town_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=2000)
    args = parser.parse_args()
    print_header("town", "cars", "km", "collisions", "per 1,000 km", "longest stand, s", "moved or removed")
    for name in args.towns:
        cars, health = measure(load_town(name, args.folder), args.minutes, args.seed)
        count = len(health.collisions)
        rate = f"{1000 * count / health.km:.2f}"
        print_row(name, cars, f"{health.km:,.0f}", count, rate, f"{health.longest_stand_s:.0f}", health.jumps)


if __name__ == "__main__":
    main()
