"""Concept embeddings from a co-occurrence matrix."""

import numpy as np
from scipy import sparse


def factorize_pmi(pmi: sparse.csr_array, dimensions: int, oversamples: int) -> np.ndarray:
    """Return U·√S of the truncated SVD of a symmetric PMI matrix, with at most `dimensions` columns."""
    from sklearn.utils.extmath import randomized_svd

    left_vectors, singular_values, _ = randomized_svd(
        pmi, min(dimensions, pmi.shape[0]), n_oversamples=oversamples, random_state=0
    )
    return left_vectors * np.sqrt(singular_values)
