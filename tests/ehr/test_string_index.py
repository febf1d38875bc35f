import pyarrow as pa

from remapcli.ehr import string_index
from remapcli.ehr.string_index import StringIndexer


def test_string_indexer_keeps_indices_across_merges(monkeypatch):
    monkeypatch.setattr(string_index, "MIN_MERGE_SIZE", 1)
    indexer = StringIndexer()
    for batch in ("aba", "cb", "", "dcae", "e"):
        indexer.add_strings(pa.array(list(batch), pa.string()))
    assert indexer.take_indices().tolist() == [0, 1, 0, 2, 1, 3, 2, 0, 4, 4]
    assert indexer.dictionary.to_pylist() == list("abcde")
