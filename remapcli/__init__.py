"""Build biomedical knowledge graphs from literature. Each command of `remap` is one of these functions."""

from remapcli.commands.build import (
    build_bags,
    build_cooccurrence,
    build_corpus,
    link_entities,
    merge_triplets,
    sample_negatives,
    scrape_triplets,
)
from remapcli.commands.compare import compare
from remapcli.commands.evaluate import evaluate
from remapcli.commands.export import export
from remapcli.commands.init import init
from remapcli.commands.load_model import Model, load_model
from remapcli.commands.predict import explain, predict
from remapcli.commands.report import report
from remapcli.commands.run import run
from remapcli.commands.show import show
from remapcli.commands.status import status
from remapcli.commands.train import train
from remapcli.core.errors import RemapError
from remapcli.core.project import Project

__all__ = [
    "Model",
    "Project",
    "RemapError",
    "build_bags",
    "build_cooccurrence",
    "build_corpus",
    "compare",
    "evaluate",
    "explain",
    "export",
    "init",
    "link_entities",
    "load_model",
    "merge_triplets",
    "predict",
    "report",
    "run",
    "sample_negatives",
    "scrape_triplets",
    "show",
    "status",
    "train",
]
