"""The stored values of the column `links` in the lexicon's `terms` table: when a sense may be linked."""

ALWAYS = "always"
IF_SUPPORTED = "if named"  # The document also has an unambiguous mention of the concept.
IF_AT_BOUNDARY = "at a pause"  # No ordinary word follows the match. This applies to inverted names.
