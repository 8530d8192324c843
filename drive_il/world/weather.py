"""The weathers, under CARLA's names. Test weathers and their colours never reach training."""

from dataclasses import dataclass

from drive_il.errors import unknown


@dataclass(frozen=True)
class Weather:
    name: str
    grip: float  # m/s², the most that the tyres can give
    held_out: bool = False


WEATHERS = (
    Weather("ClearNoon", 8.0),
    Weather("CloudyNoon", 8.0),
    Weather("WetNoon", 6.5),
    Weather("HardRainNoon", 6.0),
    Weather("ClearSunset", 8.0),
    Weather("WetSunset", 6.5, held_out=True),
    Weather("SoftRainSunset", 6.5, held_out=True),
)


def weather_index(name: str) -> int:
    names = [weather.name for weather in WEATHERS]
    if name not in names:
        raise unknown("weather", name, names)
    return names.index(name)


def weather_names(choice: str) -> list[str]:
    """The weathers that `train`, `test` or one weather's name stands for."""
    if choice in ("train", "test"):
        return [weather.name for weather in WEATHERS if weather.held_out == (choice == "test")]
    return [WEATHERS[weather_index(choice)].name]
