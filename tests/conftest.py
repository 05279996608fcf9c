import compileall
import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from helpers import ROOT, Project

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=10,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("ci", settings.get_profile("seeded"), max_examples=40)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=1500)
settings.load_profile(os.environ.get("GOLDSPEC_FUZZ", "seeded"))

# Hypothesis also draws literals from the modules imported so far, which differ between xdist workers.
# Without them, a derandomized test has the same examples in every run.
providers._get_local_constants = lambda: providers._local_constants

# Under PYTHONDONTWRITEBYTECODE, every subprocess would otherwise recompile goldspec.
compileall.compile_dir(ROOT / "engine", quiet=1)

# The xdist workers already use every core. The larger profiles keep Polars' threads to test them too.
if "GOLDSPEC_FUZZ" not in os.environ:
    os.environ.setdefault("POLARS_MAX_THREADS", "1")

# Most objects that the tests allocate are long-lived, so frequent garbage collection is wasted.
gc.set_threshold(100_000)

REAL_DATA = os.environ.get("GOLDSPEC_DATA") and Path(os.environ["GOLDSPEC_DATA"]).resolve()


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    """Change to an empty temporary directory, and return a `Project` for it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / ".hf"))
    return Project(tmp_path, capsys)


@pytest.fixture(scope="session")
def real():
    return REAL_DATA or pytest.skip("GOLDSPEC_DATA is not set to the directory of public datasets")
