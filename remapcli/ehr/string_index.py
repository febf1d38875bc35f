"""Incremental dictionary encoding of a string column that is too large to keep in memory."""

import numpy as np
import pyarrow as pa

MIN_MERGE_SIZE = 2_000_000  # dictionary entries that are buffered before a merge


class StringIndexer:
    """Assigns indices to distinct strings in order of first occurrence."""

    def __init__(self) -> None:
        self.dictionary = pa.array([], pa.large_string())
        self._index_chunks = [np.zeros(0, np.int32)]
        self._pending_batches: list[pa.DictionaryArray] = []
        self._pending_entry_count = 0

    def add_strings(self, strings: pa.Array) -> None:
        """Append a batch of strings to the column."""
        batch = strings.dictionary_encode()
        self._pending_batches.append(batch)
        self._pending_entry_count += len(batch.dictionary)
        # A merge hashes the whole dictionary again, so the interval between merges grows with its size.
        if self._pending_entry_count > max(MIN_MERGE_SIZE, len(self.dictionary)):
            self._merge_batches()

    def take_indices(self) -> np.ndarray:
        """Complete `dictionary`, and return the index of each added string. Call this only once."""
        self._merge_batches()
        indices = np.concatenate(self._index_chunks)
        self._index_chunks = []
        return indices

    def _merge_batches(self) -> None:
        batch_dictionaries = (batch.dictionary.cast(pa.large_string()) for batch in self._pending_batches)
        merged = pa.concat_arrays([self.dictionary, *batch_dictionaries]).dictionary_encode()
        merged_indices = merged.indices.to_numpy()
        offset = len(self.dictionary)
        for batch in self._pending_batches:
            self._index_chunks.append(merged_indices[offset:][batch.indices.to_numpy()])
            offset += len(batch.dictionary)
        self.dictionary = merged.dictionary
        self._pending_batches = []
        self._pending_entry_count = 0
