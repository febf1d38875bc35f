"""Patient counts by concept, which both diagnoses and precomputed pair counts are converted to."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from remapcli.ehr.code_mapping import CodeMapping
from remapcli.ehr.metadata import CooccurrenceMetadata

MIN_CELL_COUNT = 11  # Smaller groups of patients must not influence anything that leaves the project.


class ConceptCounts(NamedTuple):
    """The numbers of patients who have each concept and each pair of concepts."""

    concept_ids: list[str]
    prevalence: pa.Array  # (concepts,), null where unknown
    cooccurrence: sparse.csr_array  # (concepts, concepts), symmetric
    unmapped_codes: pa.Table
    metadata: CooccurrenceMetadata


def build_mapping_matrix(mappings: list[CodeMapping]) -> tuple[list[str], sparse.csr_array]:
    """Return the sorted concept ids, and a (codes, concepts) matrix that is true where a code maps to one."""
    concept_ids = sorted({concept_id for mapping in mappings for concept_id in mapping.concept_ids})
    index_by_id = {concept_id: index for index, concept_id in enumerate(concept_ids)}
    column_indices = np.array(
        [index_by_id[concept_id] for mapping in mappings for concept_id in mapping.concept_ids], np.int32
    )
    row_offsets = np.cumsum([0, *(len(mapping.concept_ids) for mapping in mappings)], dtype=np.int32)
    values = np.ones(len(column_indices), bool)
    matrix = sparse.csr_array((values, column_indices, row_offsets), (len(mappings), len(concept_ids)))
    return concept_ids, matrix
