import shutil
from pathlib import Path

import pytest


@pytest.fixture
def release(fairadj, tmp_path):
    """The current folder, holding a copy of what the release wrote."""
    shutil.copytree(Path(__file__).parent / "0.1.0", tmp_path, dirs_exist_ok=True)
    return tmp_path
