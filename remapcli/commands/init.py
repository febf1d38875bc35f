"""The `init` command."""

import glob
import shutil
from importlib.resources import as_file
from pathlib import Path
from string import Template

from remapcli.core.files import reject_existing_paths
from remapcli.core.logging import logger
from remapcli.core.project import CONFIG_FILE_NAME
from remapcli.core.resources import get_resource

# The patterns that are tried for each input. If none matches, the first is suggested in a comment.
INPUT_PATTERNS = {
    "corpus": ("corpus/*.jsonl.gz", "corpus/*", "corpus.jsonl*"),
    "lexicon": ("lexicon.tsv.gz", "lexicon.?sv", "lexicon.?sv.gz", "META"),
    "triplets": ("triplets.tsv", "triplets.?sv", "triplets.?sv.gz"),
    "pages": ("pages/*",),
    "hierarchy": ("hierarchy.tsv", "hierarchy.?sv", "hierarchy.?sv.gz"),
    "ehr": ("ehr/diagnoses.csv.gz", "ehr/diagnoses.?sv"),
    "code_map": ("ehr/code_map.tsv", "ehr/code_map.?sv"),
    "labels": ("labels.tsv", "labels.?sv", "labels.?sv.gz"),
    "gold": ("annotated.tsv", "annotated.csv"),
    "reviews": ("reviews*.tsv",),
}
_EXISTING_PATH_HINT = "init overwrites nothing, so choose another directory."


def init(folder: str | Path = ".", *, example: bool = False) -> Path:
    """Write a commented remap.toml that names the inputs already in `folder`, or copy the example project."""
    directory = Path(folder)
    config_path = directory / CONFIG_FILE_NAME
    if example:
        _copy_example(directory)
    else:
        reject_existing_paths([config_path], _EXISTING_PATH_HINT)
        directory.mkdir(parents=True, exist_ok=True)
        template = Template(get_resource("template.toml").read_text(encoding="utf-8"))
        input_lines = {key: _format_input_line(directory, key) for key in INPUT_PATTERNS}
        config_path.write_text(template.substitute(input_lines), encoding="utf-8")
    logger.info("Wrote %s.", config_path)
    return config_path


def _copy_example(directory: Path) -> None:
    """Copy file by file: `copytree` would also copy the installed package's permissions."""
    with as_file(get_resource("example")) as source_directory:
        reject_existing_paths(
            (directory / path.name for path in source_directory.iterdir()), _EXISTING_PATH_HINT
        )
        for path in source_directory.glob("**/*.*"):
            target_path = directory / path.relative_to(source_directory)
            target_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target_path)


def _format_input_line(directory: Path, key: str) -> str:
    """Return the line of remap.toml for `key`: the pattern with the most matches, or its single match."""
    matches_by_pattern = {pattern: glob.glob(pattern, root_dir=directory) for pattern in INPUT_PATTERNS[key]}  # noqa: PTH207
    pattern, matches = max(matches_by_pattern.items(), key=lambda item: len(item[1]))
    if not matches:
        return f'# {key} = "{pattern}"'
    value = pattern if "*" in pattern or len(matches) > 1 else Path(matches[0]).as_posix()
    return f'{key} = "{value}"'
