"""The lexicon stage, which builds the tables `concepts`, `terms`, `aliases` and `parents`."""

from collections import Counter

import polars as pl

from remapcli.core.counters import is_reason_counter
from remapcli.core.errors import RemapError
from remapcli.linking.lexicon.index import index_terms
from remapcli.linking.lexicon.merging import merge_ids
from remapcli.readers.vocabularies.reader import read_vocabularies
from remapcli.readers.vocabularies.types import iter_terms
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part


def build_lexicon(context: StageContext) -> list[Part]:
    """Read, merge and index the vocabularies of `inputs.lexicon`."""
    counts: Counter[str] = Counter()
    paths = context.get_input_paths("lexicon")
    vocabularies = list(read_vocabularies(paths, context.settings.umls, counts, context.error_policy))
    canonical_ids, aliases = merge_ids(vocabularies, counts)
    terms = pl.concat(vocabulary.terms for vocabulary in vocabularies)
    terms = terms.with_columns(pl.col("concept_id").replace(canonical_ids))
    tables = index_terms(iter_terms(terms), context.settings.linking, counts)
    if not tables["terms"].num_rows:
        reasons = "".join(
            f"; {count:,} {name}" for name, count in counts.items() if count and is_reason_counter(name)
        )
        raise RemapError(
            f"the lexicon is empty: no term is left{reasons}. "
            "Check inputs.lexicon and, for UMLS, the filters under [umls]."
        )
    concept_ids = pl.Series(tables["concepts"]["concept_id"])
    aliases = aliases.filter(pl.col("concept_id").is_in(concept_ids.implode()))
    parents = pl.concat(vocabulary.parents for vocabulary in vocabularies)
    parents = parents.select(pl.all().replace(canonical_ids)).unique().sort(pl.all())
    counts.update(aliases=len(aliases), parents=len(parents))
    tables |= {"aliases": aliases.to_arrow(), "parents": parents.to_arrow()}
    return [context.write_part(tables, counts)]
