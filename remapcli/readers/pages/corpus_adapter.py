"""Chunk readers that make HTML, Markdown, JATS and wikitext files part of the corpus."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.text import estimate_text_size
from remapcli.readers.literature.types import CorpusChunk, Document
from remapcli.readers.pages.reader import read_pages
from remapcli.readers.pages.types import Page


def read_page_chunks(
    path: Path, default_id: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Yield the chunks of a page file.

    A file of at most `chunk_size` bytes is one chunk, which a worker parses. A larger file is parsed in this
    process, one page per chunk, so that memory use does not depend on its size.
    """
    text_size = estimate_text_size(path)
    if text_size <= chunk_size:
        load_pages = partial(read_pages, path.absolute(), default_id)
        yield CorpusChunk(text_size, partial(_read_documents, load_pages))
    else:
        for document in _read_documents(partial(read_pages, path, default_id), error_policy):
            yield document.to_chunk()


def read_dump_chunks(
    path: Path, default_id: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Yield one chunk for each article of a MediaWiki dump. A worker parses the article's markup."""
    from remapcli.readers.pages.mediawiki import read_dump_articles

    for article in read_dump_articles(path, default_id, error_policy):
        yield CorpusChunk(len(article.wikitext), partial(_read_documents, article.parse_pages))


def _read_documents(
    load_pages: Callable[[ErrorPolicy], Iterator[Page]], error_policy: ErrorPolicy
) -> Iterator[Document]:
    return (page.to_document()._replace(full_text=True) for page in load_pages(error_policy))
