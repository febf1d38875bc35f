"""Scraped triplets in a form that is easy to compare with literals."""

import remapcli
from tests.helpers.projects import read_table_rows


def scrape_triplet_strings(project):
    remapcli.scrape_triplets(project)
    return {" ".join(row) for row in read_table_rows(project, "scraped", "head", "relation", "tail")}
