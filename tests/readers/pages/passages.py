"""Projections of parsed pages that are easy to compare with literals."""


def summarize_passages(page):
    return [
        (passage.kind, passage.section, passage.text, *(label.text for label in passage.labels))
        for passage in page.passages
    ]


def list_passage_texts(pages):
    return [passage.text for page in pages for passage in page.passages]
