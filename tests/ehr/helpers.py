"""Headers and accessors that the tests of patient records share."""

import polars as pl

import remapcli
from remapcli.core.settings import NegativeSettings
from remapcli.levels.bag.data.negatives import filter_low_cooccurrence
from tests.helpers.projects import read_table_rows

MIMIC4_HEADER = "subject_id hadm_id seq_num icd_code icd_version"


def read_prevalence(project):
    return dict(read_table_rows(project, "prevalence", "concept_id", "patients"))


def read_counters(project):
    return remapcli.build_cooccurrence(project).manifest.counts


def find_low_cooccurrence_tails(project, **settings):
    """Return those of B, C, D and Z that the records show to co-occur rarely with A."""
    pool = pl.DataFrame({"head": "A", "tail": ["B", "C", "D", "Z"]})
    records = remapcli.build_cooccurrence(project)
    return filter_low_cooccurrence(pool, records, NegativeSettings(**settings))["tail"].to_list()
