"""Column names and view names that several packages share."""

PAIR = ["head", "tail"]
TRIPLET = ["head", "relation", "tail"]
SPANS = ["head_start", "head_end", "tail_start", "tail_end"]

SIDES = ("text", "graph")  # the two kinds of evidence
VIEWS = (*SIDES, "fused")  # the scores that a model reports
