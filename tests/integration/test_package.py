import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.helpers.projects import FAST_SETTINGS, update_config

REPOSITORY_ROOT = Path(__file__).parents[2]


def test_wheel_has_every_file_and_runs_example_outside_checkout(tmp_path, encoder_directory):
    """A package that setup.cfg does not list is left out of the wheel, and fails this test."""
    source_directory = tmp_path / "source"
    site_directory = tmp_path / "site"
    for name in ("remapcli", "resources"):
        shutil.copytree(
            REPOSITORY_ROOT / name, source_directory / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {path.relative_to(source_directory).as_posix() for path in source_directory.glob("**/*.*")}
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY_ROOT / name, source_directory)
    build_command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source_directory]
    subprocess.run(build_command, check=True, capture_output=True)
    with zipfile.ZipFile(next(source_directory.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site_directory)
        assert expected <= {name.replace("remapcli/resources/", "resources/") for name in wheel.namelist()}

    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site_directory)}
        result = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    resources_path = run_python("-c", "from remapcli import resources; print(resources.__file__)")
    assert resources_path.startswith(str(site_directory))
    run_python("-m", "remapcli", "init", "demo", "--example")
    update_config(tmp_path / "demo", model={"encoder": encoder_directory}, **FAST_SETTINGS)
    assert "fused" in run_python("-m", "remapcli", "run", "-C", "demo")
