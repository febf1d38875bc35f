"""The mentions stage, which writes a shard of mentions for each shard of the corpus."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.files import compute_hash
from remapcli.linking.matching.compiled import load_compiled_terms, prepare_shared_matcher
from remapcli.linking.matching.matcher import Matcher
from remapcli.storage.artifacts import write_part
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part
from remapcli.storage.tables import read_table

MAX_MENTIONS_PER_SENTENCE = 2_000  # The number of mention pairs grows quadratically.


def link_entities(context: StageContext) -> list[Part]:
    """Link each corpus shard that has not been linked with the current lexicon."""
    corpus = context.dependencies["corpus"]
    lexicon_hash = context.dependencies["lexicon"].manifest.hash
    shards = corpus.get_parts("sentences")
    terms_path, matcher_parts = prepare_shared_matcher(context, len(shards))
    tasks = {
        compute_hash(context.config_hash, lexicon_hash, shard.key): partial(
            link_shard, corpus.directory / shard.key, terms_path, context.error_policy.skip_malformed
        )
        for shard in shards
    }
    return matcher_parts + context.run_shards(tasks)


@lru_cache(maxsize=1)
def load_matcher(terms_path: Path) -> Matcher:
    """Build a matcher once per process. The path depends on the lexicon's hash, so it is a safe cache key."""
    return Matcher(load_compiled_terms(terms_path))


def link_shard(shard_directory: Path, terms_path: Path, skip_malformed: bool, output_directory: Path) -> Part:
    """Write the `mentions` table of one corpus shard. Its offsets are relative to the document."""
    sentences = read_table(shard_directory / "sentences.parquet", ["doc", "doc_id", "start", "text"])
    matches = load_matcher(terms_path).find_mentions(
        sentences["text"].to_pylist(), sentences["doc"].to_numpy()
    )
    error_policy = ErrorPolicy(skip_malformed)
    matches = _enforce_mention_limit(matches, sentences, shard_directory, error_policy)
    mention_sentences = sentences.drop_columns("text").take(matches["sentence"])
    mentions = pa.table(
        {
            "doc": mention_sentences["doc"],
            "doc_id": mention_sentences["doc_id"],
            **{name: matches[name] for name in matches.column_names},
            **{name: pc.add(matches[name], mention_sentences["start"]) for name in ("start", "end")},
        }
    )
    counts = {
        "mentions": len(mentions),
        **{flag: pc.sum(mentions[flag]).as_py() or 0 for flag in ("nested", "negated")},
    }
    return write_part(output_directory, {"mentions": mentions}, counts, shard_directory.name, error_policy)


def _enforce_mention_limit(
    matches: pa.Table, sentences: pa.Table, shard_directory: Path, error_policy: ErrorPolicy
) -> pa.Table:
    """Report each sentence with more than `MAX_MENTIONS_PER_SENTENCE` mentions, and drop its mentions."""
    sentence_indices = matches["sentence"].to_numpy()
    mention_counts = np.bincount(sentence_indices)
    is_over_limit = mention_counts > MAX_MENTIONS_PER_SENTENCE
    if not is_over_limit.any():
        return matches
    documents = read_table(shard_directory / "documents.parquet", ["doc_id", "file", "line"])
    documents = documents.take(sentences["doc"].take(np.flatnonzero(is_over_limit)))
    for document, mention_count in zip(documents.to_pylist(), mention_counts[is_over_limit], strict=True):
        error_policy.report_error(
            document["file"],
            document["line"],
            f"a sentence of {document['doc_id']!r} has {mention_count:,} mentions, and the limit is "
            f"{MAX_MENTIONS_PER_SENTENCE:,}. If it is a list or a table, put a blank line between its items.",
        )
    return matches.filter(~is_over_limit[sentence_indices])
