"""A policy as one ONNX file: from raw observations and a state, to an action and the next state."""

import contextlib
import copy
import json
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.extras import require_extra
from drive_il.files import write_atomically
from drive_il.models.heads import ACTION_SCALE
from drive_il.models.policy import Policy, load_policy
from drive_il.scene.scene import Command
from drive_il.sensors.camera import Camera, Mode
from drive_il.sensors.dashboard import RouteCommand
from drive_il.sensors.rig import Rig
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation

STATE, ACTION, NEXT_STATE = "state", "action", "next_state"
OPSET = 18
TRACED_ROWS = 7
CHECKED_ROWS, CHECKED_STEPS = (1, 5), 3
TOLERANCE = 1e-3  # relative, and absolute in units of ACTION_SCALE


class _Step(nn.Module):
    """The policy with a tensor for each input."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy, self.names = policy, list(policy.sensors)

    def forward(self, inputs: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        observation = {name: inputs[index] for index, name in enumerate(self.names)}
        action, state = self.policy(observation, inputs[-1] if len(inputs) > len(self.names) else None)
        return (action,) if state is None else (action, state)


def export_onnx(policy: Policy | str | Path, file: str | Path) -> dict[str, str]:
    """Writes a new file, once onnxruntime has agreed with PyTorch. Returns each input's and output's type."""
    file = Path(file).expanduser()
    if file.exists():
        raise UserError(f"{file} already exists. Remove it, or choose another name.")
    require_extra("onnx", "Export to ONNX", "onnx", "onnxscript", "onnxruntime")
    import onnxruntime

    own = copy.deepcopy(policy) if isinstance(policy, Policy) else load_policy(policy)
    own.cpu().eval().requires_grad_(False)
    if taken := {STATE, ACTION, NEXT_STATE} & set(own.sensors):
        raise UserError(
            f"In an ONNX file '{min(taken)}' has a meaning of its own, so no sensor may be called so."
        )
    model = _traced(own)
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    for rows in CHECKED_ROWS:
        _compare(session, own, rows)
    write_atomically(file, model)
    return {
        end.name: f"{end.type} [{', '.join(map(str, end.shape))}]"
        for end in (*session.get_inputs(), *session.get_outputs())
    }


def _traced(policy: Policy) -> bytes:
    from drive_il.models.onnx_operators import TRANSLATIONS

    inputs = _made_up(policy, TRACED_ROWS, torch.Generator().manual_seed(0))
    if (state := policy(inputs)[1]) is not None:
        inputs[STATE] = state.contiguous()
    example, batch = (list(inputs.values()),), torch.export.Dim.DYNAMIC
    try:
        with _quiet():
            # Only the strict tracer keeps `len(tensor)` a variable.
            program = torch.export.export(
                _Step(policy), example, dynamic_shapes=([{0: batch}] * len(inputs),), strict=True
            )
            exported = torch.onnx.export(
                program, input_names=list(inputs), output_names=[ACTION, *[NEXT_STATE] * (state is not None)],
                opset_version=OPSET, custom_translation_table=TRANSLATIONS, dynamo=True, verbose=False,
            )  # fmt: skip
    except RuntimeError as error:
        while isinstance(error.__cause__, RuntimeError):
            error = error.__cause__
        raise UserError(f"The policy cannot be put in ONNX: {str(error).splitlines()[0]}") from error
    assert exported is not None
    model = exported.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.value_info):
        del part.metadata_props[:]  # they hold the paths of source files
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.shape.dim[0].dim_param = "batch"
    for key, value in (("sensors", json.dumps(policy.sensors)), ("pixels", policy.pixels)):
        model.metadata_props.add(key=key, value=value)
    return model.SerializeToString()


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter tells of its own workings, and of packages that it does not need."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled)


def _compare(session: Any, policy: Policy, rows: int) -> None:
    """Each side carries its own state, as it would in a drive."""
    generator, state = torch.Generator().manual_seed(rows), None
    carried = {
        end.name: np.zeros((rows, end.shape[1]), np.float32)
        for end in session.get_inputs()
        if end.name == STATE
    }
    for _ in range(CHECKED_STEPS):
        observation = _made_up(policy, rows, generator)
        wanted, state = policy(observation, state)
        found, *after = session.run(None, {name: one.numpy() for name, one in observation.items()} | carried)
        carried = dict(zip(carried, after, strict=True))
        if not np.allclose(found / ACTION_SCALE, wanted.numpy() / ACTION_SCALE, TOLERANCE, TOLERANCE):
            apart = np.abs(found - wanted.numpy()).max()
            raise UserError(f"Nothing was written, since ONNX's actions are {apart:.3g} from PyTorch's.")


def _made_up(policy: Policy, rows: int, generator: torch.Generator) -> Observation:
    return {name: _noise(sensor, rows, generator) for name, sensor in Rig(policy.sensors).sensors.items()}


def _noise(sensor: Sensor, rows: int, generator: torch.Generator) -> torch.Tensor:
    """Pictures are bytes, except those of depth."""
    shape = (rows, *sensor.shape)
    if isinstance(sensor, RouteCommand):
        return torch.randint(len(Command), shape, generator=generator)
    if len(sensor.shape) == 3 or (isinstance(sensor, Camera) and sensor.lens.mode != Mode.DEPTH):
        return torch.randint(256, shape, generator=generator, dtype=torch.uint8)
    return 6 * torch.rand(shape, generator=generator)
