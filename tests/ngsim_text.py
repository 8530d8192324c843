"""NGSIM tables of invented traffic, whose true positions and lanes are known."""

import numpy as np

from drive_il.datasets.ngsim import Ngsim
from drive_il.datasets.source import Options

FOOT = 0.3048
I_80, US_101, LANKERSHIM = 1113433134900, 1118846978900, 1118936700000
FREEWAY = [
    "Vehicle_ID", "Frame_ID", "Total_Frames", "Global_Time", "Local_X", "Local_Y", "Global_X", "Global_Y",
    "v_Length", "v_Width", "v_Class", "v_Vel", "v_Acc", "Lane_ID", "Preceding", "Following", "Space_Headway",
    "Time_Headway",
]  # fmt: skip
ARTERIAL = [*FREEWAY[:14], "O_Zone", "D_Zone", "Int_ID", "Section_ID", "Direction", "Movement", *FREEWAY[14:]]
JUNCTIONS_X, JUNCTION_HALF, LANE = (100.0, 250.0), 14.0, 3.5


def vehicle(number, first_frame, front, lane, epoch=I_80, noise=0.0, **more):
    """Rows, as dicts, for a front bumper at x + iy metres in each frame."""
    rng = np.random.default_rng(number)
    speed = np.abs(np.gradient(front)) * 10
    front = front + noise * (rng.normal(size=len(front)) + 0.5j * rng.normal(size=len(front)))
    frames = first_frame + np.arange(len(front))
    columns = {
        "Vehicle_ID": number, "Frame_ID": frames, "Total_Frames": len(front),
        "Global_Time": epoch + 100 * frames, "Local_X": (-front.imag / FOOT).round(3),
        "Local_Y": (front.real / FOOT).round(3), "v_Length": 15.0, "v_Width": 6.0, "v_Class": 2,
        "v_Vel": (speed / FOOT).round(2), "Lane_ID": lane, **more,
    }  # fmt: skip
    lists = {name: np.broadcast_to(values, len(front)).tolist() for name, values in columns.items()}
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def cruise(number, lane, first_frame=1, speed=15.0, steps=80, **more):
    front = 10 + speed * 0.1 * np.arange(steps) - 12j * FOOT * (lane - 0.5)
    return vehicle(number, first_frame, front, lane, **more)


def freeway(epoch=I_80, noise=0.1):
    return [
        row
        for n in range(6)
        for row in cruise(n + 1, n % 3 + 1, 10 * n + 5, 12 + n, epoch=epoch, noise=noise)
    ]


def text(rows, names=FREEWAY, separator=",", header=True):
    lines = [separator.join(str(row.get(name, 0)) for name in names) for row in rows]
    return "\n".join([separator.join(names)] * header + lines) + "\n"


def _drive(*corners):
    """At 8 m/s, with the corners rounded."""
    distance = np.concatenate([[0], np.cumsum(np.abs(np.diff(corners)))])
    points = np.interp(np.arange(0, distance[-1], 0.8), distance, corners)
    return np.convolve(points, np.hanning(23) / np.hanning(23).sum(), "valid")


def street(repeats=4):
    """Two lanes each way through two crossroads, labelled as NGSIM's arterials are."""
    inner, outer = LANE / 2, 3 * LANE / 2
    paths = [_drive(-1j * y, 350 - 1j * y) for y in (inner, outer)]
    paths += [_drive(350 + 1j * y, 1j * y) for y in (inner, outer)]
    for x in JUNCTIONS_X:
        west, east = x + inner, x - inner
        paths += [
            _drive(west - 60j, west + 60j),
            _drive(east + 60j, east - 60j),
            _drive(-1j * inner, west - 1j * inner, west + 60j),
            _drive(-1j * outer, east - 1j * outer, east - 60j),
            _drive(east + 60j, east + 1j * outer, 1j * outer),
        ]
    paths.append(_drive(-1j * outer, 175 - 1j * outer, 185 - 35j))  # into a driveway
    rng, rows = np.random.default_rng(0), []
    for number, path in enumerate(paths * repeats, 1):
        front = path + 0.2 * complex(*rng.normal(size=2))
        near = [np.abs(front.real - x) < JUNCTION_HALF for x in JUNCTIONS_X]
        junction = (near[0] + 2 * near[1]) * (np.abs(front.imag) < JUNCTION_HALF)
        lane = np.where((junction == 0) & (np.abs(front.imag) < 2 * LANE), np.abs(front.imag) // LANE + 1, 0)
        direction = np.array([2, 3, 4, 1])[
            np.round(np.angle(np.gradient(front)) / (np.pi / 2)).astype(int) % 4
        ]
        labels = {"Int_ID": junction, "Direction": direction}
        rows += vehicle(number, 20 * number, front, lane.astype(int), LANKERSHIM, noise=0.1, **labels)
    return rows


def read(path):
    return [scene for part in Ngsim().find([path]) for scene in Ngsim().read(part, Options())]


def scenes_of(folder, content, name="cut.csv"):
    (folder / name).write_text(content)
    return read(folder / name)
