"""Gather a camera's pictures into a Film, resizing each as it comes."""

import io

import numpy as np
from PIL import Image

from drive_il.datasets.source import Options
from drive_il.errors import UserError
from drive_il.scene.footage import Film

JPEG_QUALITY = 92


class FilmMaker:
    def __init__(self, camera: str, options: Options) -> None:
        self.camera, self.size = camera, options.size
        self.recorded_size: tuple[int, int] | None = None
        self._jpegs: dict[int, bytes] = {}

    def __len__(self) -> int:
        return len(self._jpegs)

    def add(self, frame: int, picture: bytes, where: str) -> None:
        """`picture` is a JPEG or PNG file, and `where` names it in a message. Frames come in any order."""
        try:
            image = Image.open(io.BytesIO(picture), formats=("JPEG", "PNG"))
            self.recorded_size = self.recorded_size or image.size
            if image.size != self.recorded_size:
                sizes = ["{}×{}".format(*size) for size in (image.size, self.recorded_size)]
                raise UserError(f"{where}: the picture is {sizes[0]}, and those before it are {sizes[1]}.")
            size = self.size or image.size
            # A JPEG that lacks its end marker is decoded, to find out whether it was cut.
            if image.format != "JPEG" or size != image.size or not picture.endswith(b"\xff\xd9"):
                image.draft("RGB", size)
                file = io.BytesIO()
                image.convert("RGB").resize(size, Image.Resampling.BOX).save(
                    file, "JPEG", quality=JPEG_QUALITY
                )
                picture = file.getvalue()
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise UserError(f"{where}: the picture is damaged, or neither JPEG nor PNG.") from error
        self._jpegs[frame] = picture

    def film(self, intrinsics: np.ndarray | None = None, mount: np.ndarray | None = None) -> Film:
        """Of at least one picture. `intrinsics` are in the pixels as recorded."""
        assert self.recorded_size is not None
        size, frames = self.size or self.recorded_size, sorted(self._jpegs)
        if intrinsics is not None:
            intrinsics = intrinsics * np.tile(np.divide(size, self.recorded_size), 2)
        jpegs = [self._jpegs.pop(frame) for frame in frames]
        offsets = np.cumsum([0, *map(len, jpegs)], dtype=np.int64)
        content = np.frombuffer(b"".join(jpegs), np.uint8)
        return Film(self.camera, *size, np.array(frames, np.int32), content, offsets, intrinsics, mount)
