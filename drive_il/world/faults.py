"""What can befall a car's cameras in the midst of an episode."""

from typing import NamedTuple


class Fault(NamedTuple):
    kind: str  # blurred, blocked or moved
    blur: float = 0.0  # a Gaussian's spread, as a share of the picture's width
    mud: tuple[float, float, float, float] | None = None  # an ellipse's middle and radii, as shares, x first
    knock: tuple[float, float, float] | None = None  # degrees to the left and up, and metres up


FAULTS = {
    "misted": Fault("blurred", blur=0.0125),
    "smeared": Fault("blurred", blur=0.025),
    "mud_left": Fault("blocked", mud=(0.25, 0.55, 0.24, 0.45)),
    "mud_middle": Fault("blocked", mud=(0.5, 0.55, 0.14, 0.3)),
    "mud_right": Fault("blocked", mud=(0.75, 0.55, 0.24, 0.45)),
    "sagged": Fault("moved", knock=(0, -8, 0)),
    "tipped_up": Fault("moved", knock=(0, 6, 0)),
    "knocked_left": Fault("moved", knock=(10, -3, 0)),
    "knocked_right": Fault("moved", knock=(-10, 3, 0)),
    "slipped": Fault("moved", knock=(0, 0, -0.7)),
}


def fault_number(name: str | None) -> int:
    """As a World holds it: 0 for none."""
    return 0 if name is None else 1 + list(FAULTS).index(name)
