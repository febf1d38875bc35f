"""Print the scraper's counts for a set of pages, and a random sample of its triplets for labelling."""

import argparse
import random
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

from common import create_project

import remapcli
from remapcli.core.formatting import format_counts


def parse_arguments():
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, help="a file, a directory, or a tar archive of pages")
    parser.add_argument("lexicon", type=Path)
    parser.add_argument("--sample", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main():
    """Scrape the pages in a temporary project, and print the results."""
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as directory_name:
        project_directory = Path(directory_name)
        pages_path = arguments.pages
        if ".tar" in pages_path.suffixes:
            pages_path = project_directory / "pages"
            with tarfile.open(arguments.pages) as archive:
                archive.extractall(pages_path, filter="data")
        project = create_project(project_directory, pages=pages_path, lexicon=arguments.lexicon)
        counts = remapcli.scrape_triplets(project).manifest.counts
        name_by_id = {row["concept_id"]: row["name"] for row in remapcli.show(project, "concepts")}
        row_by_triplet = {
            (row["head"], row["relation"], row["tail"]): row for row in remapcli.show(project, "scraped")
        }
    print(format_counts(counts | Counter(relation for _, relation, _ in row_by_triplet)))

    print("\nhead\trelation\ttail\tpage\tsection\titem")
    rng = random.Random(arguments.seed)
    sample_size = min(arguments.sample, len(row_by_triplet))
    for head, relation, tail in rng.sample(sorted(row_by_triplet), sample_size):
        row = row_by_triplet[head, relation, tail]
        item = " ".join(row["item"].split())
        print(name_by_id[head], relation, name_by_id[tail], row["title"], row["section"], item, sep="\t")


if __name__ == "__main__":
    main()
