import numpy as np
import pytest
import shapely
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from xodr_text import document, lane, road, section, tag

from drive_il.datasets.opendrive import parse_opendrive
from drive_il.scene import drawing
from drive_il.scene.geometry import points_along, ribbons
from drive_il.scene.roadmap import LaneKind, Polylines

ANGLES = np.linspace(0, 2, 40)
LINES = Polylines.of(
    [np.array([[0, 0, 0], [3, 4, 0]]), 10 * np.c_[np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES]]
)


def test_ribbons_and_points_agree_with_shapely():
    for index, outline in enumerate(ribbons(LINES, np.full(len(LINES.points), 2.0))):
        line = shapely.LineString(LINES[index][:, :2])
        assert shapely.Polygon(outline).symmetric_difference(line.buffer(1, cap_style="flat")).area < 0.05
        found = points_along(LINES, np.array([index] * 2), np.array([2.5, 99]), LINES.points[:, :2])
        assert found == pytest.approx(shapely.get_coordinates(line.interpolate([2.5, 99])), abs=1e-4)


def test_each_part_of_a_street_gets_its_colour():
    dashes = tag("roadMark", sOffset=0, type="broken", color="yellow", width=0.4)
    street = road(1, length=20, lanes=section(lane(1), lane(-1), lane(-2, type="sidewalk"), centre=dashes))
    canvas = FigureCanvasAgg(Figure())
    axes = canvas.figure.subplots()
    drawing.draw_map(axes, parse_opendrive(document(street), "street"))
    axes.set_ylim(-10, 10)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255
    asphalt = drawing.SURFACES[LaneKind.DRIVING]
    expected = {
        (10, -2): asphalt,
        (10, -6): drawing.SURFACES[LaneKind.SIDEWALK],
        (10, 6): drawing.GROUND,
        (7.5, 0): drawing.YELLOW,
        (10.5, 0): asphalt,
    }
    for place, colour in expected.items():
        column, row = axes.transData.transform(place).astype(int)
        assert pixels[row, column] == pytest.approx(to_rgba(colour), abs=0.04)
