"""Looking up a project's documents by key, and reading the label sets that refer to them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from remapcli.core.columns import TRIPLET
from remapcli.core.errors import make_input_error
from remapcli.core.logging import logger
from remapcli.core.project import InputFile
from remapcli.core.settings import Settings
from remapcli.corpus.deduplication import REPEATED
from remapcli.corpus.stage import build_external_shards
from remapcli.levels.document.data.documents import (
    list_entity_shards,
    normalize_concepts,
    normalize_document_id,
    read_documents,
)
from remapcli.levels.document.data.entities import build_entity_shard
from remapcli.linking.matching.stage import link_shard
from remapcli.readers.corpus_formats import is_corpus_file
from remapcli.readers.graphs.predicates import PredicateMap
from remapcli.readers.labels.documents import Label, check_labels, read_labels
from remapcli.storage.artifacts import Artifact

DOCUMENT_TRIPLET = ["key", *TRIPLET]  # `key` identifies the document
LABEL_SCHEMA = {**dict.fromkeys(("key", "relation", "head", "tail", "file"), pl.String), "line": pl.Int64}
MIN_FILE_COVERAGE = 0.5  # the fraction of a corpus file that a label set must list to cover the whole file

_KEY = pl.col("key")


@dataclass(frozen=True)
class LabelSet:
    """The labels of one input, such as `inputs.gold`."""

    labels: pl.DataFrame  # LABEL_SCHEMA, with relations and concepts spelled as in the file
    documents: list[pl.DataFrame]  # the documents of the annotated corpora among its files

    @cached_property
    def keys(self) -> set[str]:
        """The keys of the documents that the set labels or contains."""
        return set(self.labels["key"]).union(*(table["key"] for table in self.documents))


class DocumentIndex:
    """An index of a project's documents by key."""

    def __init__(self, artifacts: Mapping[str, Artifact], settings: Settings) -> None:
        self.artifacts = artifacts
        self.shards = list_entity_shards(artifacts["corpus"], artifacts["entities"])
        self._settings = settings
        dropped = pl.DataFrame(artifacts["corpus"].read("dropped")).select(
            "shard", pl.col("doc").cast(pl.Int32), "reason"
        )
        entries = pl.concat(_read_index_entries(shard_directory) for shard_directory, _ in self.shards)
        entries = entries.join(dropped, on=["shard", "doc"], how="left")
        # A document dropped for its duplicate text stays, because labels may use either of the ids.
        entries = entries.filter(pl.col("reason").fill_null(REPEATED) == REPEATED)
        self._files = entries.select("key", "file")
        self._entries = entries.sort(pl.col("reason").is_not_null(), "shard", "doc").unique(
            "key", keep="first"
        )

    def read_corpus_labels(self) -> LabelSet:
        """Read the relation annotations of the corpus."""
        labels = pl.concat(_read_relation_annotations(shard_directory) for shard_directory, _ in self.shards)
        return LabelSet(labels.join(self._entries, on=["shard", "doc"], how="semi").select(*LABEL_SCHEMA), [])

    def read_label_set(self, paths: Sequence[Path]) -> LabelSet:
        """Read label files, annotated corpora, or a corpus with its label file.

        Raises:
            RemapError: If the files contain no label, or none of the labelled documents exists.
        """
        corpus_files = [InputFile(path, str(path), "") for path in paths if is_corpus_file(path)]
        label_tables = [_read_label_files(paths)]
        document_tables = []
        with TemporaryDirectory() as directory:
            for shard_directory in build_external_shards(
                corpus_files, self._settings.corpus, Path(directory)
            ):
                document_tables.append(self._read_external_documents(shard_directory))
                label_tables.append(_read_relation_annotations(shard_directory).select(*LABEL_SCHEMA))
        label_set = LabelSet(pl.concat(label_tables), document_tables)
        if paths and label_set.labels.is_empty():
            hint = "Use PubTator or BioC with relations, or a table of PMID, relation, head and tail."
            raise make_input_error(paths[0], None, f"the file contains no labels. {hint}")
        self._check_documents_exist(label_set)
        return label_set

    def list_labelled_keys(self, paths: Sequence[Path]) -> set[str]:
        """Return the document keys in the label files among `paths`. Annotated corpora are skipped."""
        return set(_read_label_files(paths)["key"])

    def find_covered_documents(self, label_set: LabelSet, labelled_keys: set[str]) -> set[str]:
        """Return the keys of the documents for which `label_set` lists the relations.

        A label file omits documents that have no relation. So besides its own documents, the set covers every
        corpus file of which it lists at least `MIN_FILE_COVERAGE` and no other set lists any document.

        Args:
            labelled_keys: The keys in the other label sets. Those of `label_set` may be included.
        """
        is_in_set = _KEY.is_in(list(label_set.keys))
        is_in_other_set = _KEY.is_in(list(labelled_keys - label_set.keys))
        is_covered = (is_in_set.mean().over("file") >= MIN_FILE_COVERAGE) & ~is_in_other_set.any().over(
            "file"
        )
        return label_set.keys | set(self._files.filter(is_covered)["key"])

    def expand_with_duplicates(self, document_keys: set[str], text_hashes: Iterable[bytes]) -> set[str]:
        """Return `document_keys` plus the keys of documents whose text hash is in `text_hashes`."""
        return document_keys | set(self._entries.filter(pl.col("digest").is_in(list(text_hashes)))["key"])

    def load_documents(
        self, document_keys: set[str], external_documents: Sequence[pl.DataFrame] = ()
    ) -> pl.DataFrame:
        """Load the documents with `document_keys`, sorted by key. Unknown keys are skipped.

        Args:
            external_documents: Documents from outside the corpus, which take precedence over it.
        """
        is_requested = _KEY.is_in(list(document_keys))
        indices_by_shard = dict(self._entries.filter(is_requested).group_by("shard").agg("doc").iter_rows())
        tables = [
            read_documents(shard_directory, entities_directory, indices_by_shard[shard_directory.name])
            for shard_directory, entities_directory in self.shards
            if shard_directory.name in indices_by_shard
        ]
        if not tables:  # An empty table supplies the schema.
            tables.append(read_documents(*self.shards[0], ()))
        documents = pl.concat([*external_documents, *tables]).filter(is_requested)
        return documents.unique("key", keep="first").drop("doc").sort("key")

    def normalize_labels(
        self,
        labels: pl.DataFrame,
        predicates: PredicateMap,
        ignored_label_counts: Counter[str],
        *,
        strict: bool = True,
    ) -> pl.DataFrame:
        """Convert `labels` to distinct canonical triplets of concept keys and schema relations.

        Args:
            ignored_label_counts: Receives the row count of each relation that `predicates` lacks.
            strict: Whether to raise an error for a relation that looks like a misspelling.
        """
        if strict:
            check_labels(map(Label._make, labels.iter_rows()), predicates)
        labels = normalize_concepts(labels, self.artifacts["glossary"])
        rows = set()
        for key, head, relation, tail in labels.select(DOCUMENT_TRIPLET).iter_rows():
            if relation not in predicates:
                ignored_label_counts[relation] += 1
            elif (relation_index := predicates.get_index(relation)) is not None:
                rows.add((key, *predicates.schema.canonicalize_triplet(head, relation_index, tail)))
        return pl.DataFrame(sorted(rows), dict.fromkeys(DOCUMENT_TRIPLET, pl.String), orient="row")

    def _read_external_documents(self, shard_directory: Path) -> pl.DataFrame:
        """Find the mentions of a temporary shard as the entities stage would, and read its documents."""
        lexicon = self.artifacts.get("lexicon")
        skip_malformed = False
        linked_directory = None
        if lexicon:
            linked_directory = shard_directory / "linked"
            link_shard(shard_directory, lexicon.get_table_paths("terms")[0], skip_malformed, linked_directory)
        entities_directory = shard_directory / "entities"
        build_entity_shard(shard_directory, linked_directory, lexicon, skip_malformed, entities_directory)
        return read_documents(shard_directory, entities_directory)

    def _check_documents_exist(self, label_set: LabelSet) -> None:
        """Warn if some labelled documents are missing, and raise an error if all are."""
        known_keys = pl.concat([self._entries["key"], *(table["key"] for table in label_set.documents)])
        unmatched_labels = label_set.labels.filter(~_KEY.is_in(known_keys.implode()))
        if unmatched_labels.is_empty():
            return
        example = unmatched_labels.row(0, named=True)
        missing_count = unmatched_labels["key"].n_unique()
        message = f"{missing_count:,} documents are not in the corpus, such as {example['key']!r}"
        if len(unmatched_labels) == len(label_set.labels):
            raise make_input_error(
                example["file"], example["line"], f"all {message}. Add their file to inputs.corpus."
            )
        logger.warning("%s: %s.", example["file"], message)


def _read_label_files(paths: Sequence[Path]) -> pl.DataFrame:
    rows = (row for path in paths if not is_corpus_file(path) for row in read_labels(path))
    return pl.DataFrame(rows, LABEL_SCHEMA, orient="row").with_columns(normalize_document_id(_KEY))


def _read_index_entries(shard_directory: Path) -> pl.DataFrame:
    documents = pl.read_parquet(
        shard_directory / "documents.parquet", columns=["doc_id", "digest", "file", "line"], glob=False
    )
    return documents.with_columns(
        key=normalize_document_id(pl.col("doc_id")),
        shard=pl.lit(shard_directory.name),
        doc=pl.int_range(pl.len(), dtype=pl.Int32),
    )


def _read_relation_annotations(shard_directory: Path) -> pl.DataFrame:
    relations = pl.read_parquet(shard_directory / "relations.parquet", glob=False).drop("doc_id")
    return relations.join(_read_index_entries(shard_directory), on="doc", maintain_order="left")
