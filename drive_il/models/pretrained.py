"""Backbones' pretrained weights, in Hugging Face's cache. Those that it holds need no network."""

from pathlib import Path
from typing import Any

from drive_il.errors import UserError, unknown

WEIGHTS = "model.safetensors"


def cached_weights(model: str) -> dict[str, Any]:
    """Keywords for `timm.create_model`, which would otherwise ask the hub for a newer file first."""
    from huggingface_hub import try_to_load_from_cache

    repository = _repository(model)
    file = repository and try_to_load_from_cache(repository, WEIGHTS)
    return (
        {"pretrained_cfg_overlay": {"file": file, "custom_load": False}}
        if file and isinstance(file, str)
        else {}
    )


def fetch_weights(model: str, folder: Path | None) -> str:
    """Their file, in `folder` or else in the usual cache."""
    import timm
    from huggingface_hub import hf_hub_download

    if not (repository := _repository(model)):
        raise unknown("pretrained timm model", model, timm.list_pretrained(model[:4] + "*"))
    try:
        return hf_hub_download(repository, WEIGHTS, cache_dir=folder)
    except OSError as error:
        raise UserError(
            f"The weights of '{model}' cannot be fetched from huggingface.co: {str(error).splitlines()[0]}"
        ) from error


def _repository(model: str) -> str | None:
    import timm

    try:
        facts = timm.get_pretrained_cfg(model)
    except RuntimeError:  # there is no such model, or no such tag
        return None
    return facts and facts.hf_hub_id
