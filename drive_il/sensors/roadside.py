"""What the camera shows of a log's map: its road, and made-up sidewalks, land, scenery and poles."""

import numpy as np
from scipy.spatial import cKDTree

from drive_il.scene.roadmap import RoadMap, SignalKind
from drive_il.sensors.faces import join_faces, make_faces
from drive_il.sensors.ground import DECK_M, KERB_M, terrain_faces
from drive_il.sensors.materials import Material, Tag
from drive_il.sensors.paint import line_faces, stop_line_faces, zebra_faces, zebra_stripes
from drive_il.sensors.paving import Paving, fill_left, without_slivers
from drive_il.sensors.strips import UP, between, sides_of, skirts
from drive_il.world.scenery import (
    POLE_HEIGHT_M,
    POLE_M,
    PROP,
    Discs,
    PropKind,
    Ruler,
    new_props,
    offset_xy,
    plan_buildings,
    roadsides,
    seen_from,
    spread_out,
    stand_back,
    terrain_under,
)

SUNK_M = 0.1  # lanes are drawn level and this far down, so that they hide no paint on a cambered road
APRON_M = 2.5  # of paving beside a lane, where no kerbs bound the road
SEAM_M = 0.6  # of it where they do: it closes the gaps between lanes on and under bridges
SIDEWALK_M = 2.0
BRIDGE_FROM_M = 4.0  # above the land
LAND_CELL_M = 12.0
YARD_M = 20.0  # from the road to a building: logs have cars in yards and side streets that their maps lack
KERB_SPACING_M = 1.5
KERB_SWAY_M = 30.0  # a kerb says nothing of places further from it
HEAD_AHEAD_M = 16.0  # from a stop line to its light, by preference


class Roadside:
    def __init__(self, road_map: RoadMap) -> None:
        self.road_map, self.paving = road_map, Paving(road_map)
        self.margin_m = SEAM_M if road_map.kerbs_bound_road else APRON_M
        self.lane_ruler, self.kerb_ruler = Ruler(road_map.lanes), Ruler(self.paving.kerbs)
        self.lane_points, self.kerb_points = self.lane_ruler.every(3.0), self.kerb_ruler.every(KERB_SPACING_M)
        self.lane_tree, self.kerb_tree = (
            cKDTree(offset_xy(points, 0, 0), balanced_tree=False, compact_nodes=False)
            for points in (self.lane_points, self.kerb_points)
        )
        # Even kerbs with gaps tell more of the road than its lanes do.
        self.between_kerbs = fill_left(self.paving.kerbs)
        lanes, middles = self.lane_points, self.between_kerbs.mean(axis=1)
        edges = [offset_xy(lanes, 0, side * (lanes["width"] / 2 + self.margin_m)) for side in (-1, 1)]
        xy = np.concatenate([*edges, self.kerb_tree.data, middles[:, :2]])
        z = np.concatenate([lanes["z"], lanes["z"], self.kerb_points["z"], middles[:, 2]]) - 2 * SUNK_M
        self.terrain = terrain_under(xy, z, float(z.min()) - 0.05 if len(z) else 0.0, LAND_CELL_M)

    def room(self, xy: np.ndarray) -> np.ndarray:
        """(...,) metres from (..., 2) places to the road, negative on it."""
        room = np.full(xy.shape[:-1], np.inf)
        if len(self.lane_points):
            distance, nearest = self.lane_tree.query(xy)
            room = distance - self.lane_points["width"][nearest] / 2 - self.margin_m
        if len(self.kerb_points):
            distance, nearest = self.kerb_tree.query(xy)
            kerb = self.kerb_points.take(nearest)
            left = (xy[..., 1] - kerb["y"]) * kerb["cos"] - (xy[..., 0] - kerb["x"]) * kerb["sin"]
            distance = np.sqrt(np.maximum(distance**2 - (KERB_SPACING_M / 2) ** 2, left**2))  # to the line
            room = np.minimum(room, np.where((left > 0) & (distance < KERB_SWAY_M), -distance, distance))
        return room

    def ground_faces(self) -> np.ndarray:
        road_map, paving = self.road_map, self.paving
        lanes = paving.lanes(self.margin_m, np.ones(len(road_map.lanes), bool)) - SUNK_M * UP
        road = np.concatenate([lanes, self.between_kerbs - SUNK_M * UP])
        decks = lanes[(lanes[..., 2] - self.terrain.height_at(lanes[..., :2])).min(axis=1) > BRIDGE_FROM_M]
        return join_faces(
            without_slivers(make_faces(road, Material.ROAD, Tag.ROAD, one_sided=False)),
            make_faces(skirts(decks - SUNK_M * UP, DECK_M), Material.CONCRETE, Tag.BRIDGE),
            make_faces(decks[:, ::-1] - DECK_M * UP, Material.CONCRETE, Tag.BRIDGE),
            self._sidewalk_faces(),
            line_faces(paving.paint),
            zebra_faces(self._over_the_crown(zebra_stripes(paving.crossings))),
            stop_line_faces(road_map),
            terrain_faces(self.terrain),
        )

    def _over_the_crown(self, stripes: np.ndarray) -> np.ndarray:
        """A crossing's corners lie in the gutters, so its stripes are raised to the lanes that they cross."""
        distance, nearest = self.lane_tree.query(stripes[..., :2], distance_upper_bound=4.0)
        found = np.isfinite(distance)
        rise = self.lane_points["z"][nearest[found]] - stripes[found, 2]
        stripes[found, 2] += rise * ((rise > 0) & (rise < 1))
        return stripes

    def _sidewalk_faces(self) -> np.ndarray:
        """Behind every kerb, and narrow where the road comes again, as on a median."""
        kerbs = self.paving.kerbs
        outward = sides_of(kerbs, np.full(len(kerbs.points), 2, np.float32))[:, 0] - kerbs.points
        room = self.room((kerbs.points + SIDEWALK_M * outward)[:, :2])
        width = np.clip(SIDEWALK_M + room, 0.3, SIDEWALK_M)
        sides = np.stack([kerbs.points + width[:, None] * outward, kerbs.points], axis=1) + KERB_M * UP
        first = np.delete(np.arange(len(sides)), kerbs.offsets[1:] - 1)
        tops = between(sides[first], sides[first + 1])
        fronts = skirts(tops, KERB_M + 3 * SUNK_M)[len(tops) :]
        return join_faces(
            without_slivers(make_faces(tops, Material.SIDEWALK, Tag.SIDEWALK, 110, one_sided=False)),
            make_faces(fronts, Material.KERB, Tag.SIDEWALK, 70),
        )

    def scenery(self) -> np.ndarray:
        """PROPs: buildings, lamp posts and trees."""
        rng = np.random.default_rng(len(self.road_map.lanes))
        edges = self._edges(19.0)
        buildings = plan_buildings(edges, YARD_M + 5, YARD_M + 9, rng)
        radius = np.hypot(buildings["length"], buildings["width"]) / 2
        buildings = spread_out(buildings[self.room(offset_xy(buildings, 0, 0)) > radius + YARD_M], 10.0)
        ground = self.terrain.height_at(offset_xy(buildings, 0, 0))
        buildings["z"] = ground - 1.5  # a footing, for slopes
        buildings["height"] += 1.5
        posts = self._on_verges(PropKind.LAMP_POST, edges[::2], 0.8, POLE_M)
        posts["height"] = 6.5
        trees = self._on_verges(PropKind.TREE, edges[1::2], SIDEWALK_M + 0.8, 0.35)
        trees["height"] = rng.uniform(2.8, 4.2, len(trees))
        # A crown would hide a light.
        lines = self.lane_ruler.at(self.road_map.stop_lines.lane, self.road_map.stop_lines.distance)
        trees = trees[~Discs(lines, HEAD_AHEAD_M + 4).cover(offset_xy(trees, 0, 0))]
        return np.concatenate([buildings, posts, trees], dtype=PROP)

    def _edges(self, spacing_m: float) -> np.ndarray:
        """LANE_POINTs where the paving ends, with it on their right."""
        if self.road_map.kerbs_bound_road:
            edges = self.kerb_ruler.divide(np.round(self.kerb_ruler.lengths / spacing_m))
            edges["cos"], edges["sin"] = -edges["cos"], -edges["sin"]
        else:
            edges = roadsides(self.road_map.lanes, spacing_m)
            edges["x"], edges["y"] = offset_xy(edges, 0, APRON_M).T
        return edges

    def _on_verges(self, kind: PropKind, edges: np.ndarray, back_m: float, thickness: float) -> np.ndarray:
        props = new_props(kind, len(edges), thickness)
        stand_back(props, edges, back_m)
        xy = offset_xy(props, 0, 0)
        props["z"] = self.terrain.height_at(xy)
        return spread_out(props[(self.room(xy) > 0.7 * back_m) & (edges["z"] - props["z"] < 1.5)], 5.0)

    def signal_poles(self, longest_arm_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """PROPs, and how far forward and left of each its signal's stop lines are.

        A log says which lanes a light holds, but not where it hangs. So each hangs across the junction, in
        line with its lanes, from a pole off the road if one is within an arm's length.
        """
        signals, aims = self.road_map.signals, self._aims()
        is_light = signals.kind == SignalKind.LIGHT
        outward = 1 if self.road_map.left_hand_traffic else -1
        lights, signs = aims[is_light], aims[~is_light & ~signals.painted]
        signs["x"], signs["y"], signs["z"] = signals.position[signs["signal"]].T
        across = np.mgrid[HEAD_AHEAD_M : HEAD_AHEAD_M + 17 : 4, 3:longest_arm_m:2].reshape(2, -1)
        masts = self._off_the_road(lights, across[0], outward * across[1])
        wired = masts["height"] == 0
        masts["x"][wired], masts["y"][wired] = offset_xy(lights[wired], HEAD_AHEAD_M, 0).T
        beside = np.arange(0, longest_arm_m, 0.75)
        posts = self._off_the_road(signs, 0 * beside, outward * beside)
        posts["height"] = POLE_HEIGHT_M
        poles = np.concatenate([masts, posts], dtype=PROP)
        return poles, *seen_from(poles, aims[poles["signal"]])

    def _aims(self) -> np.ndarray:
        """(signals,) PROP at the middle of each one's stop lines, and facing as they do."""
        signals, source = self.road_map.signals, self.road_map.stop_lines
        aims = new_props(PropKind.SIGNAL_POLE, len(signals), POLE_M)
        aims["x"], aims["y"], aims["z"] = signals.position.T
        aims["cos"], aims["sin"] = np.cos(signals.heading), np.sin(signals.heading)
        aims["signal"] = np.arange(len(signals))
        lines, later = (self.lane_ruler.at(source.lane, source.distance + ahead) for ahead in (0, 15))
        # Lanes that fork at one stop line have a light each, which hangs to the side that its lane turns to.
        lines["x"], lines["y"] = offset_xy(lines, 0, np.clip(seen_from(lines, later)[1] / 3, -1, 1)).T
        count = np.bincount(source.signal, minlength=len(signals))
        for name in ("x", "y", "z"):
            total = np.bincount(source.signal, lines[name], len(signals))
            aims[name] = np.where(count > 0, total / count.clip(1), aims[name])
        aims["cos"][source.signal], aims["sin"][source.signal] = lines["cos"], lines["sin"]
        return aims

    def _off_the_road(self, poles: np.ndarray, forward: np.ndarray, left: np.ndarray) -> np.ndarray:
        """Each at the first of these spots that is free. With none, it has no height."""
        spots = offset_xy(poles[:, None], forward, left)
        free, moved = self.room(spots) > 0.3, poles.copy()
        moved["x"], moved["y"] = spots[np.arange(len(poles)), free.argmax(axis=1)].T
        moved["height"] = POLE_HEIGHT_M * free.any(axis=1)
        return moved
