"""Access to the rule tables and templates that ship with the package."""

from importlib.resources import files
from importlib.resources.abc import Traversable


def get_resource(name: str) -> Traversable:
    """Return the file or directory `name` under resources/."""
    return files("remapcli.resources") / name


def read_resource_rows(name: str) -> list[list[str]]:
    """Return the tab-separated cells of each line of a resource, skipping blank lines and comments."""
    lines = get_resource(name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if line and not line.startswith("#")]
