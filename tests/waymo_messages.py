"""Waymo's messages as Google's protobuf library reads and writes them: the oracle for our own decoder."""

import io
import struct

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from PIL import Image

# "number name type", where * is repeated and [] is repeated and packed.
SCHEMA = {
    "Scenario": "1 times double*, 2 tracks Track*, 4 of_interest int32*, 5 id string, 6 ego int32, "
    "7 moments Moment*, 8 features MapFeature*, 10 current int32, 11 to_predict Required*",
    "Required": "1 track int32",
    "Track": "1 id int32, 2 type int32, 3 states State*",
    "State": "2 x double, 3 y double, 4 z double, 5 length float, 6 width float, 7 height float, "
    "8 heading float, 9 vx float, 10 vy float, 11 valid bool",
    "Moment": "1 lights LightState*",
    "LightState": "1 lane int64, 2 state int32, 3 stop_point Point",
    "MapFeature": "1 id int64, 3 lane Lane, 4 line Line, 5 edge Line, 7 sign Sign, 8 crosswalk Polygon, "
    "9 bump Polygon, 10 driveway Polygon",
    "Point": "1 x double, 2 y double, 3 z double",
    "Lane": "1 mph double, 2 type int32, 8 points Point*, 10 exits int64[], 11 left Neighbour*, "
    "12 right Neighbour*",
    "Neighbour": "1 id int64, 2 first int32, 3 last int32",
    "Line": "1 type int32, 2 points Point*",
    "Sign": "1 lanes int64*, 2 position Point",
    "Polygon": "1 points Point*",
    "Example": "1 features Features",
    "Features": "1 entries Entry*",
    "Entry": "1 key string, 2 value Feature",
    "Feature": "1 texts Texts, 2 floats Floats, 3 integers Integers",
    "Texts": "1 values bytes*",
    "Floats": "1 values float[]",
    "Integers": "1 values int64[]",
    "Frame": "1 context Context, 2 micros int64, 3 pose Transform, 4 images Picture*, 6 labels Label*, "
    "10 features MapFeature*, 11 offset Point",
    "Transform": "1 values double*",
    "Context": "1 name string, 2 calibrations Calibration*",
    "Calibration": "1 camera int32, 2 intrinsic double*, 3 extrinsic Transform",
    "Picture": "1 camera int32, 2 jpeg bytes",
    "Label": "1 box Box, 2 velocity Point, 3 type int32, 4 id string",
    "Box": "1 x double, 2 y double, 3 z double, 4 width double, 5 length double, 6 height double, "
    "7 heading double",
    "EndToEnd": "1 frame Frame, 5 future Path, 6 past Path, 7 intent int32",
    "Path": "1 x float[], 2 y float[], 4 vx float[], 5 vy float[]",
    "Lists": "1 loose int64*, 2 packed int64[], 3 doubles double*, 4 floats float[], 300 far string",
}


def _classes():
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="waymo.proto", syntax="proto2")
    for message_name, fields in SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in map(str.split, fields.split(", ")):
            bare = kind.rstrip("*[]")
            label = kinds.LABEL_OPTIONAL if bare == kind else kinds.LABEL_REPEATED
            field = message.field.add(name=name, number=int(number), label=label)
            if bare in SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{bare}"
            else:
                field.type = getattr(kinds, f"TYPE_{bare.upper()}")
            if kind.endswith("[]"):
                field.options.packed = True
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in SCHEMA}


MESSAGES = _classes()


def encode(message, **fields):
    return MESSAGES[message](**fields).SerializeToString()


def framed(*records):
    def checked(content):
        crc = google_crc32c.value(content)
        return content + struct.pack("<I", ((crc >> 15) + (crc << 17) + 0xA282EAD8) % 2**32)

    return b"".join(checked(struct.pack("<Q", len(record))) + checked(record) for record in records)


def records_of(path):
    content, at = path.read_bytes(), 0
    while at < len(content):
        (length,) = struct.unpack_from("<Q", content, at)
        yield content[at + 12 : at + 12 + length]
        at += 16 + length


def walk_scenario(record):
    """States (tracks, steps, 10), each feature's points by its kind and id, lane exits, and light states."""
    scenario = MESSAGES["Scenario"].FromString(record)
    states = np.array(
        [
            [
                (s.x, s.y, s.z, s.length, s.width, s.height, s.heading, s.vx, s.vy, s.valid)
                for s in track.states
            ]
            for track in scenario.tracks
        ]
    )
    points, exits = {}, []
    for feature in scenario.features:
        for kind in ("lane", "line", "edge", "crosswalk", "sign"):
            if feature.HasField(kind):
                body = getattr(feature, kind)
                line = [body.position] if kind == "sign" else body.points
                points[kind, feature.id] = np.array([(point.x, point.y, point.z) for point in line])
        exits += [(feature.id, other) for other in feature.lane.exits]
    lights = [
        (step, light.lane, light.state, light.stop_point.x, light.stop_point.y, light.stop_point.z)
        for step, moment in enumerate(scenario.moments)
        for light in moment.lights
    ]
    return states, points, np.array(exits), np.array(lights)


def jpeg(colour, size=(32, 16)):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, "JPEG")
    return file.getvalue()


def mean_colour(picture):
    return np.asarray(Image.open(io.BytesIO(picture.tobytes()))).mean(axis=(0, 1))
