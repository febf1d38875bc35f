"""Labels and scores that the metric and threshold tests share."""

import numpy as np
from hypothesis import strategies as st

from remapcli.core.relations import DEFAULT_RELATIONS, Schema

SCHEMA = Schema(DEFAULT_RELATIONS)
LABELS = np.array([[1, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]], bool)
SCORES = np.array([[0.9, 0.8, 0.1], [0.6, 0.1, 0.0], [0.7, 0.2, 0.1], [0.1, 0.1, 0.1]])

# Lists of (label, score) with at least one positive. The few distinct scores make ties frequent.
SCORED_LABELS = st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=1).filter(
    lambda examples: any(label for label, _ in examples)
)
