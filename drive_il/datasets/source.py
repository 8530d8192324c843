"""What a source of logs is: something that finds its parts among files, and reads each into Scenes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from drive_il.scene.scene import Scene


@dataclass(frozen=True)
class Part:
    """A piece of a download that any process can read by itself. It is the unit of progress and resuming."""

    path: Path  # the file or folder that messages name
    detail: Any = None  # which piece of it: small, picklable, and with the same repr every time
    reads: tuple[Path, ...] = ()  # other files and folders that belong to it, such as a map or pictures


@dataclass(frozen=True)
class Options:
    """Which recorded pictures to keep."""

    cameras: tuple[str, ...] | None = None  # None keeps all
    size: tuple[int, int] | None = None  # the width and height to resize them to

    def wants(self, camera: str) -> bool:
        return self.cameras is None or camera in self.cameras


class Source(Protocol):
    """Register a class with `@register("source", NAME)`. It is made without arguments.

    Scenes with the same `source` and `id` count once, and the format of the lowest `rank` supplies it.
    What a scene lacks or had left out goes into its `info["notes"]`, as sentences that name the file. A
    source without pictures says `has_cameras = False`, and camera policies then get rendered ones.
    """

    description: str  # as in "… is none of: a Udacity driving_log.csv; …"
    rank: int

    def find(self, files: Sequence[Path]) -> list[Part]:
        """The parts among all the files under the user's path, judged cheaply by their content.

        A damaged file of this format is still a part: `read` says what is wrong with it.
        """

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        """Yields what is sound, and then raises UserError, naming the file and record, if the rest is not."""
