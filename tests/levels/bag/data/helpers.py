"""Inputs that the tests of the bag level's data stages share."""

from tests.helpers.projects import format_lexicon, format_tsv

LEXICON = format_lexicon("obesity", "gout", "apnea", "kidney disease", "chronic kidney disease")
TRIPLETS = format_tsv("head relation tail", "obesity may_cause gout", "obesity may_cause apnea")
