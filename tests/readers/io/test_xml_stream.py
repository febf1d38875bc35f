"""DOCTYPE declarations and entities, in every XML corpus format."""

import socketserver
import threading
from typing import NamedTuple

import pytest

import remapcli
from remapcli import RemapError
from tests.helpers.literature import format_article, format_pubmed_xml, write_corpus
from tests.helpers.projects import read_table_rows


class XmlFormat(NamedTuple):
    root_tag: str
    record_template: str  # has the placeholders {id} and {title}


XML_FORMATS = {
    "pubmed": XmlFormat("PubmedArticleSet", format_article("{id}", "{title}")),
    "bioc": XmlFormat(
        "collection",
        '<document><id>{id}</id><passage><infon key="type">title</infon><offset>0</offset>'
        "<text>{title}</text></passage></document>",
    ),
    "jats": XmlFormat(
        "pmc-articleset",
        "<article><front><article-meta><title-group><article-title>{title}</article-title></title-group>"
        "</article-meta></front></article>",
    ),
    "mediawiki": XmlFormat("mediawiki", "<page><title>{title}</title><revision><text/></revision></page>"),
}
# Each is the end of a DOCTYPE declaration that refers to an external resource.
EXTERNAL_REFERENCES = {
    "system id": 'SYSTEM "{url}"',
    "public id": 'PUBLIC "-//Example//DTD Records 1.0//EN" "{url}"',
    "parameter entity": '[<!ENTITY % declarations SYSTEM "{url}"> %declarations;]',
}


class RecordingServer(socketserver.TCPServer):
    """Counts connections of any protocol, and closes them without a response."""

    connection_count = 0

    def verify_request(self, request, client_address):
        self.connection_count += 1
        return False


@pytest.fixture
def server():
    with RecordingServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as recording_server:
        thread = threading.Thread(target=recording_server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        yield recording_server
        recording_server.shutdown()
        thread.join()


@pytest.fixture(params=XML_FORMATS)
def xml_format(request):
    return XML_FORMATS[request.param]


@pytest.fixture(params=EXTERNAL_REFERENCES)
def reference_template(request):
    return EXTERNAL_REFERENCES[request.param]


def format_xml(xml_format, reference, titles):
    root_tag = xml_format.root_tag
    prolog = f'<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE {root_tag} {reference}>'
    records = [
        xml_format.record_template.format(id=index, title=title) for index, title in enumerate(titles, 1)
    ]
    return "\n".join([prolog, f"<{root_tag}>", *records, f"</{root_tag}>\n"])


def read_titles(make_project, xml, **options):
    return read_table_rows(write_corpus(make_project, {"a.xml": xml}, **options), "documents", "title")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_remote_dtd_is_not_requested(make_project, server, xml_format, reference_template, scheme):
    host, port = server.server_address
    reference = reference_template.format(url=f"{scheme}://{host}:{port}/records.dtd")
    assert read_titles(make_project, format_xml(xml_format, reference, ["Gout", "Acne"])) == ["Gout", "Acne"]
    assert server.connection_count == 0


@pytest.mark.parametrize("is_relative", [True, False])
def test_local_dtd_is_not_loaded(
    make_project, tmp_path, monkeypatch, xml_format, reference_template, is_relative
):
    dtd_path = tmp_path / "records.dtd"
    dtd_path.write_text("Loading this text as a DTD is a syntax error.")
    monkeypatch.chdir(tmp_path)
    reference = reference_template.format(url=dtd_path.name if is_relative else dtd_path.as_uri())
    assert read_titles(make_project, format_xml(xml_format, reference, ["Gout", "Acne"])) == ["Gout", "Acne"]


def test_remote_dtd_is_not_requested_after_malformed_record(make_project, server, xml_format):
    host, port = server.server_address
    xml = format_xml(xml_format, f'SYSTEM "http://{host}:{port}/records.dtd"', ["Gout", "A <i>B", "Acne"])
    assert read_titles(make_project, xml, skip_bad=True) == ["Gout", "Acne"]
    assert server.connection_count == 0


def test_local_external_entity_is_not_loaded(make_project, tmp_path, xml_format):
    entity_path = tmp_path / "note.txt"
    entity_path.write_text("private")
    xml = format_xml(xml_format, f'[<!ENTITY x SYSTEM "{entity_path.as_uri()}">]', ["A &x; B"])
    (text,) = read_table_rows(write_corpus(make_project, {"a.xml": xml}), "documents", "text")
    assert text.startswith("A")
    assert "private" not in text


def test_remote_external_entity_is_not_requested(make_project, server, xml_format):
    host, port = server.server_address
    xml = format_xml(xml_format, f'[<!ENTITY x SYSTEM "http://{host}:{port}/note.txt">]', ["A &x; B"])
    (title,) = read_titles(make_project, xml)
    assert title.startswith("A")
    assert server.connection_count == 0


def test_exponential_entity_expansion_is_rejected(make_project):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    xml = format_pubmed_xml(format_article(1, "&e10;")).replace(
        'SYSTEM "pubmed.dtd"', f'[<!ENTITY e0 "gout">{entities}]'
    )
    with pytest.raises(RemapError, match="amplification"):
        remapcli.build_corpus(write_corpus(make_project, {"a.xml": xml}))
