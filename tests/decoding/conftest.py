import pytest

from hitopk import Decoder, Taxonomy


@pytest.fixture
def decoder():
    """The paper's Table 1, at costs 100 and 20."""
    classes = ["RS > CS", "RS > EE", "RS > Math", "PM > Analytics", "PM > Server"]
    return Decoder(Taxonomy.from_paths(classes), classes=classes, costs=[100, 20])
