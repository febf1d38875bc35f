"""Building a model's resources and training dataset from the artifacts. Gold pairs are excluded here."""

from collections.abc import Mapping
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from remapcli.core.logging import logger, track_progress
from remapcli.core.project import Project
from remapcli.core.settings import Settings
from remapcli.graph.labelled_pairs import ALWAYS_VISIBLE_FOLD
from remapcli.levels.bag.dataset import BagDataset
from remapcli.levels.bag.model.features import normalize_l2
from remapcli.levels.bag.model.inputs import ModelContext
from remapcli.levels.bag.model.resources import GraphResources
from remapcli.modeling.device import Device
from remapcli.modeling.pretrained import load_pretrained
from remapcli.storage.artifacts import Artifact
from remapcli.storage.tables import index_by_concept

MAX_NAME_TOKENS = 24
NAME_BATCH_SIZE = 256
VECTOR_TYPE = pa.list_(pa.float32())


def prepare_bag_dataset(
    project: Project, artifacts: Mapping[str, Artifact], device: Device
) -> tuple[Any, BagDataset]:
    """Return the pretrained transformer and the dataset of training and held-out pairs."""
    settings = project.settings
    transformer, tokenizer = load_pretrained(settings.model.encoder, project.root, device)
    edges = artifacts["splits"].read("edges")
    if not settings.graph.unaligned:
        edges = edges.filter(pc.field("fold") != ALWAYS_VISIBLE_FOLD)
    concepts = artifacts["lexicon"].read("concepts")
    contexts = artifacts["associations"].read("contexts")
    node_ids = {*edges["head"].to_pylist(), *edges["tail"].to_pylist()}
    concept_ids = pa.array(sorted(node_ids.union(contexts["concept_id"].to_pylist())), pa.string())

    surface_forms = _collect_surface_forms(concept_ids, concepts, contexts)
    vectors = {
        "concept_id": concept_ids,
        "names": _embed_concepts(surface_forms, transformer, tokenizer, device),
        "records": _load_record_vectors(settings, artifacts, concept_ids, node_ids),
        "contexts": _align_vectors(contexts, concept_ids),
    }
    resources = GraphResources(
        concepts=concepts,
        edges=edges.drop_columns("fold"),
        hierarchy=_prune_hierarchy(artifacts["hierarchy"].read("hierarchy"), concept_ids),
        associations=artifacts["associations"].read("associations"),
        topics=artifacts["associations"].read("topics"),
        vectors=pa.table(vectors),
    )
    context = ModelContext(settings, resources, tokenizer, transformer.config.max_position_embeddings)
    examples = artifacts["splits"].read("examples").filter(pc.field("split") != "gold")
    return transformer, BagDataset(context, examples, edges, artifacts["bags"].read("bags"), device)


def _align_vectors(table: pa.Table, concept_ids: pa.Array) -> pa.ChunkedArray:
    """Return the column "vector" in the order of `concept_ids`, with null for a missing concept."""
    return table["vector"].take(pc.index_in(concept_ids, table["concept_id"].cast(pa.string())))


def _prune_hierarchy(hierarchy: pa.Table, concept_ids: pa.Array) -> pa.Table:
    """Keep the parent edges of the concepts and of their parents. The features read no others."""
    child = pc.field("child")
    parent_ids = hierarchy.filter(child.isin(concept_ids))["parent"].combine_chunks()
    return hierarchy.filter(child.isin(concept_ids) | child.isin(parent_ids))


def _load_record_vectors(
    settings: Settings, artifacts: Mapping[str, Artifact], concept_ids: pa.Array, node_ids: set[str]
) -> pa.Array | pa.ChunkedArray:
    """Return each concept's patient-record embedding or null, and log how many nodes have one."""
    vectors = pa.nulls(len(concept_ids), VECTOR_TYPE)
    node_features = settings.graph.features
    if "records" not in node_features:
        return vectors
    has_records = artifacts["splits"].has_dependency("cooccurrence")
    if has_records:
        vectors = _align_vectors(artifacts["cooccurrence"].read("embeddings"), concept_ids)

    covered_count = len(node_ids.intersection(concept_ids.filter(pc.is_valid(vectors)).to_pylist()))
    if covered_count:
        logger.info(
            "Patient records give vectors to %s of %s nodes.", f"{covered_count:,}", f"{len(node_ids):,}"
        )
    else:
        cause = "The records cover no node" if has_records else "There are no patient records"
        fallback_features = ["names" if "names" in node_features else "random Xavier vectors"]
        if "degrees" in node_features:
            fallback_features.append("degrees")
        logger.info("%s, so the node features are %s.", cause, " and ".join(fallback_features))
    return vectors


def _collect_surface_forms(concept_ids: pa.Array, concepts: pa.Table, contexts: pa.Table) -> list[list[str]]:
    """Return each concept's preferred name, which may be rare, and its frequent forms in the corpus."""
    preferred_names = index_by_concept(concepts, "name")
    corpus_forms = index_by_concept(contexts, "wordings")
    return [
        [preferred_names[concept_id], *(corpus_forms.get(concept_id) or ())]
        if concept_id in preferred_names
        else []
        for concept_id in concept_ids.to_pylist()
    ]


def _embed_concepts(
    surface_forms: list[list[str]], transformer: Any, tokenizer: Any, device: Device
) -> pa.Array:
    """Return the mean embedding of each concept's surface forms, or null if it has none."""
    embeddings = _embed_names(
        {form for forms in surface_forms for form in forms}, transformer, tokenizer, device
    )
    means = [
        np.mean([embeddings[form] for form in forms], axis=0) if forms else None for forms in surface_forms
    ]
    return pa.array(means, VECTOR_TYPE)


@torch.no_grad()
def _embed_names(names: set[str], transformer: Any, tokenizer: Any, device: Device) -> dict[str, np.ndarray]:
    """Return the L2-normalized mean of the transformer's outputs over each name."""
    transformer.to(device.torch_device).eval()
    sorted_names = sorted(names, key=lambda name: (len(name), name))
    batches = list(batched(sorted_names, NAME_BATCH_SIZE, strict=False))
    embeddings: dict[str, np.ndarray] = {}
    for batch in track_progress(batches, "embedding names"):
        tokens = tokenizer(
            list(batch),
            padding=True,
            truncation=True,
            max_length=MAX_NAME_TOKENS,
            split_special_tokens=True,
            return_tensors="pt",
        ).to(device.torch_device)
        mask = tokens["attention_mask"]
        with device.autocast():
            hidden_states = transformer(input_ids=tokens["input_ids"], attention_mask=mask)[0].float()
        sums = (hidden_states * mask[..., None]).sum(1).cpu().numpy()
        embeddings.update(zip(batch, normalize_l2(sums), strict=True))
    return embeddings
