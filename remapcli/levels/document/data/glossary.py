"""The glossary stage: the lexicon, extended with the concepts that occur only in the corpus's annotations.

The glossary supplies the concept names of a document model's edges, and links unannotated text at prediction.
"""

from collections import Counter

import polars as pl

from remapcli.core.errors import RemapError
from remapcli.levels.document.data.entities import TAXON_PREFIX
from remapcli.linking.identifiers import match_ids
from remapcli.linking.lexicon.index import TERMS_SCHEMA, index_terms
from remapcli.readers.vocabularies.types import Term
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part

MAX_REWARDED_NAME_LENGTH = 10  # characters

_CONCEPT_ID = pl.col("concept_id")


def build_glossary(context: StageContext) -> list[Part]:
    """Write the glossary's `concepts`, `terms` and `aliases`."""
    lexicon_tables = {}
    if lexicon := context.dependencies.get("lexicon"):
        lexicon_tables = {name: pl.DataFrame(lexicon.read(name)) for name in ("concepts", "terms", "aliases")}
    surface_forms = _count_surface_forms(context, lexicon_tables.get("concepts"))
    if surface_forms.is_empty() and not lexicon_tables:
        raise RemapError(
            "no concepts: inputs.corpus contains no linked mention, and inputs.lexicon is not set. "
            "Use annotated PubTator or BioC as the corpus, or set `lexicon` under [inputs]."
        )
    tables = _index_surface_forms(surface_forms, context)
    annotated_concept_count = len(tables["concepts"])
    if lexicon_tables:
        tables["terms"] = tables["terms"].join(
            lexicon_tables["terms"], on="key", how="anti", maintain_order="left"
        )
        tables = {name: pl.concat([lexicon_tables[name], table]) for name, table in tables.items()}
    counts = {"concepts": len(tables["concepts"]), "concepts from annotations": annotated_concept_count}
    arrow_tables = {name: table.to_arrow() for name, table in tables.items()}
    arrow_tables["terms"] = arrow_tables["terms"].cast(TERMS_SCHEMA)
    return [context.write_part(arrow_tables, counts)]


def _count_surface_forms(context: StageContext, lexicon_concepts: pl.DataFrame | None) -> pl.DataFrame:
    """Count the mentions of concepts outside the lexicon, by concept, text and type."""
    mention_paths = context.dependencies["entities"].get_table_paths("mentions")
    mentions = pl.scan_parquet(mention_paths, glob=False).drop_nulls("concept_id")
    if lexicon_concepts is not None:
        mentions = mentions.join(lexicon_concepts.lazy(), on="concept_id", how="anti")
    return mentions.group_by("concept_id", "text", "type").len("count").collect(engine="streaming")


def _index_surface_forms(surface_forms: pl.DataFrame, context: StageContext) -> dict[str, pl.DataFrame]:
    """Build the lexicon tables whose terms are `surface_forms`."""
    concept_ids = surface_forms["concept_id"].unique().sort().to_list()
    surface_forms = surface_forms.with_columns(_CONCEPT_ID.replace(match_ids(concept_ids, concept_ids)))
    # The preferred name is the most frequent form, weighted by length so that it is not an abbreviation.
    length = pl.col("text").str.len_chars().clip(upper_bound=MAX_REWARDED_NAME_LENGTH)
    name_score = pl.col("count").sqrt() * length
    ranked_forms = surface_forms.sort("concept_id", -name_score, "text", "type").select(
        "concept_id", "text", "type", is_preferred=_CONCEPT_ID.is_first_distinct()
    )
    terms = (
        Term(concept_id, " ".join(text.split()), (semantic_type,) if semantic_type else (), is_preferred)
        for concept_id, text, semantic_type, is_preferred in ranked_forms.iter_rows()
    )
    indexed_tables = index_terms(terms, context.settings.linking, Counter())
    concepts = pl.DataFrame(indexed_tables["concepts"])
    taxa = concepts.filter(_CONCEPT_ID.str.starts_with(TAXON_PREFIX))
    return {
        "concepts": concepts,
        "terms": pl.DataFrame(indexed_tables["terms"]),
        "aliases": taxa.select(alias=_CONCEPT_ID.str.strip_prefix(TAXON_PREFIX), concept_id=_CONCEPT_ID),
    }
