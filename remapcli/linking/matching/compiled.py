"""The lexicon's terms as flat arrays. Workers memory-map one file of them, and each builds its automaton."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.core.files import compute_hash
from remapcli.linking.link_conditions import IF_AT_BOUNDARY, IF_SUPPORTED
from remapcli.linking.matching.negation import load_cues
from remapcli.storage.artifacts import write_part
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part
from remapcli.storage.tables import read_table

COMPILED_FILE_NAME = "matcher.arrow"
# Part of the file's part key. Increment it when `CompiledTerms` changes: the file is then rebuilt, while the
# shards that were linked with it stay valid.
LAYOUT_VERSION = 2


class CompiledTerms(NamedTuple):
    """The arrays that a `Matcher` is built from. A sense is a row of the lexicon's `terms` table.

    Flags are `uint8`, because Arrow packs booleans into bits, which NumPy cannot use without a copy.
    """

    vocabulary: pa.Array  # the distinct words of keys and cues; a word's id is its index plus 1
    concept_ids: pa.Array  # the distinct concept ids
    key_word_ids: pa.Array  # the words of the distinct keys, concatenated
    key_lengths: pa.Array
    key_first_senses: pa.Array
    key_sense_counts: pa.Array
    sense_concepts: pa.Array  # indices into `concept_ids`
    sense_terms: pa.Array
    sense_needs_support: pa.Array
    sense_needs_boundary: pa.Array
    cue_word_ids: pa.Array  # the words of the negation cues, concatenated
    cue_lengths: pa.Array
    cue_types: pa.Array


def compile_terms(terms: pa.Table) -> CompiledTerms:
    """Compile a `terms` table, in which the senses of a key are adjacent and the preferred one is first."""
    cues = load_cues()
    keys = terms["key"].combine_chunks().dictionary_encode()
    _, first_senses, sense_counts = np.unique(keys.indices.to_numpy(), return_index=True, return_counts=True)
    phrases = pc.split_pattern(pa.concat_arrays([keys.dictionary, pa.array(cues, pa.string())]), " ")
    words = phrases.flatten().dictionary_encode()
    key_lengths, cue_lengths = np.split(pc.list_value_length(phrases).to_numpy(), [len(keys.dictionary)])
    key_word_ids, cue_word_ids = np.split(words.indices.to_numpy() + 1, [key_lengths.sum()])
    concepts = terms["concept_id"].combine_chunks().dictionary_encode()
    link_conditions = terms["links"].combine_chunks()
    return CompiledTerms(
        vocabulary=words.dictionary,
        concept_ids=concepts.dictionary,
        key_word_ids=pa.array(key_word_ids),
        key_lengths=pa.array(key_lengths),
        key_first_senses=pa.array(first_senses, pa.int32()),
        key_sense_counts=pa.array(sense_counts, pa.int32()),
        sense_concepts=concepts.indices,
        sense_terms=terms["term"].combine_chunks(),
        sense_needs_support=pc.equal(link_conditions, IF_SUPPORTED).cast(pa.uint8()),
        sense_needs_boundary=pc.equal(link_conditions, IF_AT_BOUNDARY).cast(pa.uint8()),
        cue_word_ids=pa.array(cue_word_ids),
        cue_lengths=pa.array(cue_lengths),
        cue_types=pa.array(cues.values(), pa.int8()),
    )


def load_compiled_terms(path: Path) -> CompiledTerms:
    """Memory-map the file that `prepare_shared_matcher` wrote, or compile a stored `terms` table."""
    table = read_table(path)
    if path.name != COMPILED_FILE_NAME:
        return compile_terms(table)
    return CompiledTerms(**{name: table[name].chunk(0).values for name in table.column_names})


def prepare_shared_matcher(context: StageContext, shard_count: int) -> tuple[Path, list[Part]]:
    """Compile the lexicon once for all of a stage's shards, unless there is only one.

    Returns:
        The path that tasks pass to `load_matcher`, and the parts that the stage must also return.
    """
    lexicon = context.dependencies["lexicon"]
    terms_path = lexicon.get_table_paths("terms")[0].absolute()
    if shard_count < 2:
        return terms_path, []
    part_key = compute_hash(context.config_hash, lexicon.manifest.hash, LAYOUT_VERSION)
    parts = context.run_shards({part_key: partial(_write_compiled_terms, terms_path)})
    return (context.output_directory / part_key / COMPILED_FILE_NAME).absolute(), parts


def _write_compiled_terms(terms_path: Path, output_directory: Path) -> Part:
    # The arrays differ in length, so each is stored as the one list of a single-row table.
    arrays = compile_terms(read_table(terms_path))._asdict()
    columns = {name: pa.LargeListArray.from_arrays([0, len(array)], array) for name, array in arrays.items()}
    return write_part(output_directory, {COMPILED_FILE_NAME: pa.table(columns)}, {})
