"""How a car lies in its lane: the core features and flags of Kuefler et al. (2017)."""

import math

import torch

from drive_il.compute.kernel import inline, kernel
from drive_il.compute.table import Array, Record
from drive_il.registry import register
from drive_il.sensors.atlas import Stage, atlas, is_placed, stage_of
from drive_il.sensors.lane_lookup import (
    LANE_END_CAP_M,
    LEFT,
    RIGHT,
    LaneNodes,
    blend,
    lane_nodes_of,
    nearest_node,
    place_by,
    to_lane_end,
)
from drive_il.world.boxes import to_local, touches
from drive_il.world.log_referee import Borders, _is_off_road, _map_tables
from drive_il.world.state import World

# In metres and m/s from the middle of the box, left being positive; but the heading is in degrees and the
# curvature per 100 m, so that on a freeway each varies by about 1.
COLUMNS = (
    "offset", "heading", "speed", "length", "width", "curvature", "left_marker", "right_marker",
    "left_edge", "right_edge", "lane_end", "collision", "off_road",
)  # fmt: skip

_borders_of = atlas(Borders, _map_tables)


@register("sensor", "lane")
class Lane:
    """It reads neither the route nor any past action. Far from every lane, the lane's columns are zeros."""

    shape = (len(COLUMNS),)
    privileged = True

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, COLUMNS) float32."""
        values = torch.zeros((len(seats), *self.shape), device=world.device)
        maps = lane_nodes_of(world), _borders_of(world)
        _measure(len(seats), world.device, stage_of(world), *maps, seats, values)
        return values


@inline
def _collides(bodies: Array, own: int, ego: Record) -> bool:
    for agent in range(len(bodies)):
        other = bodies[agent]
        dx, dy, reach = other.x - ego.x, other.y - ego.y, ego.length + other.length + other.width
        near = dx * dx + dy * dy < reach * reach and other.kind != 0 and agent != own
        if near and touches(ego.x, ego.y, ego.cos, ego.sin, ego, other):
            return True
    return False


@kernel(item_us=0.6)
def _measure(
    item: int, stage: Stage, lanes: LaneNodes, borders: Borders, seats: Array, values: Array
) -> None:
    seat, row = stage.seats[seats[item]], values[item]
    setting, ego = stage.settings[seat.world], stage.bodies[seat.world, seat.agent]
    if not is_placed(ego):
        return
    row[2], row[3], row[4], row[10] = ego.speed, ego.length, ego.width, LANE_END_CAP_M
    row[11] = _collides(stage.bodies[seat.world][: setting.agents], seat.agent, ego)
    row[12] = _is_off_road(ego, borders, setting.map)
    nearest = nearest_node(lanes, setting.map, ego)
    if nearest < 0:
        return
    nodes = lanes.nodes[lanes.bounds[setting.map].nodes :]
    place = place_by(nodes, nearest, ego.x, ego.y)
    one, two, share, offset = nodes[place.first], nodes[place.second], place.share, place.offset
    forward, left = to_local(ego.cos, ego.sin, place.cos, place.sin)
    half = 0.5 * blend(one.width, two.width, share)
    row[0], row[1] = offset, math.atan2(left, forward) * (180 / math.pi)
    row[5], row[6], row[7] = 100 * blend(one.curvature, two.curvature, share), half - offset, half + offset
    row[8] = blend(one.edge[LEFT], two.edge[LEFT], share) - offset
    row[9] = blend(one.edge[RIGHT], two.edge[RIGHT], share) + offset
    row[10] = to_lane_end(nodes, place)
