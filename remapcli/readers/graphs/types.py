"""The argument and the result that all graph readers share."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.settings import UmlsSettings
from remapcli.readers.graphs.predicates import PredicateMap


class Edge(NamedTuple):
    """A triplet with the ids and the predicate that its source uses."""

    head: str
    predicate: str
    tail: str
    source: str = ""
    documents: str = ""  # the ids of the cited documents, separated by "|"


@dataclass(frozen=True)
class GraphReaderContext:
    """The settings that a graph reader applies, and where it reports dropped and malformed rows."""

    predicates: PredicateMap
    umls_settings: UmlsSettings
    counts: Counter[str]
    error_policy: ErrorPolicy
