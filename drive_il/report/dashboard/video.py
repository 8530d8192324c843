"""A replay as an MP4 file: the page's clips, drawn with OpenCV in the page's layout."""

import base64
import functools
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageColor, ImageDraw, ImageFont

from drive_il.errors import UserError
from drive_il.files import PARTIAL_SUFFIX
from drive_il.progress import printable
from drive_il.report import words
from drive_il.report.dashboard.replays import Film
from drive_il.scene.drawing import SEAT
from drive_il.scene.scene import STEP_S

WIDTH, HEIGHT, MARGIN = 1280, 480, 16  # of one driver's band, in pixels
ABOVE = HEIGHT - 2 * MARGIN
LEFT = WIDTH - ABOVE - 3 * MARGIN  # the width of the views and the traces
VIEW_TOP, VIEW_HEIGHT, TRACE_TOP = 50, 298, 400
NIGHT, PANEL, QUIET, WHITE, RED = "#121826", "#1b2436", "#9aa7bd", "#ffffff", "#ff3030"
SUBPIXEL_BITS = 4


def write_video(path: Path, titles: Sequence[str], films: Sequence[Film]) -> None:
    """The drivers one above the other, meeting at their key moments, in real time."""
    bands = [_Band(title, film) for title, film in zip(titles, films, strict=True)]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(PARTIAL_SUFFIX + path.suffix)  # the suffix chooses the container
    size = WIDTH, HEIGHT * len(bands)
    writer = cv2.VideoWriter(str(partial), cv2.VideoWriter.fourcc(*"mp4v"), 1 / STEP_S, size)
    if not writer.isOpened():
        raise UserError(f"OpenCV cannot write {path}.")
    try:
        for seconds in _times(films):
            writer.write(cv2.cvtColor(np.vstack([band.at(seconds) for band in bands]), cv2.COLOR_RGB2BGR))
        writer.release()
        partial.replace(path)
    finally:
        writer.release()
        partial.unlink(missing_ok=True)


def _times(films: Sequence[Film]) -> Iterator[float]:
    """Seconds from the key moment."""
    spans = [np.array(clip["times"])[[0, -1]] - clip["times"][clip["keyFrame"]] for clip, _ in films]
    return (step * STEP_S for step in range(round(np.min(spans) / STEP_S), round(np.max(spans) / STEP_S) + 1))


class _Band:
    def __init__(self, title: str, film: Film) -> None:
        self.clip = clip = film.clip
        self.sheets = [_decoded(view["image"]) for view in clip["views"]]
        self.backdrop = _decoded(clip["backdrop"]["image"])
        action, label = np.array(clip["action"]), np.array(clip["label"])
        self.series = [[3.6 * np.array(clip["speed"])], *([action[:, at], label[:, at]] for at in (0, 1))]
        self.still = np.full((HEIGHT, WIDTH, 3), _rgb(NIGHT), np.uint8)
        _write(self.still[:, : MARGIN + LEFT], title, MARGIN, MARGIN, 20, WHITE)
        captions = dict.fromkeys(words.view_caption(view, film.shows_inputs) for view in clip["views"])
        caption = "; ".join(captions)
        _write(self.still[:, : MARGIN + LEFT], caption, MARGIN, VIEW_TOP + VIEW_HEIGHT + 4, 12, QUIET)

    def at(self, seconds: float) -> np.ndarray:
        """(HEIGHT, WIDTH, 3) uint8."""
        clip, canvas = self.clip, self.still.copy()
        frame = clip["keyFrame"] + math.floor(seconds / clip["frameSeconds"] + 1e-6)
        frame = min(max(frame, 0), len(clip["times"]) - 1)
        self._views(canvas, frame)
        for index in range(len(words.TRACES)):
            self._trace(canvas, index, frame)
        above = self._above(frame)
        _write(
            above,
            f"{words.COMMANDS[clip['command'][frame]]} · {clip['times'][frame]:.1f} s",
            8,
            8,
            15,
            WHITE,
            NIGHT,
        )
        if frame >= clip["keyFrame"]:
            _write(
                above,
                f"{clip['caption']} at {clip['times'][clip['keyFrame']]:.1f} s",
                8,
                36,
                15,
                NIGHT,
                WHITE,
            )
        canvas[MARGIN:-MARGIN, -MARGIN - ABOVE : -MARGIN] = above
        return canvas

    def _views(self, canvas: np.ndarray, frame: int) -> None:
        room = LEFT // len(self.sheets)
        for index, (view, sheet) in enumerate(zip(self.clip["views"], self.sheets, strict=True)):
            (row, column), width, height = divmod(frame, view["columns"]), view["width"], view["height"]
            scale = min((room - 8) / width, VIEW_HEIGHT / height)
            size, left = (max(int(scale * width), 1), max(int(scale * height), 1)), MARGIN + index * room
            pixels = sheet[row * height :, column * width :][:height, :width]
            scaled = cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST)
            canvas[VIEW_TOP : VIEW_TOP + size[1], left : left + size[0]] = scaled

    def _trace(self, canvas: np.ndarray, index: int, frame: int) -> None:
        trace, series, room = words.TRACES[index], self.series[index], LEFT // len(words.TRACES)
        left, width, height = MARGIN + index * room, room - 10, HEIGHT - MARGIN - TRACE_TOP
        panel = np.full((height, width, 3), _rgb(PANEL), np.uint8)
        drawn = np.clip(series, -trace["most"], trace["most"])
        low, high = min(drawn.min(), trace["least"][0]), max(drawn.max(), trace["least"][1])
        x, y = np.linspace(4, width - 4, drawn.shape[1]), 5 + (height - 10) * (high - drawn) / (high - low)
        for line, colour, thickness in reversed(list(zip(y, (SEAT, QUIET), (2, 3), strict=False))):
            _line(panel, np.column_stack([x, line]), colour, thickness)
        _line(panel, np.array([[x[frame], 0], [x[frame], height]]), WHITE, 1)
        canvas[TRACE_TOP : TRACE_TOP + height, left : left + width] = panel
        own, *expert = (f"{one[frame]:.{trace['decimals']}f}" for one in series)
        text = f"{trace['title'].partition(',')[0]} {own} {trace['unit']}"
        end = _write(canvas, text, left, TRACE_TOP - 22, 13, SEAT)
        for value in expert:
            _write(canvas, f"expert {value}", end, TRACE_TOP - 22, 13, QUIET)

    def _above(self, frame: int) -> np.ndarray:
        clip, scale = self.clip, ABOVE / 2 / self.clip["reach"]
        centre, corner, size = clip["car"][frame][:2], clip["backdrop"]["corner"], clip["backdrop"]["size"]

        def pixels(points: Any) -> np.ndarray:
            return (np.array(points)[..., :2] - centre) * [scale, -scale] + ABOVE / 2

        def box(pose: Sequence[float], length: float, width: float, colour: str) -> None:
            corners = length / 2 * np.array([1, 1, -1, -1]) + 0.5j * width * np.array([1, -1, -1, 1])
            turned = complex(*pose[:2]) + corners * np.exp(1j * pose[2])
            outline = _fixed(pixels(np.column_stack([turned.real, turned.imag])))
            cv2.fillConvexPoly(picture, outline, _rgb(colour), cv2.LINE_AA, SUBPIXEL_BITS)
            cv2.polylines(picture, [outline], True, _rgb(NIGHT), 1, cv2.LINE_AA, SUBPIXEL_BITS)

        zoom, (x, y) = scale * size[0] / self.backdrop.shape[1], pixels([corner[0], corner[1] + size[1]])
        warp = np.array([[zoom, 0, x], [0, zoom, y]])
        picture = cv2.warpAffine(self.backdrop, warp, (ABOVE, ABOVE), borderMode=cv2.BORDER_REPLICATE)
        routed = picture.copy()
        _line(routed, pixels(clip["route"]), words.DRIVER_COLOUR, round(1.4 * scale))
        picture = cv2.addWeighted(routed, 0.6, picture, 0.4, 0)
        _line(picture, pixels(clip["car"][: frame + 1]), SEAT, 2)
        for light in clip["lights"]:
            box(light["pose"], 1.1, light["width"], words.LIGHT_COLOURS[int(light["states"][frame])])
        for index, *pose in clip["agents"][frame]:
            length, width, colour = clip["cast"][index]
            box(pose, max(length, 0.9), max(width, 0.9), colour)
        box(clip["car"][frame], clip["carSize"][0], clip["carSize"][1], SEAT)
        if clip["spot"] and frame >= clip["keyFrame"]:
            spot = pixels(clip["spot"]).round().astype(int).tolist()
            cv2.circle(picture, spot, round(4.5 * scale), _rgb(RED), 2, cv2.LINE_AA)
        return picture


def _decoded(uri: str) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGB"))


def _rgb(colour: str) -> tuple[int, ...]:
    return ImageColor.getrgb(colour)


def _fixed(points: np.ndarray) -> np.ndarray:
    return (points * 2**SUBPIXEL_BITS).round().astype(np.int32)


def _line(picture: np.ndarray, points: np.ndarray, colour: str, thickness: int) -> None:
    cv2.polylines(picture, [_fixed(points)], False, _rgb(colour), thickness, cv2.LINE_AA, SUBPIXEL_BITS)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont("DejaVu Sans"), size)  # matplotlib ships it


def _write(picture: np.ndarray, text: str, x: int, y: int, size: int, ink: str, paper: str = NIGHT) -> int:
    """Returns the x at which the text ends."""
    text, font = printable(text), _font(size)
    label = Image.new("RGB", (min(int(font.getlength(text)) + 8, picture.shape[1] - x), size + 8), paper)
    ImageDraw.Draw(label).text((4, 3), text, ink, font)
    picture[y : y + label.height, x : x + label.width] = np.asarray(label)
    return x + label.width
