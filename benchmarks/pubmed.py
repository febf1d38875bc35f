"""Time `build-corpus` on PubMed XML against pubmed_parser's parsing alone, at two sizes, on one core."""

import argparse
import gzip
import re
import tempfile
from itertools import cycle, islice
from pathlib import Path

from common import measure_process

from remapcli.core.formatting import format_rows
from remapcli.readers.io.text import read_bytes
from remapcli.storage.artifacts import Artifact
from remapcli.storage.tables import count_rows

BASELINE_SCRIPT = "import sys, pubmed_parser\nfor _ in pubmed_parser.parse_medline_xml(sys.argv[1]): pass"
RECORDS_PER_FILE = 30_000  # as in PubMed's baseline files


def read_sample_records(directory):
    """Return the <PubmedArticle> elements of the XML files in `directory`, as bytes."""
    paths = sorted(directory.glob("*.xml*"))
    content = b"".join(data for path in paths for data in read_bytes(path, 2**20))
    return re.findall(rb"(?s)<PubmedArticle>.*?</PubmedArticle>", content)


def write_input(path, sample_records, record_count):
    """Write `record_count` records by cycling through the samples, each with a unique PMID and text."""
    with gzip.open(path, "wb", compresslevel=6) as file:
        file.write(b'<?xml version="1.0" encoding="utf-8"?>\n<PubmedArticleSet>\n')
        for pmid, record in enumerate(islice(cycle(sample_records), record_count), 1):
            record = re.sub(rb"(<PMID[^>]*>)\d+", rb"\g<1>%d" % pmid, record, count=1)
            file.write(re.sub(rb"(?=</(?:ArticleTitle|AbstractText)>)", b" (%d)" % pmid, record) + b"\n")
        file.write(b"</PubmedArticleSet>\n")


def compare_parsers(sample_records, record_count):
    """Run both parsers on `record_count` records, and return a row of the result table."""
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        input_path = root / "pubmed.xml.gz"
        write_input(input_path, sample_records, record_count)
        (root / "remap.toml").write_text('[inputs]\ncorpus = "pubmed.xml.gz"\n')
        remap_seconds, remap_cpu_seconds, remap_megabytes = measure_process(
            "-m", "remapcli", "build-corpus", "-C", root, "--workers", "1"
        )
        baseline_seconds, baseline_cpu_seconds, baseline_megabytes = measure_process(
            "-c", BASELINE_SCRIPT, input_path
        )
        corpus = Artifact.open(root / "artifacts" / "corpus")
        document_count = sum(map(count_rows, corpus.get_table_paths("documents")))
        sentence_count = sum(map(count_rows, corpus.get_table_paths("sentences")))
    return {
        "records": document_count,
        "sentences": sentence_count,
        "remap, s": round(remap_seconds, 2),
        "baseline, s": round(baseline_seconds, 2),
        "speedup": round(baseline_seconds / remap_seconds, 2),
        "speedup, CPU": round(baseline_cpu_seconds / remap_cpu_seconds, 2),
        "remap, MB": round(remap_megabytes),
        "baseline, MB": round(baseline_megabytes),
    }


def main():
    """Print the comparison for each record count."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory of PubMed XML files")
    parser.add_argument("--records", type=int, nargs="+", default=[RECORDS_PER_FILE, 4 * RECORDS_PER_FILE])
    arguments = parser.parse_args()
    sample_records = read_sample_records(arguments.data)
    if not sample_records:
        parser.error(f"{arguments.data} contains no PubMed records")
    print(format_rows([compare_parsers(sample_records, record_count) for record_count in arguments.records]))


if __name__ == "__main__":
    main()
