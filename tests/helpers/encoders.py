"""Small transformers and marked sentences for tests of the text encoders."""

import pyarrow as pa
import torch
from transformers import AutoConfig, AutoModel

from remapcli.levels.bag.model.entity_markers import mark_sentences


def build_small_transformer(model_type, vocabulary_size):
    """Build a three-layer encoder whose weights are large enough for attention to be far from uniform."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        model_type,
        vocab_size=vocabulary_size,
        initializer_range=0.3,
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=24,
    )
    return AutoModel.from_config(config)


def mark_example_sentences(tokenizer, texts, title="", heading="", max_tokens=96):
    """Mark gout, which has semantic type 1, as the head, and obesity as the tail."""
    rows = []
    for text in texts:
        row = {"head": "gout", "tail": "obesity", "title": title, "heading": heading, "text": text}
        for side in ("head", "tail"):
            start = text.find(row[side])
            row[f"{side}_start"] = start
            row[f"{side}_end"] = start + len(row[side]) if start >= 0 else -1
        rows.append(row)
    return mark_sentences(pa.Table.from_pylist(rows), tokenizer, {"gout": 1}, max_tokens)
