"""What the evaluation of gold files has in common at both levels."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from remapcli.core.errors import make_input_error
from remapcli.core.project import Project
from remapcli.core.relations import Schema

ALL_GOLD_FILES = "inputs.gold"  # the name of a gold set that consists of several files


@dataclass(frozen=True)
class GoldFiles:
    """The files of one gold set."""

    name: str  # as the user wrote it
    paths: Sequence[Path]

    def check_existence(self) -> None:
        """Raise a RemapError if one of the files is missing."""
        for path in self.paths:
            if not path.is_file():
                raise make_input_error(path, None, "no such gold file. Its path is relative to the project.")


class GoldSet(Protocol):
    """The labels of a gold set, in the form that its level scores."""

    def hash_labels(self) -> str:
        """Return a hash of the labels."""


def select_relation_indices(schema: Schema, labels: Sequence[str]) -> set[int]:
    """Return the indices of the relations in `labels` and of their inverses. No labels selects all."""
    indices = {schema.parse_relation_option("--relations", label) for label in labels} or range(len(schema))
    return {*indices, *(schema.inverse_indices[index] for index in indices)}


def describe_holdout_fix(project: Project, gold_name: str) -> str:
    """Tell the user how to hold the gold set `gold_name` out of training."""
    patterns = project.get_input_patterns("gold")
    if gold_name == ALL_GOLD_FILES or gold_name in patterns:
        return "The file is under `gold` now, but was not held out of this model. Run `remap train` again."
    value = json.dumps([*patterns, gold_name] if patterns else gold_name, ensure_ascii=False)
    return f"Put this under [inputs] in remap.toml, and train again: gold = {value}"
