"""The prefixes with which files write PubMed ids, as patterns that both `re` and Polars accept."""

PMID_PREFIX_PATTERN = r"(?i:pmid|pubmed)[:_ -]*"
PREFIXED_PMID_PATTERN = rf"(?:{PMID_PREFIX_PATTERN})+(\d+)"  # Group 1 is the PMID.
