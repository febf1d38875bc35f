"""Reporting how many of the codes in patient records map to a concept, and which do not."""

from collections import Counter

import numpy as np
import pyarrow as pa

from remapcli.ehr.code_mapping import BLANK_CODE, OMOP_ZERO, CodeMapper, CodeMapping

UNMAPPED_SCHEMA = pa.schema(
    {"system": pa.string(), "code": pa.string(), "rows": pa.int64(), "reason": pa.string()}
)
_MISSING_CODE_REASONS = (BLANK_CODE, OMOP_ZERO)


def report_coverage(
    mapper: CodeMapper,
    mappings: list[CodeMapping],
    row_counts: np.ndarray,
    counts: Counter[str],
    is_publishable: np.ndarray | None = None,
) -> pa.Table:
    """Check the coverage, add the codes to `counts`, and return the table of the unmapped ones.

    Args:
        row_counts: The number of input rows that have each code.
        is_publishable: Whether the table may list each code. By default it may list all.
    """
    mapper.check_coverage(mappings, row_counts.tolist())
    unmapped_row_counts: Counter[tuple[str, str, str]] = Counter()
    for index, mapping in enumerate(mappings):
        if mapping.concept_ids or mapping.unmapped_reason in _MISSING_CODE_REASONS:
            continue
        if is_publishable is not None and not is_publishable[index]:
            counts["not listed as unmapped: code that may be a patient id"] += 1
            continue
        system = mapping.code.system
        if system and system not in mapper.known_systems:
            system = "other"
        unmapped_row_counts[system, mapping.code.text, mapping.unmapped_reason] += int(row_counts[index])
    counts["codes"] += len(
        {mapping.code for mapping in mappings if mapping.unmapped_reason not in _MISSING_CODE_REASONS}
    )
    counts["codes with a concept"] += len({mapping.code for mapping in mappings if mapping.concept_ids})
    rows = [
        {"system": system, "code": text, "rows": row_count, "reason": reason}
        for (system, text, reason), row_count in unmapped_row_counts.items()
    ]
    return pa.Table.from_pylist(rows, UNMAPPED_SCHEMA)


def count_dropped_rows(mappings: list[CodeMapping], row_counts: np.ndarray, counts: Counter[str]) -> None:
    """Add the row count of each unmapped code to the counter "dropped: <reason>"."""
    for mapping, row_count in zip(mappings, row_counts.tolist(), strict=True):
        if row_count and not mapping.concept_ids:
            counts[f"dropped: {mapping.unmapped_reason}"] += row_count
