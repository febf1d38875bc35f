"""Resolution of concept names, as tables give them, to concept ids."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from remapcli.linking.normalization import normalize_exact_word
from remapcli.linking.tokenization import normalize_texts


def resolve_names(names: Iterable[str], terms: pa.Table) -> dict[str, str]:
    """Map each name to the concept that it would link to in the corpus. Unknown names are omitted.

    An acronym matches in any case, because a table cell cannot be a common word of running text.
    """
    distinct_names = sorted(set(names))
    key_lists = [  # in order of preference
        normalize_texts(distinct_names, normalize_exact_word),
        normalize_texts(distinct_names),
        normalize_texts([name.upper() for name in distinct_names], normalize_exact_word),
    ]
    query_keys = pa.array([key for keys in key_lists for key in keys], pa.string())
    senses_by_key: dict[str, list[dict[str, str]]] = {}
    for sense in terms.filter(pc.is_in(terms["key"], query_keys)).to_pylist():
        senses_by_key.setdefault(sense["key"], []).append(sense)

    concept_ids = {}
    for name, *keys in zip(distinct_names, *key_lists, strict=True):
        senses = next((senses_by_key[key] for key in keys if key in senses_by_key), None)
        if senses:
            best_sense = next((sense for sense in senses if sense["term"].lower() == name.lower()), senses[0])
            concept_ids[name] = best_sense["concept_id"]
    return concept_ids
