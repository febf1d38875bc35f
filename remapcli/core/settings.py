"""The settings of remap.toml. In rising precedence: defaults, the preset, the file, the command line."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta, Struct, field

from remapcli.core.errors import RemapError, suggest_closest
from remapcli.core.relations import DEFAULT_RELATIONS, Relation
from remapcli.core.resources import get_resource

Paths = str | tuple[str, ...]
Count = Annotated[int, Meta(ge=0)]
Size = Annotated[int, Meta(ge=1)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Dropout = Annotated[float, Meta(ge=0, lt=1)]
Variant = Literal["plain", "M", "B"]
Member = Literal["remap", "pair_network", "trees"]
Preset = Literal["default", "paper"]
LevelName = Literal["bag", "document"]


class InputSettings(Struct, frozen=True):
    """[inputs]: the paths or glob patterns of each input."""

    corpus: Paths = ()
    lexicon: Paths = ()
    triplets: Paths = ()
    pages: Paths = ()
    urls: Paths = ()
    headings: Paths = ()
    hierarchy: Paths = ()
    ehr: Paths = ()
    code_map: Paths = ()
    labels: Paths = ()
    gold: Paths = ()
    validation: Paths = ()
    reviews: Paths = ()


class CorpusSettings(Struct, frozen=True):
    """[corpus]: sentence splitting and sharding."""

    splitter: Annotated[str, Meta(pattern=r"^(rules|spacy(:.+)?)$")] = "rules"
    shard_bytes: Size = 8_000_000


class UmlsSettings(Struct, frozen=True):
    """[umls]: the rows of MRCONSO to keep. An empty list keeps all."""

    languages: tuple[str, ...] = ("ENG",)
    suppress: tuple[Literal["N", "O", "E", "Y"], ...] = ("N",)
    sources: tuple[str, ...] = ()
    semantic_types: tuple[str, ...] = ("DISO",)


class LinkingSettings(Struct, frozen=True):
    """[linking]: terms to exclude from the lexicon, and to keep despite the built-in rules."""

    stop_list: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()


class FetchSettings(Struct, frozen=True):
    """[fetch]: the HTTP client that downloads `inputs.urls`."""

    delay_seconds: Weight = 2.0
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 30.0
    contact: str = ""


class RecordSettings(Struct, frozen=True):
    """[records]: embeddings from patient records."""

    dimensions: Size = 64


class PairSettings(Struct, frozen=True):
    """[pairs]: which two mentions form a candidate pair."""

    min_words: Count = 5
    max_gap: Size = 1000
    titles: bool = False


class SplitSettings(Struct, frozen=True):
    """[splits]: the validation split and the training folds."""

    validation_share: Annotated[float, Meta(gt=0, lt=1)] = 0.15
    folds: Annotated[int, Meta(ge=2)] = 10
    seed: Count = 0


class NegativeSettings(Struct, frozen=True):
    """[negatives]: the sampling of unrelated pairs."""

    ratio: Annotated[float, Meta(gt=0, le=1e6)] = 2.0
    record_share: Fraction = 0.0
    rule: Literal["lift", "count"] = "lift"
    threshold: Weight = 2.0


class ModelSettings(Struct, frozen=True):
    """[model]: the level, the encoder and the ensemble's members."""

    encoder: Annotated[str, Meta(min_length=1)] = "allenai/scibert_scivocab_uncased"
    level: LevelName = "bag"
    preset: Preset = "default"
    members: Annotated[tuple[Member, ...], Meta(min_length=1)] = ("remap", "pair_network", "trees")
    scorer: Literal["linear", "transe", "tucker"] = "tucker"
    size: Size = 100


class TextSettings(Struct, frozen=True):
    """[text]: the bag level's text encoder."""

    max_tokens: Annotated[int, Meta(ge=24)] = 96
    max_sentences: Size = 6
    dropout: bool = False
    pooling: Literal["sentences", "concepts"] = "sentences"


class GraphSettings(Struct, frozen=True):
    """[graph]: the bag level's graph encoder."""

    features: tuple[Literal["records", "names", "degrees"], ...] = ("records", "names", "degrees")
    meta_paths: tuple[tuple[str, ...], ...] = ()
    heads: Size = 4
    head_size: Size = 32
    dropout: Dropout = 0.5
    skip: bool = True
    unaligned: bool = True


class TreeSettings(Struct, frozen=True):
    """[trees]: gradient boosting."""

    rounds: Size = 400
    leaves: Annotated[int, Meta(ge=2, le=100_000)] = 48
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.06


class DocumentSettings(Struct, frozen=True):
    """[documents]: the document-level model."""

    window: Annotated[int, Meta(ge=16)] = 256
    collapse: bool = True
    dropout: bool = True
    mention_pairs: Size = 16
    scorer: Literal["context", "linear", "biaffine"] = "context"
    size: Size = 192
    loss: Literal["positive_unlabelled", "cross_entropy"] = "positive_unlabelled"
    labelled_share: Annotated[float, Meta(gt=0, le=1)] | Literal["auto"] = "auto"
    trees: bool = True
    graph: Literal["scores", "tokens", "none"] = "scores"
    graph_size: Size = 32
    edges_per_node: Size = 100
    direct_edges: bool = False


class PhaseSettings(Struct, frozen=True):
    """[train.PHASE]: the optimizer and schedule of one training phase."""

    epochs: Count
    batch_size: Size
    learning_rate: Weight
    encoder_learning_rate: Weight = 0.0
    weight_decay: Weight = 0.0
    schedule: Literal["linear", "step"] = "linear"
    patience: Size = 3


class TrainSettings(Struct, frozen=True):
    """[train]: the joint loss, the seed and each phase."""

    variant: Variant = "B"
    best_weight: Weight = 1.0
    divergence_weight: Weight = 0.25
    seed: Count = 0
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    checkpoint_seconds: Weight = 120.0
    text: PhaseSettings = PhaseSettings(
        epochs=2, batch_size=32, learning_rate=1e-3, encoder_learning_rate=1e-4
    )
    graph: PhaseSettings = PhaseSettings(epochs=12, batch_size=256, learning_rate=2e-3, weight_decay=1e-3)
    joint: PhaseSettings = PhaseSettings(
        epochs=1, batch_size=32, learning_rate=1e-4, encoder_learning_rate=2e-5
    )
    pair_network: PhaseSettings = PhaseSettings(
        epochs=20, batch_size=256, learning_rate=2e-3, weight_decay=1e-3, patience=20
    )
    document: PhaseSettings = PhaseSettings(
        epochs=5, batch_size=4, learning_rate=1e-3, encoder_learning_rate=1e-4
    )
    document_graph: PhaseSettings = PhaseSettings(
        epochs=6, batch_size=16, learning_rate=3e-3, weight_decay=1e-4
    )
    text_baseline: PhaseSettings = PhaseSettings(epochs=3, batch_size=64, learning_rate=2e-3)
    graph_baseline: PhaseSettings = PhaseSettings(
        epochs=30, batch_size=512, learning_rate=1e-2, weight_decay=1e-4, patience=10
    )


class Settings(Struct, frozen=True):
    """All sections of remap.toml."""

    inputs: InputSettings = InputSettings()
    relations: dict[str, Relation] = field(default_factory=DEFAULT_RELATIONS.copy)
    corpus: CorpusSettings = CorpusSettings()
    predicates: dict[str, str] = field(default_factory=dict)
    umls: UmlsSettings = UmlsSettings()
    linking: LinkingSettings = LinkingSettings()
    fetch: FetchSettings = FetchSettings()
    records: RecordSettings = RecordSettings()
    pairs: PairSettings = PairSettings()
    splits: SplitSettings = SplitSettings()
    negatives: NegativeSettings = NegativeSettings()
    model: ModelSettings = ModelSettings()
    text: TextSettings = TextSettings()
    graph: GraphSettings = GraphSettings()
    trees: TreeSettings = TreeSettings()
    documents: DocumentSettings = DocumentSettings()
    train: TrainSettings = TrainSettings()


def load_settings(*layers: Mapping[str, Any]) -> Settings:
    """Apply nested tables of settings, in order, over the defaults and the preset that they select."""
    model = _merge_layers(layers).model
    infers_relations = model.level == "document"  # from the labels, unless [relations] declares them
    if infers_relations:
        layers = ({"relations": {}}, *layers)
    if model.preset != "default":
        layers = (read_preset(model.preset), *layers)
    settings = _merge_layers(layers)
    if not (settings.relations or infers_relations):
        raise RemapError("[relations] is empty. Declare a relation, or remove the table.")
    return settings


def read_preset(name: str) -> dict[str, Any]:
    """Return the nested tables of a built-in preset."""
    return tomllib.loads(get_resource(f"{name}.toml").read_text(encoding="utf-8"))


def restrict_settings(settings: Settings, sections: Iterable[str]) -> Settings:
    """Return a view of `settings` that raises AttributeError for any section outside `sections`."""
    return cast(Settings, SimpleNamespace(**{name: getattr(settings, name) for name in sections}))


def _merge_layers(layers: Iterable[Mapping[str, Any]]) -> Settings:
    values = msgspec.to_builtins(Settings())
    for layer in layers:
        values = _merge_tables(values, layer, "")
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).partition(" - at `$.")
        key = key.rstrip("`")
        raise RemapError(f"{key}: {cause}.{_describe_choices(key)}") from None


def _merge_tables(base: dict[str, Any], layer: Mapping[str, Any], key_prefix: str) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        dotted_key = key_prefix + key
        if key not in base:
            raise RemapError(f"unknown key {dotted_key!r}. {suggest_closest(key, base)}")
        if not (isinstance(value, Mapping) and isinstance(base[key], dict)):
            merged[key] = value
        elif dotted_key == "predicates":
            merged[key] = {**base[key], **value}
        elif dotted_key == "relations":  # A declared schema replaces the default one.
            relation_defaults = dict.fromkeys(value, msgspec.to_builtins(Relation()))
            merged[key] = _merge_tables(relation_defaults, value, "relations: ")
        else:
            merged[key] = _merge_tables(base[key], value, f"{dotted_key}.")
    return merged


def _describe_choices(dotted_key: str) -> str:
    """Return a sentence that lists the values of a Literal setting, or "" for any other setting."""
    type_info: Any = msgspec.inspect.type_info(Settings)
    for name in re.findall(r"[a-z_]+", dotted_key):
        field_types = {item.name: item.type for item in getattr(type_info, "fields", ())}
        type_info = field_types.get(name)
    values = getattr(getattr(type_info, "item_type", type_info), "values", None)
    return f" Choose from {', '.join(values)}." if values else ""
