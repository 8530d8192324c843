import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from waymo_messages import encode, framed
from waymo_scenes import read_all, read_sound, scenario

from drive_il.datasets.peek import DOUBLE, FLOAT
from drive_il.datasets.waymo import motion, sources, tfrecord
from drive_il.datasets.waymo.recognition import split_of
from drive_il.datasets.wire import Messages

WHOLE = st.lists(st.integers(-(2**63), 2**63 - 1))
RECORDS = [scenario(name) for name in ("s1", "s2", "s3")]
SIZE = len(framed(RECORDS[0]))


def test_checksums_agree_with_the_published_values():
    assert tfrecord.checksum(b"123456789") == 0xC78AB0E5
    assert tfrecord.stated_length(bytes.fromhex("738a0e000000000019374411")) == 952947


@given(
    WHOLE,
    WHOLE,
    st.lists(st.floats(allow_nan=False)),
    st.lists(st.floats(width=32, allow_nan=False)),
    st.text(),
)
def test_lists_decode_as_protobuf_wrote_them(loose, packed, doubles, floats, far):
    message = Messages.of(
        encode("Lists", loose=loose, packed=packed, doubles=doubles, floats=floats, far=far)
    )
    assert (message.integers(1).tolist(), message.integers(2).tolist()) == (loose, packed)
    assert (message.reals(3, DOUBLE).tolist(), message.reals(4, FLOAT).tolist()) == (doubles, floats)
    assert message.one(300).texts() == [far]


@pytest.mark.parametrize(
    "record",
    [
        b"\x0a\x05abc",
        b"\x0a" + b"\xff" * 9 + b"\x01",  # a length of -1
        b"\x0a" + b"\xff" * 8 + b"\x7f",  # one that overflows when it is added
        b"\x09\x00\x00",
        b"\x08" + b"\x80" * 11 + b"\x00",
        b"\x0b",
        b"\x00\x00",
        b"\x0a\x02\x0a\x03abc",  # it fits the record, but not its own message
    ],
)
def test_lying_lengths_are_refused(record):
    with pytest.raises(ValueError, match="well-formed"):
        Messages.of(record).each(1).table((1, DOUBLE))


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_a_scrambled_record_gives_a_scene_or_a_refusal(tmp_path_factory, seed):
    rng, record = np.random.default_rng(seed), np.frombuffer(RECORDS[0], np.uint8).copy()
    record[rng.integers(rng.choice([900, len(record)]), size=2)] = rng.integers(256, size=2)
    try:
        scene = motion.scene_of(motion.decode_scenario(record.tobytes()), tmp_path_factory.getbasetemp())
    except ValueError as error:
        assert "shape" not in str(error)
    else:
        assert np.isfinite(scene.road_map.lanes.centres.points).all()


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


@pytest.mark.parametrize("part_bytes", [1 << 20, 5000])
@pytest.mark.parametrize(
    ("damage", "kept", "record", "cause"),
    [
        (lambda shard: shard[:-1], ["s1", "s2"], 3, "cut short"),
        (lambda shard: shard[: SIZE + 5], ["s1"], 2, "cut short"),
        (lambda shard: shard[:100], [], 1, "cut short"),
        (lambda shard: b"", [], 1, "cut short"),
        (lambda shard: flipped(shard, SIZE + 200), ["s1", "s3"], 2, "checksum is wrong"),
        (lambda shard: flipped(shard, 12), ["s2", "s3"], 1, "checksum is wrong"),
        (lambda shard: flipped(shard, SIZE + 2), ["s1"], 2, "header's checksum"),
        (lambda shard: flipped(shard, 2), [], 1, "header's checksum"),
        (lambda shard: shard + framed(scenario(ego=9)), ["s1", "s2", "s3"], 4, "ego is track 9 of 3"),
        (lambda shard: framed(scenario(times=[0.0])) + shard, ["s1", "s2", "s3"], 1, "one state for each"),
    ],
)
def test_damage_is_named_once_and_the_rest_is_read(
    tmp_path, monkeypatch, part_bytes, damage, kept, record, cause
):
    monkeypatch.setattr(sources, "PART_BYTES", part_bytes)
    path = tmp_path / "training.tfrecord-00000-of-01000"
    path.write_bytes(damage(framed(*RECORDS)))
    scenes, (error,) = read_all(path)
    assert [scene.id for scene in scenes] == kept
    assert error.startswith(f"{path}, record {record}: ") and cause in error


def test_files_are_recognised_by_content_alone(tmp_path):
    (tmp_path / "download.bin").write_bytes(framed(RECORDS[0]))
    (tmp_path / "a.tfrecord.md5").write_text("not a shard")
    other = {"entries": [{"key": "image/height", "value": {"integers": {"values": [3]}}}]}
    (tmp_path / "cats.tfrecord").write_bytes(framed(encode("Example", features=other)))
    assert [scene.id for scene in read_sound(tmp_path)] == ["s1"]


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("validation/training_20s.tfrecord-00000-of-01000", "train"),
        ("training/uncompressed_scenario_testing_interactive_testing_interactive.tfrecord-0", "test"),
        ("validation_interactive/a.tfrecord", "validation"),
        ("val_202504211843.tfrecord-00000-of-00093", "validation"),
        ("test_202504211836-202504220845.tfrecord-00000-of-00266", "test"),
        ("test/test.tfrecord", None),
        ("training/mine/a.tfrecord", None),
    ],
)
def test_the_nearest_official_name_tells_the_split(tmp_path, name, split):
    assert split_of(tmp_path / name) == split


def test_registering_the_sources_loads_no_decoder():
    code = (
        "import sys, drive_il.datasets.waymo; print({'numba', 'torch', 'google.protobuf'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
