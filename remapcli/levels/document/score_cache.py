"""The document model's scores for a corpus, cached shard by shard."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from remapcli.core.columns import PAIR
from remapcli.core.files import lock_directory, remove_path
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.corpus.deduplication import group_dropped_by_shard
from remapcli.levels.document.data.documents import list_entity_shards, read_documents
from remapcli.levels.document.saved_model import DocumentSavedModel
from remapcli.levels.document.scoring import score_documents
from remapcli.linking.identifiers import normalize_ids
from remapcli.pipeline.executor import run_scoring
from remapcli.storage.artifacts import Artifact, load_finished_part, write_part

type ConceptGroups = Sequence[Sequence[str]]  # either single concept ids or pairs of them


@dataclass(frozen=True)
class Shard:
    """The directories that hold one shard's documents, mentions and scores."""

    corpus_directory: Path
    entities_directory: Path
    scores_directory: Path
    dropped_documents: Sequence[int]  # revised, retracted or duplicated

    def remove_dropped(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop the rows whose `doc` is a dropped document."""
        return rows.filter(~pl.col("doc").is_in(self.dropped_documents))


class DocumentScoreCache:
    """Scores the shards of a corpus, and stores each shard's table from `score_documents`."""

    def __init__(
        self,
        project: Project,
        saved_model: DocumentSavedModel,
        artifacts: Mapping[str, Artifact],
        prediction_directory: Path,
    ) -> None:
        self._project = project
        self._saved_model = saved_model
        self._directory = prediction_directory / "statements"
        dropped = group_dropped_by_shard(artifacts["corpus"].read("dropped"))
        self._shards = [
            Shard(corpus, entities, self._directory / entities.name, dropped[corpus.name])
            for corpus, entities in list_entity_shards(artifacts["corpus"], artifacts["entities"])
        ]

    def iter_scores(self, groups: ConceptGroups | None = None) -> Iterator[tuple[Shard, pl.DataFrame]]:
        """Yield each shard with its scores.

        Without `groups`, every shard is scored and cached. With them, only the pairs of those concepts are
        returned, and an uncached shard scores just the documents that mention a whole group.
        """
        if groups is None:
            self._score_missing_shards()
        group_members = _list_group_members(groups or [])
        for shard in self._shards:
            if load_finished_part(shard.scores_directory):
                scores = pl.read_parquet(shard.scores_directory / "statements.parquet", glob=False)
            else:
                document_indices = _find_mentioning_documents(shard, group_members)
                documents = read_documents(shard.corpus_directory, shard.entities_directory, document_indices)
                scores = score_documents(self._saved_model, documents)
            if groups is not None:
                combine_ends = pl.any_horizontal if 1 in group_members["group_size"] else pl.all_horizontal
                scores = scores.filter(combine_ends(pl.col(PAIR).is_in(group_members["key"].implode())))
            yield shard, shard.remove_dropped(scores).with_columns(shard=pl.lit(shard.corpus_directory.name))

    def _score_missing_shards(self) -> None:
        missing_shards = [shard for shard in self._shards if not load_finished_part(shard.scores_directory)]
        logger.info("predict: %d of %d shards need scoring", len(missing_shards), len(self._shards))
        with lock_directory(self._directory.parent, "predicting"):
            run_scoring(
                self._project, [partial(_score_shard, self._saved_model, shard) for shard in missing_shards]
            )
            for directory in set(self._directory.iterdir()) - {
                shard.scores_directory for shard in self._shards
            }:
                remove_path(directory)


def _score_shard(saved_model: DocumentSavedModel, shard: Shard) -> None:
    scores = score_documents(saved_model, read_documents(shard.corpus_directory, shard.entities_directory))
    write_part(shard.scores_directory, {"statements": scores.to_arrow()}, {})


def _list_group_members(groups: ConceptGroups) -> pl.DataFrame:
    """Return a row for each concept of each group: `group`, `group_size` and the normalized id `key`."""
    members = (
        pl.DataFrame({"concept_id": groups}, {"concept_id": pl.List(pl.String)})
        .with_columns(group_size=pl.col("concept_id").list.len())
        .with_row_index("group")
        .explode("concept_id")
    )
    return members.with_columns(key=normalize_ids(members["concept_id"]))


def _find_mentioning_documents(shard: Shard, group_members: pl.DataFrame) -> pl.Series:
    """Return the indices of the documents that mention every concept of some group."""
    mentions = pl.read_parquet(
        shard.entities_directory / "mentions.parquet", columns=["doc", "concept_id"], glob=False
    )
    mentions = mentions.unique().drop_nulls()
    matches = (
        mentions.select("doc", key=normalize_ids(mentions["concept_id"]))
        .unique()
        .join(group_members, on="key")
    )
    return matches.filter(pl.len().over("doc", "group") == pl.col("group_size"))["doc"].unique()
