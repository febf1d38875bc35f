"""PubTator and BioC, with their mentions and relations."""

import json

import pytest

import remapcli
from tests.helpers.literature import write_corpus
from tests.helpers.projects import read_table_rows

PUBTATOR = """\
1|t|Gout.
1|a|Pain follows lead and tin.
1\t0\t4\tGout\tDisease\tD1
1\t6\t10\tPain\tDisease\t-1
1\t19\t31\tlead and tin\tChemical\tC1|C2\tlead|tin
1\tCID\tC1\tD1

2|t|Acne.
"""
BIOC_XML = """\
<?xml version='1.0' encoding='UTF-8'?><!DOCTYPE collection SYSTEM 'BioC.dtd'>
<collection><source>s</source><infon key="k">v</infon>
<document><id>1</id>
<passage><infon key="type">title</infon><offset>0</offset><text>Gout.</text>
<annotation id="a"><infon key="type">Disease</infon><infon key="MESH">D1</infon>
<location offset="0" length="4"/><text>Gout</text></annotation></passage>
<passage><infon key="type">abstract</infon><offset> 6 </offset><text>Pain follows lead and tin.</text>
<annotation id="b"><infon key="type">Disease</infon><infon key="MESH">-1</infon>
<location offset="6" length="4"/><text>Pain</text></annotation>
<annotation id="c"><infon key="type">Chemical</infon><infon key="MESH">C1|C2</infon>
<location offset="19" length="12"/><text>lead and tin</text></annotation>
<annotation id="d"><infon key="type">Chemical</infon><infon key="CompositeRole">IndividualMention</infon>
<location offset="19" length="4"/><text>lead</text></annotation></passage>
<relation><infon key="relation">CID</infon><infon key="Disease">D1</infon><infon key="Chemical">C1</infon>
</relation></document>
<document><id>2</id><passage><infon key="type">title</infon><offset>0</offset><text>Acne.</text></passage>
</document></collection>
"""


def make_annotation(offset, text, entity_type="Disease", identifier="D1", **fields):
    infons = {"type": entity_type, "identifier": identifier}
    return {"infons": infons, "text": text, "locations": [{"offset": offset, "length": len(text)}], **fields}


def make_passage(passage_type, offset, text, *annotations, **infons):
    return {
        "infons": {"type": passage_type, **infons},
        "offset": offset,
        "text": text,
        "annotations": annotations,
    }


ABSTRACT_ANNOTATIONS = [
    make_annotation(6, "Pain", identifier=None),
    make_annotation(19, "lead and tin", "Chemical", "C1;C2"),
]
BIOC_DOCUMENTS = [
    {
        "id": "1",
        "passages": [
            make_passage("title", 0, "Gout.", make_annotation(0, "Gout")),
            make_passage("abstract", 6, "Pain follows lead and tin.", *ABSTRACT_ANNOTATIONS),
        ],
        "relations": [
            {"infons": {"type": "CID", "role1": {"identifier": "C1"}, "role2": {"identifier": "D1"}}}
        ],
    },
    {"id": 2, "passages": [make_passage("title", 0, "Acne.")]},
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", PUBTATOR),
        ("a.pubtator", "\ufeff" + PUBTATOR.replace("\n\n", "\n").replace("\n", "\r\n")),
        ("a.txt", PUBTATOR.replace("\n1", "\r1")),
        ("a.xml", BIOC_XML),
        ("a.json", json.dumps({"source": "s", "documents": BIOC_DOCUMENTS}, indent=1)),
        ("a.json", "\ufeff" + json.dumps({"PubTator3": BIOC_DOCUMENTS})),
        ("a.json", json.dumps([{"documents": [document]} for document in BIOC_DOCUMENTS])),
        ("a.json", "\n".join(map(json.dumps, BIOC_DOCUMENTS))),
        ("a.jsonl", "\n\n".join(map(json.dumps, BIOC_DOCUMENTS))),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.parametrize("shard_bytes", [1, 100_000])
def test_pubtator_and_bioc_give_identical_tables(make_project, name, text, shard_bytes):
    project = write_corpus(make_project, {name: text}, shard_bytes=shard_bytes)
    assert read_table_rows(project, "documents", "doc_id", "title", "text") == [
        ("1", "Gout.", "Gout.\nPain follows lead and tin."),
        ("2", "Acne.", "Acne."),
    ]
    assert read_table_rows(
        project, "annotations", "doc_id", "start", "end", "text", "type", "concept_ids"
    ) == [
        ("1", 0, 4, "Gout", "Disease", ["D1"]),
        ("1", 6, 10, "Pain", "Disease", []),
        ("1", 19, 31, "lead and tin", "Chemical", ["C1", "C2"]),
    ]
    assert read_table_rows(project, "relations") == [
        {"doc_id": "1", "relation": "CID", "head": "C1", "tail": "D1"}
    ]
    assert not any(
        "dropped" in counter_name for counter_name in remapcli.build_corpus(project).manifest.counts
    )


def test_annotation_with_mismatched_offsets_is_dropped_and_counted(make_project):
    lines = [
        "1|t|",
        "1|a|Ü gout",
        "1\t3\t7\tgout\tDisease",
        "1\t2\t6\tgout\tDisease",
        "1\t3\t99\tgout\tDisease",
    ]
    project = write_corpus(make_project, {"a.txt": "\n".join(lines)})
    assert read_table_rows(project, "annotations", "start", "end") == [(2, 6)]
    assert (
        remapcli.build_corpus(project).manifest.counts["dropped: annotation that does not match the text"]
        == 2
    )


def test_annotation_and_relation_tables_exist_when_empty(make_project):
    corpus = remapcli.build_corpus(make_project(corpus=["Gout."]))
    assert (corpus.read("annotations").shape, corpus.read("relations").shape) == ((0, 7), (0, 5))


def test_bioc_full_text_keeps_heading_paths_and_offsets(make_project):
    sentences = [{"offset": 300, "text": "Beer."}, {"offset": 310, "text": "So gout."}]
    document = {
        "id": "55",
        "passages": [
            make_passage("front", 0, "Joints", section_type="TITLE", **{"article-id_pmc": "55"}),
            make_passage("title_1", 50, "Causes", section_type="INTRO"),
            make_passage("title_2", 60, "Metals", section_type="INTRO"),
            make_passage(
                "paragraph",
                100,
                "Add lead.",
                make_annotation(104, "lead", id="m1", identifier="C1"),
                section_type="INTRO",
            ),
            make_passage("fig_caption", 150, "A toe.", section_type="FIG"),
            make_passage("title_2", 200, "Diet", section_type="INTRO"),
            make_passage("paragraph", 300, None, section_type="INTRO") | {"sentences": sentences},
            make_passage("paragraph", 350, "Thanks.", section_type="ACK_FUND"),
            make_passage("ref", 400, "Gout in kings.", section_type="REF"),
        ],
        "annotations": [make_annotation(313, "gout", id="m2")],
        "relations": [
            {"infons": {"type": "causes"}, "nodes": [{"refid": "m1"}, {"refid": "m2"}]},
            {"infons": {"type": "causes"}, "nodes": [{"refid": "m1"}]},
        ],
    }
    project = write_corpus(make_project, {"a.json": json.dumps(document)})
    assert read_table_rows(project, "sentences", "heading", "text") == [
        ("", "Joints"),
        ("Causes > Metals", "Add lead."),
        ("Causes > Metals", "A toe."),
        ("Causes > Diet", "Beer."),
        ("Causes > Diet", "So gout."),
        ("", "Thanks."),
    ]
    ((doc_id, text),) = read_table_rows(project, "documents", "doc_id", "text")
    assert doc_id == "PMC55"
    assert [text[start:end] for start, end in read_table_rows(project, "annotations", "start", "end")] == [
        "lead",
        "gout",
    ]
    assert read_table_rows(project, "relations", "head", "tail") == [("C1", "D1")]
    assert (
        remapcli.build_corpus(project).manifest.counts["dropped: relation without a type and two concepts"]
        == 1
    )
