"""Matchers over small lexicons that are written inline."""

from collections import Counter

import numpy as np

from remapcli.core.settings import LinkingSettings
from remapcli.linking.lexicon.index import index_terms
from remapcli.linking.matching.compiled import compile_terms
from remapcli.linking.matching.matcher import Matcher
from remapcli.readers.vocabularies.types import Term


def build_matcher(concepts, semantic_types=(), **settings):
    """Build a matcher from concepts of the form "name|synonym|...". A concept's name is also its id."""
    terms = (
        Term(concept.split("|")[0], text, semantic_types, False)
        for concept in concepts
        for text in concept.split("|")
    )
    return Matcher(compile_terms(index_terms(terms, LinkingSettings(**settings), Counter())["terms"]))


def list_mentions(concepts, texts, *columns, document_indices=None, **options):
    """Return a tuple of `columns` for each mention in `texts`."""
    mentions = build_matcher(concepts, **options).find_mentions(
        texts, document_indices and np.array(document_indices)
    )
    return list(zip(*(mentions[column].to_pylist() for column in columns), strict=True))
