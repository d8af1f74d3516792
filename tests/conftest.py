from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real votes and texts, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the third-party data sets are not at ../shared/data")
    return DATA
