import inspect
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from scipy import ndimage
from skimage.filters import threshold_otsu

from napari_ldf import samples

GENERATED = [samples.vessels, samples.grains, samples.shapes, samples.nuclei_3d]
OPENERS = [f for name, f in inspect.getmembers(samples) if name.startswith("open_")]


@pytest.mark.parametrize("opener", OPENERS)
def test_samples_open_without_a_download(opener, monkeypatch):
    def shipped_file(name):
        return str(Path(skimage.__file__).parent / name)

    monkeypatch.setattr("skimage.data._fetchers._fetch", shipped_file)
    ((image, options, kind),) = opener()
    assert kind == "image"
    assert options["name"]
    assert image.std() > 0


@pytest.mark.parametrize("make", GENERATED)
def test_objects_match_their_truth_and_defeat_one_threshold(make):
    sample = make()
    image = sample.image.astype(float) * (1 if sample.polarity == "bright" else -1)
    inside = sample.truth > 0
    ring = ndimage.binary_dilation(inside, iterations=3) & ~inside
    assert image[inside].mean() - image[ring].mean() > 30
    assert np.mean((image > threshold_otsu(image)) != inside) > 0.1
    np.testing.assert_array_equal(np.unique(sample.truth), np.arange(sample.truth.max() + 1))
    np.testing.assert_array_equal(make().image, sample.image)


@pytest.mark.parametrize("kind", samples.SILHOUETTES)
def test_a_silhouette_is_one_piece_without_holes(kind):
    region = samples.silhouette(kind)
    assert ndimage.label(region)[1] == ndimage.label(~region)[1] == 1


def test_the_fingers_are_close_but_apart():
    edges = np.flatnonzero(np.diff(samples.silhouette("hand")[100]))
    gaps = np.diff(edges)[1::2]
    assert len(gaps) == 3
    assert (gaps <= 7).all()
