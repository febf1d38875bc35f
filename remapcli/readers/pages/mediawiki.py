"""The reader of MediaWiki XML dumps."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.xml_stream import iter_records
from remapcli.readers.pages.types import MalformedPageError, Page
from remapcli.readers.pages.wikitext import is_redirect, parse_wikitext_page

_ARTICLE_NAMESPACE = "0"


class DumpArticle(NamedTuple):
    """An article with unparsed markup. Parsing dominates the run time, so it can be left to a worker."""

    path: Path
    line_number: int
    id: str
    title: str
    wikitext: str

    def parse_pages(self, error_policy: ErrorPolicy) -> Iterator[Page]:
        """Yield the article's page, or nothing if it is malformed and `error_policy` skips it."""
        try:
            yield parse_wikitext_page(self.wikitext, self.id, self.title, self.line_number)
        except MalformedPageError as error:
            error_policy.report_error(self.path, self.line_number, str(error))


def read_dump(path: Path, default_id: str, error_policy: ErrorPolicy) -> Iterator[Page]:
    """Yield a page for each article of a dump."""
    for article in read_dump_articles(path, default_id, error_policy):
        yield from article.parse_pages(error_policy)


def read_dump_articles(
    path: Path, default_wiki_name: str, error_policy: ErrorPolicy
) -> Iterator[DumpArticle]:
    """Yield the latest revision of each article. Its id is "wiki:title", which cannot collide with a PMID."""
    wiki_name = default_wiki_name
    for record in iter_records(path, ["siteinfo", "page"], error_policy):
        if record.tag.endswith("siteinfo"):
            wiki_name = record.findtext("{*}dbname") or record.findtext("{*}sitename") or default_wiki_name
            continue
        namespace = record.findtext("{*}ns", _ARTICLE_NAMESPACE).strip()
        if namespace != _ARTICLE_NAMESPACE or record.find("{*}redirect") is not None:
            continue
        title = record.findtext("{*}title", "").strip()
        revisions = record.findall("{*}revision")
        if not title or not revisions:
            message = "the page has no title or no revision. Export the dump again."
            error_policy.report_error(path, record.sourceline, message)
            continue
        # Of revisions with equal or missing timestamps, the last in the file is the latest.
        latest_revision = max(reversed(revisions), key=lambda revision: revision.findtext("{*}timestamp", ""))
        wikitext = latest_revision.findtext("{*}text", "")
        if latest_revision.findtext("{*}model", "wikitext") == "wikitext" and not is_redirect(wikitext):
            yield DumpArticle(path, record.sourceline, f"{wiki_name}:{title}", title, wikitext)
