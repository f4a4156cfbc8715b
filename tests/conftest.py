import pytest

from benches.data import DATA


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are absent; set HITOPK_DATA to their folder")
    return DATA
