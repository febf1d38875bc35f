from tests.helpers.literature import write_corpus
from tests.helpers.projects import read_table_rows


def test_plain_text_larger_than_shard_is_split_without_loss(make_project):
    text = "".join(f"Sentence number {index} ends here.\n" for index in range(50))
    document_texts = read_table_rows(
        write_corpus(make_project, {"a.txt": text}, shard_bytes=300), "documents", "text"
    )
    assert len(document_texts) > 1
    assert "".join(document_texts) == text
