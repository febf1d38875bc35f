"""PubMed and PubMed Central citations, derived from document ids."""

import re
from typing import NamedTuple

from remapcli.core.pmids import PMID_PREFIX_PATTERN

# Without a prefix, a number of fewer than five digits is more likely a row number than a PMID.
_PMID_PATTERN = re.compile(rf"(?:{PMID_PREFIX_PATTERN})+([1-9]\d*)|([1-9]\d{{4,7}})")
_PMC_ID_PATTERN = re.compile(r"(?i)(?:pmcid:|pmc:)?pmc([1-9]\d*)")


class Citation(NamedTuple):
    """The identifier and the web page of a publication."""

    curie: str
    url: str


def get_citation(doc_id: str) -> Citation | None:
    """Return the citation of a document, or None if `doc_id` is neither a PMID nor a PMC id."""
    if match := _PMID_PATTERN.fullmatch(doc_id):
        pmid = match[1] or match[2]
        return Citation(f"PMID:{pmid}", f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/")
    if match := _PMC_ID_PATTERN.fullmatch(doc_id):
        pmc_id = f"PMC{match[1]}"
        return Citation(f"PMC:{pmc_id}", f"https://pmc.ncbi.nlm.nih.gov/articles/{pmc_id}/")
    return None
