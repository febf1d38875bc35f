"""Builders of graph files, and queries of the merged graph."""

import json

import remapcli
from remapcli.core.columns import TRIPLET
from tests.helpers.projects import read_table_rows


def format_mrrel_row(cui1, rela, cui2, source="SNOMEDCT_US", suppress="N"):
    return f"{cui1}|A1|SCUI|RO|{cui2}|A2|SCUI|{rela}|R1||{source}|{source}|0|Y|{suppress}||\n"


def format_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read_merged_triplets(project, *extra_columns):
    return read_table_rows(project, "triplets", *TRIPLET, *extra_columns)


def read_merge_counts(project):
    return remapcli.merge_triplets(project).manifest.counts
