import pytest
from materials import coloured, regions, strokes_on

from napari_ldf import teach


@pytest.fixture(scope="session")
def model():
    truth = regions()
    return teach(coloured(truth), strokes_on(truth), names=["glass", "brown", "blue"])
