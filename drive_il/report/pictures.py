"""Pictures as data URIs, so that the page needs no other file."""

import base64
import io

import numpy as np
from PIL import Image


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def webp_uri(pixels: np.ndarray, lossless: bool) -> str:
    """`pixels` is (height, width, 3) uint8."""
    file = io.BytesIO()
    # For a lossless picture, quality is the effort spent on making it small.
    Image.fromarray(pixels).save(file, "WEBP", lossless=lossless, quality=20 if lossless else 85, method=1)
    return data_uri(file.getvalue(), "image/webp")
