"""Loading artifacts under --frozen, on a host that does not have the inputs."""

from collections.abc import Iterable, Mapping

import msgspec

from remapcli.core.errors import RemapError
from remapcli.core.project import Project
from remapcli.pipeline.stages import Stage
from remapcli.storage.artifacts import Artifact


def load_frozen_artifacts(
    project: Project, stages: Mapping[str, Stage], required_names: Iterable[str]
) -> dict[str, Artifact]:
    """Return every stored artifact, without reading the inputs.

    Raises:
        RemapError: If a required artifact is missing, or does not match its dependencies or [relations].
    """
    stored = {name: Artifact.open(project.artifacts_directory / name) for name in stages}
    artifacts = {name: artifact for name, artifact in stored.items() if artifact}

    def check_artifact(name: str) -> None:
        if problem := _find_problem(project, name, artifacts):
            raise RemapError(
                f"--frozen builds nothing, and {project.artifacts_directory / name} {problem}. "
                f"Run `remap {stages[name].command}` where the inputs are, and copy the artifacts again."
            )

    required_names = list(required_names)
    for name in required_names:
        check_artifact(name)
    for name in required_names:
        if stages[name].is_read_with_dependencies:
            for dependency in filter(artifacts[name].has_dependency, stages):
                check_artifact(dependency)
    return artifacts


def _find_problem(project: Project, name: str, artifacts: Mapping[str, Artifact]) -> str | None:
    if name not in artifacts:
        return "is missing or incomplete"
    depends_on = artifacts[name].manifest.depends_on
    for dependency, artifact in artifacts.items():
        if depends_on.get(dependency, artifact.manifest.hash) != artifact.manifest.hash:
            return f"was built from an earlier {dependency}"
    relations = project.settings.relations
    if msgspec.json.encode(depends_on.get("[relations]", relations)) != msgspec.json.encode(relations):
        return "was built for other [relations]"
    return None
