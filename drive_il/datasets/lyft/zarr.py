"""Rows from a one-dimensional zarr v2 array of records, a chunk at a time."""

import json
import struct
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from drive_il.errors import UserError

MAX_HEADER_BYTES = 1 << 20
MAX_BYTES = 1 << 28  # of a chunk, and of the rows asked for at once; Lyft's are about 2 MB

Fields = Mapping[str, tuple[str, tuple[int, ...]]]  # by name: the dtype kinds allowed, and the shape


def _blosc(packed: bytes, size: int) -> bytes:
    from numcodecs import Blosc

    # Blosc trusts the sizes in its header, and would read past the end of a cut file.
    if len(packed) < 16 or struct.unpack_from("<4xI4xI", packed) != (size, len(packed)):
        raise ValueError("its size is not the one in its header")
    return Blosc().decode(packed)


def _deflate(packed: bytes, size: int) -> bytes:
    return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(packed, size + 1)


# A .zarray never reaches numcodecs' registry, where it could name pickle.
CODECS: dict[str | None, Callable[[bytes, int], bytes]] = {
    "blosc": _blosc,
    "zlib": _deflate,
    "gzip": _deflate,
    None: lambda packed, size: packed,
}


class ZarrArray:
    def __init__(self, folder: Path, fields: Fields) -> None:
        """Refuses an array that lacks any of `fields`."""
        self.folder, self._last = folder, (-1, np.empty(0))
        header = folder / ".zarray"
        try:
            with header.open("rb") as file:
                self._describe(json.loads(file.read(MAX_HEADER_BYTES)))
        except OSError as error:
            raise UserError(f"{header}: {error.strerror}. Unpack the download again.") from error
        except (ValueError, KeyError, TypeError, IndexError, RecursionError) as error:
            raise UserError(f"{header} does not describe one of Lyft's arrays: {error}.") from error
        self.require(fields)

    def _describe(self, header: dict) -> None:
        self.dtype = np.dtype([tuple(field) for field in header["dtype"]])
        (self.rows,), (self.chunk_rows,) = header["shape"], header["chunks"]
        codec = header["compressor"]["id"] if header["compressor"] else None
        if codec not in CODECS or header.get("filters"):
            raise ValueError("only blosc, zlib and gzip are read, and no filters")
        if self.dtype.hasobject:
            raise ValueError("it holds Python objects")
        if type(self.rows) is not int or type(self.chunk_rows) is not int or self.rows < 0:
            raise ValueError("its shape and chunks are not counts")
        if not 0 < self.chunk_rows * self.dtype.itemsize <= MAX_BYTES:
            raise ValueError(f"a chunk is empty, or over {MAX_BYTES >> 20} MB")
        self._decode = CODECS[codec]

    def has(self, field: str) -> bool:
        return field in (self.dtype.names or ())

    def require(self, fields: Fields) -> None:
        for name, (kinds, shape) in fields.items():
            if (
                not self.has(name)
                or self.dtype[name].shape != shape
                or self.dtype[name].base.kind not in kinds
            ):
                raise UserError(f"{self.folder / '.zarray'} lacks the field '{name}', as Lyft stores it.")

    def read(self, start: int, stop: int) -> np.ndarray:
        """(stop - start,) records, not to be written to."""
        start, stop = int(start), int(stop)
        if not 0 <= start <= stop <= self.rows:
            raise UserError(f"{self.folder} has {self.rows} rows, so not rows {start} to {stop}.")
        if (stop - start) * self.dtype.itemsize > MAX_BYTES:
            raise UserError(f"{self.folder}: rows {start} to {stop} are over {MAX_BYTES >> 20} MB.")
        rows, done = np.empty(stop - start, self.dtype), 0
        while done < len(rows):
            chunk, first = divmod(start + done, self.chunk_rows)
            piece = self._chunk(chunk)[first : first + len(rows) - done]
            # As bytes, since NumPy copies records field by field.
            rows[done : done + len(piece)].view(np.uint8)[:] = piece.view(np.uint8)
            done += len(piece)
        return rows

    def _chunk(self, index: int) -> np.ndarray:
        if index != self._last[0]:
            path, size = self.folder / str(index), self.chunk_rows * self.dtype.itemsize
            try:
                with path.open("rb") as file:
                    content = self._decode(file.read(size + size // 8 + 1024), size)
                if len(content) != size:
                    raise ValueError(f"it holds {len(content)} bytes, not {size}")
            except OSError as error:  # zarr would read an absent chunk as zeros
                raise UserError(f"{path}: {error.strerror}. The download is not complete.") from error
            except (ValueError, RuntimeError, zlib.error) as error:
                raise UserError(f"{path} is cut or damaged: {error}.") from error
            self._last = index, np.frombuffer(content, self.dtype)
        return self._last[1]
