"""PubMed XML: baseline files, update files and efetch responses."""

from collections.abc import Iterator
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.xml_stream import Element, extract_inline_text
from remapcli.readers.literature.abstract_sections import convert_label_to_heading
from remapcli.readers.literature.types import CorpusChunk, Document, Section
from remapcli.readers.literature.xml_records import XmlRecordFormat

_ARTICLE_TAGS = ("PubmedArticle", "PubmedBookArticle")
_DELETION_TAGS = ("DeleteCitation", "DeleteDocument")
# The MeSH publication type of a retracted paper. That of the retraction notice is D016440.
_RETRACTED_PUBLICATION_ID = "D016441"
_MAX_VERSION_DIGITS = 4


def read_pubmed_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Split a PubMed XML file into chunks of whole records."""
    xml_format = XmlRecordFormat("PubmedArticleSet", (*_ARTICLE_TAGS, *_DELETION_TAGS), _parse_record)
    return xml_format.read_chunks(path, file_name, chunk_size)


def _parse_record(record: Element, file_name: str, line_number: int) -> Iterator[Document]:
    if record.tag in _DELETION_TAGS:
        for pmid_element in record.iterchildren("PMID"):
            pmid, version = _parse_pmid(pmid_element)
            yield Document(pmid, "", [], line_number, version, deleted=True)
    else:
        yield _parse_article(record, line_number)


def _parse_article(record: Element, line_number: int) -> Document:
    citation = _get_required_child(record, "MedlineCitation", "BookDocument")
    pmid, version = _parse_pmid(_get_required_child(citation, "PMID"))
    article = _get_required_child(citation, "Article") if citation.tag == "MedlineCitation" else citation
    title = (
        extract_inline_text(next(article.iterchildren("ArticleTitle"), None))
        or extract_inline_text(article.find("Book/BookTitle"))
        or extract_inline_text(article.find("VernacularTitle"))
    )
    # Other abstracts are translations and summaries, which would duplicate the authors' abstract.
    other_abstracts = (
        abstract
        for abstract in citation.iterchildren("OtherAbstract")
        if abstract.get("Language", "eng") == "eng"
    )
    sections = _parse_first_abstract(article.iterchildren("Abstract")) or _parse_first_abstract(
        other_abstracts
    )
    is_retracted = any(
        element.get("UI") == _RETRACTED_PUBLICATION_ID or element.text == "Retracted Publication"
        for element in article.iter("PublicationType")
    )
    return Document(pmid, title, sections, line_number, version, is_retracted)


def _get_required_child(parent: Element, *tags: str) -> Element:
    """Return the first child whose tag is in `tags`."""
    child = next(parent.iterchildren(*tags), None)
    if child is None:
        raise ValueError(f"this record has no <{tags[0]}>. Correct it, or download the file again.")
    return child


def _parse_pmid(element: Element) -> tuple[str, int]:
    """Return the id and the version of a <PMID> element."""
    pmid = (element.text or "").strip()
    version = element.get("Version", "1")
    if not pmid or not version.isdecimal() or len(version) > _MAX_VERSION_DIGITS:
        raise ValueError(
            f"a <PMID> is empty, or its Version is not an integer of at most {_MAX_VERSION_DIGITS} digits. "
            "Correct it."
        )
    return pmid, int(version)


def _parse_first_abstract(abstracts: Iterator[Element]) -> list[Section]:
    sections = []
    for element in next(abstracts, ()):
        text = extract_inline_text(element) if element.tag == "AbstractText" else ""
        if text:
            sections.append(Section(convert_label_to_heading(element.get("Label", "")), text))
    return sections
