"""Fixed-time traffic lights, with CARLA's default cycle."""

from drive_il.compute.kernel import helper
from drive_il.compute.random import mix
from drive_il.compute.table import Record
from drive_il.scene.roadmap import Light

GREEN_STEPS, YELLOW_STEPS, ALL_RED_STEPS = 100, 30, 20
_PHASE_STEPS = GREEN_STEPS + YELLOW_STEPS + ALL_RED_STEPS


@helper
def light_at(signal: Record, seed: int, step: int) -> int:
    """The Light that a SIGNAL shows. Each group starts at its own, seeded point of the cycle."""
    if signal.phases == 0:
        return Light.OFF.value
    since_green = (step + mix(seed, signal.group)) % (
        signal.phases * _PHASE_STEPS
    ) - signal.phase * _PHASE_STEPS
    if 0 <= since_green < GREEN_STEPS:
        return Light.GREEN.value
    if 0 <= since_green < GREEN_STEPS + YELLOW_STEPS:
        return Light.YELLOW.value
    return Light.RED.value
