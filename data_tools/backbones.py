"""`drive-il download backbones`: fetch pretrained weights ahead, for machines without a network."""

import re
import shlex
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from drive_il.models.pretrained import fetch_weights


def presets_backbones() -> list[str]:
    """Their names end in a tag, such as `.a1_in1k`, where they are pretrained."""
    presets = (resources.files("drive_il.conf") / "policy").iterdir()
    texts = (file.read_text(encoding="utf-8") for file in presets if file.is_file())
    return sorted({name for text in texts for name in re.findall(r"\bmodel: (\w+\.\w+)", text)})


def download_backbones(models: Sequence[str], out: Path | None) -> None:
    print("The weights are timm's, from huggingface.co/timm, where each model's page gives its licence.")
    for model in models or presets_backbones():
        print(f"  {model}: {fetch_weights(model, out)}", flush=True)
    if out:
        print(f"Use them with: export HF_HUB_CACHE={shlex.quote(str(out.absolute()))}")
