"""The corpus stage, which converts input files into shards of documents and sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from remapcli.core.batching import batch_by_name
from remapcli.core.error_policy import STRICT_POLICY, ErrorPolicy
from remapcli.core.errors import RemapError
from remapcli.core.files import compute_hash
from remapcli.core.project import InputFile
from remapcli.core.settings import CorpusSettings
from remapcli.corpus.deduplication import find_dropped_documents
from remapcli.corpus.shard import ShardInput, build_shard
from remapcli.readers.corpus_formats import (
    CORPUS_READERS,
    IGNORED_FORMAT,
    SINGLE_DOCUMENT_FORMATS,
    detect_corpus_format,
)
from remapcli.readers.io.text import estimate_text_size
from remapcli.storage.artifacts import Artifact, load_finished_part
from remapcli.storage.context import StageContext, Task
from remapcli.storage.manifest import Part
from remapcli.storage.tables import count_rows, get_table_path

MEAN_FILE_BATCH_SIZE = 256


class _CorpusFile(NamedTuple):
    file: InputFile
    format_name: str


type _FileBatch = list[_CorpusFile]


def build_corpus(context: StageContext) -> list[Part]:
    """Build the shards of inputs.corpus, followed by a part that lists the dropped documents."""
    shards = _build_shards(context)
    shard_directories = [context.output_directory / shard.key for shard in shards]
    if not any(count_rows(get_table_path(directory, "sentences")) for directory in shard_directories):
        raise _make_empty_corpus_error(shards, context.error_policy)
    dropped = find_dropped_documents(shard_directories, context.error_policy)
    counts = Counter(f"dropped: {reason}" for reason in dropped["reason"].to_pylist())
    return [*shards, context.write_part({"dropped": dropped}, counts)]


def build_external_shards(
    files: list[InputFile], settings: CorpusSettings, output_directory: Path
) -> list[Path]:
    """Build shards in this process from a few files outside inputs.corpus, and return their directories."""
    shard_directories: list[Path] = []
    for batch in _batch_files(files, STRICT_POLICY):
        for shard_input in _split_into_shards(batch, settings.shard_bytes, skip_malformed=False):
            directory = output_directory / str(len(shard_directories))
            build_shard(shard_input, settings.splitter, "", directory)
            shard_directories.append(directory)
    return shard_directories


def _build_shards(context: StageContext) -> list[Part]:
    """Return the shards in input order, building only those that no earlier run has finished."""
    settings = context.settings.corpus
    batches_by_source = {
        _compute_source_key(batch, context.config_hash): batch
        for batch in _batch_files(context.get_input_files("corpus"), context.error_policy)
    }
    published_shards = _load_published_shards(context.output_directory)
    shard_keys: list[str] = []
    shards_by_key: dict[str, Part] = {}

    def generate_tasks() -> Iterator[Task]:
        # Files are read here and parsed in the workers, so that a single large file uses every worker.
        for source_key, batch in batches_by_source.items():
            if source_key in published_shards:
                for shard in published_shards[source_key]:
                    shard_keys.append(shard.key)
                    shards_by_key[shard.key] = shard
                continue
            shard_inputs = _split_into_shards(
                batch, settings.shard_bytes, context.error_policy.skip_malformed
            )
            for shard_index, shard_input in enumerate(shard_inputs):
                shard_key = compute_hash(source_key, shard_index)
                shard_keys.append(shard_key)
                directory = context.output_directory / shard_key
                if finished_shard := load_finished_part(directory):
                    shards_by_key[shard_key] = finished_shard
                else:
                    yield partial(build_shard, shard_input, settings.splitter, source_key, directory)

    pending_bytes = sum(
        estimate_text_size(file.path)
        for source_key, batch in batches_by_source.items()
        if source_key not in published_shards
        for file, _ in batch
    )
    for shard in context.execute_tasks(generate_tasks(), math.ceil(pending_bytes / settings.shard_bytes)):
        shards_by_key[shard.key] = shard
    return [shards_by_key[shard_key] for shard_key in shard_keys]


def _batch_files(files: list[InputFile], error_policy: ErrorPolicy) -> Iterator[_FileBatch]:
    """Batch consecutive single-document files, so that they share shards. Any other file is its own batch."""
    corpus_files = (_CorpusFile(file, detect_corpus_format(file.path, error_policy)) for file in files)
    return batch_by_name(
        (corpus_file for corpus_file in corpus_files if corpus_file.format_name != IGNORED_FORMAT),
        get_name=lambda corpus_file: corpus_file.file.name,
        mean_batch_size=MEAN_FILE_BATCH_SIZE,
        needs_own_batch=lambda corpus_file: corpus_file.format_name not in SINGLE_DOCUMENT_FORMATS,
    )


def _compute_source_key(batch: _FileBatch, config_hash: str) -> str:
    return compute_hash(config_hash, [(file.name, file.content_hash) for file, _ in batch])


def _load_published_shards(directory: Path) -> dict[str, list[Part]]:
    """Return the shards of the artifact in `directory`, if there is one, by source key."""
    shards_by_source = defaultdict(list)
    if artifact := Artifact.open(directory):
        for shard in artifact.get_parts("documents"):
            shards_by_source[shard.source].append(shard)
    return shards_by_source


def _split_into_shards(batch: _FileBatch, shard_bytes: int, skip_malformed: bool) -> Iterator[ShardInput]:
    """Group the chunks of `batch` into shards of about `shard_bytes`.

    Records that are skipped here are stored with a shard, so that they stay listed when it is reused.
    """
    error_policy = ErrorPolicy(skip_malformed)
    chunks = []
    buffered_bytes = 0
    for file, format_name in batch:
        read_chunks = CORPUS_READERS.load_reader(format_name)
        for chunk in read_chunks(file.path, file.name, shard_bytes, error_policy):
            chunks.append((chunk, file.name))
            buffered_bytes += chunk.size
            if buffered_bytes >= shard_bytes:
                yield ShardInput(chunks, ErrorPolicy(skip_malformed, error_policy.skipped_records))
                chunks = []
                buffered_bytes = 0
                # The suspended reader refers to `error_policy`, so only its list can be replaced.
                error_policy.skipped_records = []
    if chunks or error_policy.skipped_records:
        yield ShardInput(chunks, error_policy)


def _make_empty_corpus_error(shards: list[Part], error_policy: ErrorPolicy) -> RemapError:
    if error_policy.skipped_records or any("skipped" in shard.table_sizes for shard in shards):
        cause = "only malformed records. Run without --skip-bad to see the first error"
    else:
        cause = "no text. Set inputs.corpus to files that contain documents"
    return RemapError(f"the corpus has no sentences: the files under inputs.corpus contain {cause}.")
