"""Writing synthetic data in each format that remap reads.

A writer takes a project's directory, writes files there, and returns their entries of the [inputs] table.
"""

from functools import partial

import document_formats
import numpy as np
import polars as pl
from xopen import xopen

from remapcli.readers.io.rrf import RRF_FIELDS

ID = pl.col("id")
NAME = pl.col("name")
HEAD = pl.col("head")
TAIL = pl.col("tail")
ROW_INDEX = pl.int_range(pl.len())
UMLS_LANGUAGES = ["ENG", "SPA", "FRE", "GER", "JPN", "RUS"]
UMLS_SOURCES = ["MSH", "SNOMEDCT_US", "NCI", "MDR"]
ROWS_PER_CHUNK = 10**6
MAX_EXCEL_CELL_LENGTH = 32_000
VECTOR_DIMENSION = 500
MAX_LIST_ITEMS = 300


def write_text(path, chunks, prefix="", suffix=""):
    """Write strings to `path`, compressed if it ends in .gz, and return the file's name."""
    path.parent.mkdir(exist_ok=True)
    with xopen(path, "wt", compresslevel=1, threads=0) if path.suffix == ".gz" else path.open("w") as file:
        file.write(prefix)
        file.writelines(chunks)
        file.write(suffix)
    return path.name


def write_table(path, rows, has_header=True):
    """Write a DataFrame, or an iterable of them, as CSV or TSV, and return the file's name."""
    separator = "," if ".csv" in path.suffixes else "\t"
    frames = rows.iter_slices(ROWS_PER_CHUNK) if isinstance(rows, pl.DataFrame) else rows
    chunks = (
        frame.write_csv(separator=separator, include_header=has_header and index == 0)
        for index, frame in enumerate(frames)
    )
    return write_text(path, chunks)


def create_corpus_writers(documents):
    """Return a writer of `documents` for each corpus format, by name."""
    plain_documents = documents.select("id", "title", "text")

    def write_single_file(file_name, format_document, directory, prefix="", separator="", suffix=""):
        records = (
            (separator if index else "") + format_document(document)
            for index, document in enumerate(documents.iter_rows(named=True))
        )
        return {"corpus": write_text(directory / file_name, records, prefix, suffix)}

    def write_separate_files(extension, format_document, directory):
        for document in documents.iter_rows(named=True):
            write_text(directory / "files" / f"{document['id']}{extension}", [format_document(document)])
        return {"corpus": "files"}

    def write_json_lines(directory):
        return {"corpus": write_text(directory / "corpus.jsonl.gz", [plain_documents.write_ndjson()])}

    def write_csv(directory):
        return {"corpus": write_table(directory / "corpus.csv", plain_documents)}

    def write_excel(directory):
        from openpyxl import Workbook

        workbook = Workbook(write_only=True)
        sheet = workbook.create_sheet()
        sheet.append(plain_documents.columns)
        for row in plain_documents.with_columns(pl.col("text").str.head(MAX_EXCEL_CELL_LENGTH)).rows():
            sheet.append(row)
        workbook.save(directory / "corpus.xlsx")
        return {"corpus": "corpus.xlsx"}

    def write_parquet(directory):
        plain_documents.write_parquet(directory / "corpus.parquet")
        return {"corpus": "corpus.parquet"}

    def create_xml_writer(file_name, format_document, root_tag):
        return partial(
            write_single_file, file_name, format_document, prefix=f"<{root_tag}>\n", suffix=f"</{root_tag}>\n"
        )

    return {
        "JSON Lines": write_json_lines,
        "PubMed XML": create_xml_writer("pubmed.xml.gz", document_formats.format_pubmed, "PubmedArticleSet"),
        "MEDLINE": partial(write_single_file, "corpus.nbib", document_formats.format_medline),
        "PubTator": partial(write_single_file, "corpus.pubtator", document_formats.format_pubtator),
        "BioC XML": create_xml_writer("bioc.xml", document_formats.format_bioc_xml, "collection"),
        "BioC JSON": partial(
            write_single_file,
            "bioc.json",
            document_formats.format_bioc_json,
            prefix='{"documents": [',
            separator=",",
            suffix="]}",
        ),
        "CSV": write_csv,
        "Excel": write_excel,
        "Parquet": write_parquet,
        "text files": partial(write_separate_files, ".txt", lambda document: document["text"]),
        "Markdown files": partial(write_separate_files, ".md", document_formats.format_markdown),
        "HTML files": partial(write_separate_files, ".html", document_formats.format_html),
        "JATS files": partial(write_separate_files, ".nxml", document_formats.format_jats),
        "MediaWiki dump": create_xml_writer("dump.xml.gz", document_formats.format_mediawiki, "mediawiki"),
    }


def create_lexicon_writers(world):
    """Return a writer of the world's concepts for each vocabulary format, by name."""
    synonyms = (
        world.terms.filter(~pl.col("preferred")).group_by("id").agg(synonyms=pl.col("term").str.join("|"))
    )
    concepts = world.concepts.join(synonyms, on="id", how="left", maintain_order="left").with_columns(
        pl.col("synonyms").fill_null(NAME), code=ID.str.slice(2), parent_code=pl.col("parent").str.slice(2)
    )
    terms = world.terms.select(concept_id=ID, term="term", preferred=pl.col("preferred").cast(int))
    mesh_id = "MESH:D" + pl.col("code")
    tree_number = "C" + pl.col("parent_code") + "." + pl.col("code")
    gene_symbol = NAME.str.head(4).str.to_uppercase() + pl.col("code").str.tail(3)
    gene_columns = {"GeneID": ID.str.slice(1), "Synonyms": gene_symbol + "L|" + gene_symbol.str.slice(1)}
    ctd_columns = {"ParentIDs": "MESH:D" + pl.col("parent_code"), "Synonyms": "synonyms"}

    def create_writer(file_name, has_header=True, **columns):
        return lambda directory: {
            "lexicon": write_table(directory / file_name, concepts.select(**columns), has_header)
        }

    def write_obo(directory):
        stanzas = map(_format_obo_stanza, concepts.iter_rows(named=True))
        return {"lexicon": write_text(directory / "doid.obo", stanzas, "format-version: 1.2\n")}

    return {
        "term table": lambda directory: {"lexicon": write_table(directory / "lexicon.tsv.gz", terms)},
        "UMLS": partial(write_umls, world=world, rows_per_term=4),
        "OBO": write_obo,
        "MEDIC": create_writer("medic.tsv.gz", DiseaseName=NAME, DiseaseID=mesh_id, **ctd_columns),
        "CTD chemicals": create_writer("ctd.tsv.gz", ChemicalName=NAME, ChemicalID=mesh_id, **ctd_columns),
        "CTD genes": create_writer("ctd.tsv.gz", GeneSymbol=gene_symbol, GeneName=NAME, **gene_columns),
        "gene_info": create_writer("gene_info.tsv.gz", Symbol=gene_symbol, description=NAME, **gene_columns),
        "MeSH": create_writer(
            "mesh.tsv.gz", has_header=False, id=mesh_id, name=NAME, synonyms="synonyms", tree=tree_number
        ),
    }


def create_graph_writers(world):
    """Return a writer of the world's edges for each graph format, by name."""
    edges = world.edges.with_columns(pmid=(ROW_INDEX // 3 + 10**7).cast(pl.String))
    kgx_edges = edges.select(
        subject="UMLS:" + HEAD, predicate=pl.lit("biolink:causes"), object="UMLS:" + TAIL
    )
    ctd_columns = {"ChemicalID": HEAD, "PubMedIDs": "pmid"}
    disease_edges = edges.select(**ctd_columns, DiseaseID=TAIL, DirectEvidence=pl.lit("therapeutic"))
    gene_edges = edges.select(**ctd_columns, GeneID=TAIL, InteractionActions=pl.lit("increases^expression"))
    predicates = {"chem_disease:therapeutic": "may_cause", "chem_gene:increases^expression": "may_cause"}

    def write_edges(file_name, rows, directory, has_header=True):
        return {"triplets": write_table(directory / file_name, rows, has_header), "predicates": predicates}

    def write_mrrel(directory):
        return {"triplets": _write_rrf(directory, "MRREL", [_build_mrrel_rows(world)])}

    def write_json_lines(directory):
        return {"triplets": write_text(directory / "edges.jsonl", [kgx_edges.write_ndjson()])}

    return {
        "triplet table": partial(write_edges, "triplets.tsv", world.edges),
        "MRREL": write_mrrel,
        "KGX table": partial(write_edges, "edges.tsv", kgx_edges),
        "KGX JSON Lines": write_json_lines,
        "CTD diseases": partial(write_edges, "ctd.tsv.gz", disease_edges),
        "CTD genes": partial(write_edges, "ctd.tsv.gz", gene_edges),
        "ChemDisGene": partial(
            write_edges,
            "relationships.tsv",
            edges.select("pmid", "relation", "head", "tail"),
            has_header=False,
        ),
    }


def create_record_writers(world, row_count, code_count):
    """Return a writer for each format of patient records, by name. Each call generates new records."""
    code_indices = pl.Series(np.arange(code_count))
    icd_codes = (code_indices * 7 % 90_000 + 10_000).cast(pl.String)
    concept_ids = world.concepts["id"][code_indices % len(world.concepts)]
    icd_code = pl.lit(icd_codes).gather("code")

    def write_diagnoses(directory, **columns):
        frames = (
            world.generate_diagnoses(min(row_count - start, ROWS_PER_CHUNK), code_count, start)
            for start in range(0, row_count, ROWS_PER_CHUNK)
        )
        code_map = pl.DataFrame({"code": icd_codes, "concept_id": concept_ids, "system": "ICD9CM"})
        return {
            "ehr": write_table(directory / "records.csv.gz", (frame.select(**columns) for frame in frames)),
            "code_map": [write_table(directory / "code_map.tsv", code_map)],
        }

    def write_omop(directory):
        inputs = write_diagnoses(directory, person_id="patient", condition_concept_id=pl.col("code") + 1)
        omop_concepts = pl.DataFrame(
            {"concept_id": code_indices + 1, "vocabulary_id": "ICD9CM", "concept_code": icd_codes}
        )
        inputs["code_map"].append(write_table(directory / "CONCEPT.csv", omop_concepts))
        return inputs

    def write_pair_counts(directory):
        pairs = world.edges.select(HEAD, TAIL, patients=11 + 10**5 // (ROW_INDEX + 1))
        return {"ehr": write_table(directory / "counts.csv", pairs)}

    def write_vectors(directory):
        values = world.rng.random((code_count, VECTOR_DIMENSION)).round(5)
        vectors = pl.DataFrame(values, [f"V{index + 1}" for index in range(VECTOR_DIMENSION)])
        vectors.insert_column(0, concept_ids.alias("concept_id"))
        return {"ehr": write_table(directory / "vectors.csv", vectors)}

    return {
        "diagnoses": partial(write_diagnoses, patient_id="patient", code=icd_code),
        "OMOP": write_omop,
        "MIMIC-III": partial(write_diagnoses, subject_id="patient", icd9_code=icd_code),
        "MIMIC-IV": partial(write_diagnoses, subject_id="patient", icd_code=icd_code, icd_version=pl.lit(9)),
        "pair counts": write_pair_counts,
        "vectors": write_vectors,
    }


def write_pages(directory, world, page_count):
    """Write an HTML page for each of the first `page_count` heads, which are hubs, that lists its tails."""
    names = dict(world.concepts.select("id", "name").rows())
    tail_lists = world.edges.group_by("head", maintain_order=True).agg(TAIL.head(MAX_LIST_ITEMS))
    for head, tails in tail_lists.head(page_count).rows():
        items = "".join(f"<li>{names[tail]}</li>" for tail in tails)
        page = f"<html><body><h1>{names[head]}</h1><h2>Complications</h2><ul>{items}</ul></body></html>"
        write_text(directory / "pages" / f"{head}.html", [page])
    return {"pages": "pages"}


def write_umls(directory, world, rows_per_term):
    """Write MRSTY, MRREL and MRCONSO.

    One of a term's rows is an English disease name. The rest are translations, or of another semantic type.
    """
    semantic_types = (
        world.concepts.select(
            CUI=ID.str.replace("C1", f"C{copy_index + 1}"), TUI=pl.lit("T121" if copy_index else "T047")
        )
        for copy_index in range(1 + rows_per_term // 2)
    )
    _write_rrf(directory, "MRSTY", semantic_types)
    parent_rows = world.concepts.select(CUI1=ID, REL=pl.lit("PAR"), CUI2="parent", RELA=pl.lit(""))
    _write_rrf(directory, "MRREL", [parent_rows, _build_mrrel_rows(world)])
    return {"lexicon": _write_rrf(directory, "MRCONSO", _generate_mrconso_rows(world, rows_per_term))}


def _generate_mrconso_rows(world, rows_per_term):
    for copy_index in range(rows_per_term):
        has_other_type = copy_index % 2 == 1
        for terms in world.terms.iter_slices(500_000):
            yield terms.select(
                CUI=ID.str.replace("C1", f"C{2 + copy_index // 2}") if has_other_type else ID,
                LAT=pl.lit("ENG" if has_other_type else UMLS_LANGUAGES[copy_index // 2]),
                TS=pl.when("preferred").then(pl.lit("P")).otherwise(pl.lit("S")),
                TTY=pl.when("preferred").then(pl.lit("PT")).otherwise(pl.lit("SY")),
                SAB=pl.lit(pl.Series(UMLS_SOURCES)).gather(ROW_INDEX % len(UMLS_SOURCES)),
                CODE=ID.str.slice(1) + ROW_INDEX.cast(pl.String).str.tail(1),
                STR="term",
                STT=pl.lit("PF"),
                ISPREF=pl.lit("Y"),
                SUPPRESS=pl.lit("N"),
            )


def _build_mrrel_rows(world):
    relation = pl.col("relation").replace({"may_cause": "cause_of"})
    return world.edges.select(CUI2=HEAD, RELA=relation, CUI1=TAIL, REL=pl.lit("RO"), SAB=pl.lit("NCI"))


def _write_rrf(directory, table_name, frames):
    """Write one RRF file, and return its directory's name.

    Missing identifier fields (AUI, SUI and so on) get a placeholder, so that a line has a realistic length.
    """
    fields = RRF_FIELDS[table_name].split()

    def format_lines(frame):
        cells = [
            field if field in frame else pl.lit("X123456" if field[1:] == "UI" else "") for field in fields
        ]
        return frame.select(pl.concat_str(*cells, pl.lit("\n"), separator="|").str.join("")).item()

    write_text(directory / "META" / f"{table_name}.RRF", map(format_lines, frames))
    return "META"


def _format_obo_stanza(concept):
    synonyms = "".join(f'synonym: "{term}" EXACT []\n' for term in concept["synonyms"].split("|"))
    return (
        f"\n[Term]\nid: DOID:{concept['code']}\nname: {concept['name']}\nxref: UMLS_CUI:{concept['id']}\n"
        f"{synonyms}is_a: DOID:{concept['parent_code']}\n"
    )
