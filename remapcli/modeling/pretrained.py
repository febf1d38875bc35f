"""Loading a transformer and its tokenizer, by hub name or from a directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from remapcli.core.errors import RemapError
from remapcli.modeling.device import Device


def load_pretrained(name: str, root: Path, device: Device) -> tuple[Any, Any]:
    """Load the transformer and the tokenizer of `name`: a directory relative to `root`, or a hub name.

    Raises:
        RemapError: If the model cannot be loaded, lacks weights, or is not a BERT-style encoder.
    """
    directory = root / Path(name).expanduser()
    is_local = directory.is_dir()
    if is_local and not any(directory.glob("*.safetensors")):
        raise RemapError(
            f"model.encoder: {directory} has no .safetensors weights, and remap does not load pickles from a "
            "directory. Use the model's hub name, or save it again with transformers' `save_pretrained`."
        )
    source = str(directory) if is_local else name
    try:
        with _suppress_logging():
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            transformer, loading_info = AutoModel.from_pretrained(
                source,
                trust_remote_code=False,
                use_kernels=False,  # Otherwise transformers may download compiled code from the hub.
                use_safetensors=True if is_local else None,
                output_loading_info=True,
                **_get_model_options(device),
            )
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise RemapError(
            f"model.encoder: cannot load {name!r} ({cause}) "
            "Set it to a hub name that this machine can reach, or to a directory."
        ) from None
    missing_keys = [key for key in loading_info["missing_keys"] if not key.startswith("pooler.")]
    if missing_keys:
        raise RemapError(
            f"model.encoder: {name!r} lacks weights such as {missing_keys[0]}. Choose another encoder."
        )
    if not _is_bert_style_tokenizer(tokenizer):
        raise RemapError(
            f"model.encoder: {name!r} is not a BERT-style encoder with its tokenizer. "
            "Choose an encoder whose tokenizer has a vocabulary, a CLS token and a SEP token."
        )
    _remove_pooler(transformer)
    return transformer, tokenizer


def load_untrained(directory: Path, device: Device) -> tuple[Any, Any]:
    """Load the architecture and the tokenizer saved in `directory`. The weights are stored separately."""
    with _suppress_logging():
        config = AutoConfig.from_pretrained(directory)
        transformer = AutoModel.from_config(config, **_get_model_options(device))
        _remove_pooler(transformer)
        return transformer, AutoTokenizer.from_pretrained(directory)


@contextmanager
def _suppress_logging() -> Iterator[None]:
    previous_verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(previous_verbosity)


def _get_model_options(device: Device) -> dict[str, Any]:
    # On a CPU, the fused attention kernel's backward pass takes several times as long as plain products.
    return {"dtype": torch.float32, "attn_implementation": "eager" if device.is_cpu else None}


def _is_bert_style_tokenizer(tokenizer: Any) -> bool:
    has_vocabulary = len(tokenizer) > len(tokenizer.all_special_ids)
    return has_vocabulary and tokenizer.cls_token_id is not None and tokenizer.sep_token_id is not None


def _remove_pooler(transformer: Any) -> None:
    has_pooler = getattr(transformer, "pooler", None) is not None
    if has_pooler and transformer.config.model_type in ("bert", "roberta"):
        transformer.pooler = None
