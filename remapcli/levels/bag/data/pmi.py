"""Smoothed positive pointwise mutual information (PPMI) of co-occurrence counts."""

import numpy as np
from scipy import sparse

PMI_SHIFT = 4  # The PPMI approaches 0 for counts below about this multiple of the expected count.
CELL_BATCH_SIZE = 500_000


def compute_smoothed_ppmi(
    pair_counts: np.ndarray, row_marginals: np.ndarray, column_marginals: np.ndarray, total_count: float
) -> np.ndarray:
    """Compute log(1 + observed / expected / PMI_SHIFT), a smooth form of the shifted PPMI."""
    return np.log1p(pair_counts * total_count / (row_marginals * column_marginals) / PMI_SHIFT)


def compute_ppmi_matrix(cooccurrence: sparse.csr_array) -> sparse.csr_array:
    """Compute the smoothed PPMI of each stored cell of a symmetric count matrix."""
    marginals = cooccurrence.sum(axis=1, dtype=np.float64)
    total_count = marginals.sum()
    values = np.empty(cooccurrence.nnz, np.float32)
    for start in range(0, cooccurrence.nnz, CELL_BATCH_SIZE):
        cell_indices = np.arange(start, min(start + CELL_BATCH_SIZE, cooccurrence.nnz))
        rows = np.searchsorted(cooccurrence.indptr, cell_indices, "right") - 1
        columns = cooccurrence.indices[cell_indices]
        values[cell_indices] = compute_smoothed_ppmi(
            cooccurrence.data[cell_indices], marginals[rows], marginals[columns], total_count
        )
    return sparse.csr_array((values, cooccurrence.indices, cooccurrence.indptr), cooccurrence.shape)
