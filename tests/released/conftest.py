import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """The folder of files that release 0.3.0 wrote. Tests only read it."""
    folder = tmp_path_factory.mktemp("stored")
    subprocess.run(["tar", "-xf", Path(__file__).parent / "stored-0.3.0.tar.xz", "-C", folder], check=True)
    return folder
