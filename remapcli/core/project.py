"""A project: a directory with a remap.toml, its settings and its input files."""

import glob
import os
import tomllib
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from remapcli.core.errors import RemapError, make_input_error
from remapcli.core.files import FileHashCache, compute_hash, write_atomically
from remapcli.core.relations import DEFAULT_RELATIONS, Schema
from remapcli.core.settings import load_settings

CONFIG_FILE_NAME = "remap.toml"
# The files that each input reads from a UMLS META directory. The others are many gigabytes to hash.
UMLS_FILE_NAMES = {
    "lexicon": ("MRCONSO.RRF", "MRSTY.RRF", "MRREL.RRF", "MRCUI.RRF"),
    "triplets": ("MRREL.RRF",),
    "code_map": ("MRCONSO.RRF",),
}


@dataclass(frozen=True)
class InputFile:
    """A file named under [inputs]."""

    path: Path
    name: str  # relative to the project, so that moving the project changes no hash
    content_hash: str


class Project:
    """The project in the directory `root`.

    Args:
        overrides: Nested settings that take precedence over remap.toml.
        frozen: Use the artifacts as they are, on a host without the inputs.
        workers: The maximum number of processes in a stage. The default is one for each core.
        skip_bad: Record and skip malformed records, which would otherwise stop the stage.
        bare: Use a directory that has no remap.toml.
        executor: "local", or "ray" to run shards on a cluster.
    """

    def __init__(
        self,
        root: str | Path = ".",
        *,
        overrides: Mapping[str, Any] | None = None,
        frozen: bool = False,
        workers: int | None = None,
        skip_bad: bool = False,
        bare: bool = False,
        executor: str = "local",
    ) -> None:
        if executor not in ("local", "ray"):
            raise RemapError(f"there is no executor {executor!r}. Choose local or ray.")
        self.root = Path(root)
        self.frozen = frozen
        self.workers = workers
        self.skip_bad = skip_bad
        self.executor = executor
        self.config_path = self.root / CONFIG_FILE_NAME
        self.artifacts_directory = self.root / "artifacts"
        self.models_directory = self.root / "models"
        self._hash_cache = FileHashCache(self.artifacts_directory / "file-hashes.json")
        self._override_layers = [overrides or {}]
        self._is_bare = bare
        if not bare and not self.config_path.is_file():
            raise RemapError(
                f"{self.root.absolute()} has no {CONFIG_FILE_NAME}. Run `remap init`, or pass -C DIR."
            )
        self._load_settings()

    def _load_settings(self) -> None:
        try:
            config = {} if self._is_bare else tomllib.loads(self.config_path.read_text(encoding="utf-8-sig"))
            self.settings = load_settings(config, *self._override_layers)
            self.schema = Schema(self.settings.relations or DEFAULT_RELATIONS)
        except UnicodeDecodeError:
            raise make_input_error(
                self.config_path, None, "this is not UTF-8 text. Save it as UTF-8."
            ) from None
        except (tomllib.TOMLDecodeError, RemapError) as error:
            raise make_input_error(self.config_path, None, str(error)) from None

    def with_overrides(self, values_by_dotted_key: Mapping[str, Any]) -> Project:
        """Return a copy of the project with other values for some settings."""
        layers = [_nest_value(key, value) for key, value in values_by_dotted_key.items()]
        layers = msgspec.json.decode(msgspec.json.encode(layers))
        load_settings(*layers)  # Validated apart, so that an error here is not attributed to remap.toml.
        project = copy(self)
        project._override_layers = [*self._override_layers, *layers]
        project._load_settings()
        return project

    def save_setting(self, section: str, key: str, value: str) -> None:
        """Write one setting into remap.toml, preserving the rest of the file."""
        import tomlkit

        load_settings({section: {key: value}})
        document = tomlkit.parse(self.config_path.read_text(encoding="utf-8-sig"))
        document.setdefault(section, {})[key] = value
        with write_atomically(self.config_path.resolve()) as temporary_path:
            temporary_path.write_text(tomlkit.dumps(document), encoding="utf-8")
            temporary_path.chmod(self.config_path.stat().st_mode)
        self._load_settings()

    def get_input_patterns(self, key: str) -> tuple[str, ...]:
        """Return the paths or glob patterns of `key` under [inputs], as written."""
        value = getattr(self.settings.inputs, key)
        return (value,) if isinstance(value, str) else value

    def get_input_paths(self, key: str) -> list[Path]:
        """Return the distinct files that `key` under [inputs] matches, in the order of its patterns."""
        paths: list[Path] = []
        for pattern in self.get_input_patterns(key):
            matches = [file for path in self._expand_pattern(pattern) for file in _list_files(path, key)]
            if not matches:
                message = f"inputs.{key}: no file matches {pattern!r}. Correct the path."
                raise make_input_error(self.config_path, None, message)
            paths += matches
        return list(dict.fromkeys(paths))

    def get_input_files(self, key: str) -> list[InputFile]:
        """Return the files of `key` under [inputs], with their names and content hashes."""
        files = [
            InputFile(path, self._get_relative_name(path), self._hash_cache.hash_file(path))
            for path in self.get_input_paths(key)
        ]
        self._hash_cache.save_entries()
        return files

    def compute_input_hash(self, key: str) -> str:
        """Return a hash of the names and contents of the files of `key` under [inputs]."""
        return compute_hash([(file.name, file.content_hash) for file in self.get_input_files(key)])

    def compute_encoder_hash(self) -> str:
        """Return a hash of the files of a local encoder. For a hub name, the hash is constant."""
        directory = self.root / Path(self.settings.model.encoder).expanduser()
        paths = [path for path in sorted(directory.glob("[!.]*")) if path.is_file()]
        encoder_hash = compute_hash([self._hash_cache.hash_file(path) for path in paths])
        self._hash_cache.save_entries()
        return encoder_hash

    def _expand_pattern(self, pattern: str) -> list[Path]:
        if not pattern.strip():
            return []
        pattern = os.path.expanduser(pattern)  # noqa: PTH111
        if (self.root / pattern).exists():
            return [self.root / pattern]
        names = glob.glob(pattern, root_dir=self.root, recursive=True)  # noqa: PTH207
        return [self.root / name for name in sorted(names)]

    def _get_relative_name(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()


def _nest_value(dotted_key: str, value: Any) -> Any:
    for name in reversed(dotted_key.split(".")):
        value = {name: value}
    return value


def _list_files(path: Path, input_key: str) -> list[Path]:
    """Return `path` itself, the files under it, or those files of a UMLS release that the input reads."""
    if not path.is_dir():
        return [path]
    entries = [path / name for name in sorted(glob.glob("**", root_dir=path, recursive=True))]  # noqa: PTH207
    rrf_paths = [entry for entry in entries if entry.parent == path and ".RRF" in entry.name]
    if not rrf_paths or input_key not in UMLS_FILE_NAMES:
        return [entry for entry in entries if entry.is_file()]
    file_names = UMLS_FILE_NAMES[input_key]
    selected_paths = [entry for entry in rrf_paths if entry.name.startswith(file_names)]
    if not selected_paths:
        raise make_input_error(
            path, None, f"inputs.{input_key} needs {file_names[0]}. Put it in this directory."
        )
    return selected_paths
