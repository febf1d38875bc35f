"""The bags stage: the distinct sentences that mention each example pair."""

from collections import Counter

import polars as pl
import pyarrow as pa

from remapcli.core.columns import PAIR
from remapcli.core.files import compute_hash
from remapcli.core.relations import NA, Schema
from remapcli.graph.labelled_pairs import ALWAYS_VISIBLE_FOLD
from remapcli.levels.bag.data.partitions import partition_bags
from remapcli.storage.artifacts import Artifact, write_part
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part

SENTENCES_PER_DOCUMENT = 2  # an estimate for one pair, which only sizes the partitions


def build_bags(context: StageContext) -> list[Part]:
    """Build the table `bags` in one part per partition, and the table `overview`.

    The bags of gold pairs are counted in the overview but not stored.
    """
    examples = pl.DataFrame(context.dependencies["splits"].read("examples"))
    edges = pl.DataFrame(context.dependencies["splits"].read("edges"))
    pairs = _estimate_bag_sizes(examples, context.dependencies["associations"])
    stored_pairs = examples.filter(pl.col("split") != "gold")
    parts = []
    bag_size_tables = []
    with partition_bags(pairs, context.dependencies, context.output_directory) as partitions:
        for index, partition in enumerate(partitions):
            counts: Counter[str] = Counter()
            bags = partition.read_bags(counts)
            bag_size_tables.append(bags.group_by(PAIR).len("sentences").to_arrow())
            bags = bags.join(stored_pairs, on=PAIR, how="semi", maintain_order="left")
            counts.update(bags=bags.n_unique(PAIR), sentences=len(bags))
            part_directory = context.output_directory / compute_hash(context.stage_hash, index)
            parts.append(write_part(part_directory, {"bags": bags.to_arrow()}, counts))
    bag_sizes = pl.DataFrame(pa.concat_tables(bag_size_tables))
    examples = examples.join(bag_sizes, on=PAIR, how="left").fill_null(0)
    overview = _build_overview(examples, edges.filter(fold=ALWAYS_VISIBLE_FOLD), context.schema)
    return [*parts, context.write_part({"overview": overview}, {})]


def _estimate_bag_sizes(examples: pl.DataFrame, associations: Artifact) -> pl.DataFrame:
    """Return the example pairs that share a sentence, with an estimate of their number of `sentences`."""
    pairs = pl.scan_parquet(associations.get_table_paths("associations"), glob=False)
    pairs = pairs.join(examples.lazy(), on=PAIR, how="semi")
    sentence_count = SENTENCES_PER_DOCUMENT * pl.col("documents")
    return pairs.select(*PAIR, sentences=sentence_count).collect(engine="streaming")


def _build_overview(examples: pl.DataFrame, unaligned_triplets: pl.DataFrame, schema: Schema) -> pa.Table:
    """Build the paper's Table 1. A pair with two relations counts under both, and twice in the total."""
    rows = [_summarize_triplets("unaligned", "triplets", unaligned_triplets, pl.len(), schema)]
    labels = pl.when(pl.col("relations").list.len() > 0).then("relations").otherwise(pl.lit([NA]))
    for split in ("train", "validation", "calibration", "gold"):
        triplets = examples.filter(split=split).with_columns(relation=labels).explode("relation")
        if len(triplets):
            rows.append(_summarize_triplets(split, "triplets", triplets, pl.len(), schema))
            rows.append(_summarize_triplets(split, "sentences", triplets, pl.col("sentences").sum(), schema))
    return pa.Table.from_pylist(rows)


def _summarize_triplets(
    dataset: str, unit: str, triplets: pl.DataFrame, aggregate: pl.Expr, schema: Schema
) -> dict[str, str | int]:
    """Return one row of the overview, with the value of `aggregate` for each relation."""
    count_by_label = dict(triplets.group_by("relation").agg(aggregate).iter_rows())
    return {
        "dataset": dataset,
        "unit": unit,
        "total": sum(count_by_label.values()),
        **{label: count_by_label.get(label, 0) for label in (NA, *schema.labels)},
        "concepts": len({*triplets["head"], *triplets["tail"]}),
    }
