"""Read back the transaction logs that the wandb client writes offline."""

import json
import struct
from dataclasses import dataclass, field

BLOCK = 32768


def records(path):
    """LevelDB's log format, after a header of 7 bytes: chunks with a checksum, a length and a kind."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pending = path.read_bytes(), 7, b""
    assert content.startswith(b":W&B")
    while at + 7 <= len(content):
        if BLOCK - at % BLOCK < 7:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pending, at = pending + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # whole, or last
            yield Record.FromString(pending)
            pending = b""


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


@dataclass
class Session:
    folder: object
    run: object = None
    exit_code: int | None = None
    history: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)
    artifacts: list = field(default_factory=list)

    @property
    def config(self):
        return _values(self.run.config.update)


def sessions(run_folder):
    """In the order of their starts."""
    found = []
    for path in run_folder.glob("wandb/offline-run-*/*.wandb"):
        found.append(session := Session(path.parent))
        for record in records(path):
            match record.WhichOneof("record_type"):
                case "run":
                    session.run = record.run
                case "history":
                    session.history.append(_values(record.history.item))
                case "summary":
                    session.summary |= _values(record.summary.update)
                case "artifact":
                    session.artifacts.append(record.artifact)
                case "exit":
                    session.exit_code = record.exit.exit_code
    return sorted(found, key=lambda session: session.run.start_time.ToNanoseconds())
