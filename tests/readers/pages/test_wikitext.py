def test_read_wikitext_renders_infobox_fields_and_list_templates(parse_file):
    (page,) = parse_file(
        "a.wiki",
        "{{Infobox medical condition\n| image = a.png\n| complications = {{hlist|[[Tophus]]|Stones}}\n"
        "| causes = {{plainlist|\n* Lead\n* Beer}}\n| onset = {{convert|2|to|4|h|min}}<br>at night\n}}\n"
        "; Tophus : a lump\n{{columns-list|colwidth=9em|\n# One\n#: note\n# Two\n}}",
    )
    passages = [passage for passage in page.passages if passage.kind != "header"]
    assert [(passage.kind, passage.section, passage.text) for passage in passages] == [
        ("field", "complications", "Tophus"),
        ("field", "complications", "Stones"),
        ("field", "causes", "Lead"),
        ("field", "causes", "Beer"),
        ("field", "onset", "2 to 4 h\nat night"),
        *(("item", "", text) for text in ("Tophus", "a lump", "One", "note", "Two")),
    ]
