import dask.array
import numpy as np
import pytest
from materials import agreement, coloured, grey, noise, regions, strokes_on, textured
from scipy import ndimage

from napari_ldf import Model, Settings, samples, segment, segment_steps, teach, teach_steps, tune
from napari_ldf.model import TooFewClasses
from napari_ldf.result import drain, finish
from napari_ldf.teaching import examples, perceptrons, views
from napari_ldf.teaching.strokes import strokes_from

TRUTH, OTHER = regions(), regions(seed=1)
STROKES = strokes_on(TRUTH)


def test_colours_carry_over_to_another_image(model):
    assert (model.classes, model.names) == ((1, 2, 3), ("glass", "brown", "blue"))
    assert agreement(segment(coloured(OTHER, 1), model=model).classes, OTHER) > 0.96


def test_texture_alone_is_enough():
    truth, other = regions(classes=2, size=14), regions(classes=2, size=14, seed=1)
    model = teach(textured(truth), strokes_on(truth))
    assert agreement(segment(textured(other, 1), model=model).classes, other) > 0.93


@pytest.mark.parametrize("count", [2, 4, 7])
def test_a_faint_channel_counts_beside_bright_ones(count):
    def image(truth, seed):
        channels = 2000 + noise((*truth.shape, count), 100, seed) + 1500 * (truth == 2)[..., None]
        channels[..., -1] = 10 + noise(truth.shape, 1, seed) + 15 * (truth == 3)
        return channels

    model = teach(image(TRUTH, 0), STROKES)
    assert model.channels == count
    assert agreement(segment(image(OTHER, 1), model=model).classes, OTHER) > 0.95


@pytest.mark.parametrize("depth_last", [False, True])
def test_a_volume_is_taught_on_one_slice(depth_last):
    def turned(array):
        return np.moveaxis(array, 0, 2) if depth_last else array

    truth, other = (regions((14, 96, 112), seed=seed, size=(3, 7, 7)) for seed in (0, 1))
    spacing = (1, 1, 2) if depth_last else (2, 1, 1)
    model = teach(turned(coloured(truth)), turned(strokes_on(truth)), spacing)
    assert model.ndim == 3
    result = segment(turned(coloured(other, 1)), spacing=spacing, model=model)
    assert agreement(result.classes, turned(other)) > 0.92
    assert agreement(segment(coloured(other[3]), model=model).classes, other[3]) > 0.9


def test_a_model_of_planes_runs_on_a_volume(model):
    truth = regions((6, 96, 96), size=(3, 8, 8))
    assert agreement(segment(coloured(truth), model=model).classes, truth) > 0.93


def test_each_image_may_show_other_classes_and_numbers_may_have_gaps():
    numbers = np.array([0, 1, 4, 9])
    first, second = STROKES * (STROKES != 3), strokes_on(OTHER) * (OTHER != 2)
    images = [coloured(TRUTH), coloured(OTHER, 1), coloured(TRUTH)[:50]]
    model = teach(images, [numbers[first], numbers[second], np.zeros((50, 192))], names={9: "x"})
    assert model.names == ("background", "class 4", "x")
    assert agreement(segment(coloured(TRUTH, 2), model=model).classes, numbers[TRUTH]) > 0.95


def test_without_a_background_every_pixel_is_an_object():
    result = segment(coloured(OTHER), model=teach(coloured(TRUTH), STROKES + (STROKES > 0)))
    assert agreement(result.classes, OTHER + 1) > 0.95
    assert (result.labels > 0).all()
    assert (result.level > 0).all()


@pytest.mark.parametrize(("gain", "offset"), [(0.4, 0), (257, 0), (1 / 255, 0), (0.7, 30)])
def test_exposure_drops_out(model, gain, offset):
    image = coloured(OTHER, 1)
    before = segment(image, model=model).classes
    assert agreement(segment(image * float(gain) + offset, model=model).classes, before) > 0.98


@pytest.mark.parametrize("present", [(1, 1, 1), (1, 2, 2), (2, 2, 3), (1, 3, 3), (3, 3, 3)])
def test_a_missing_class_is_not_conjured_up(present):
    model = teach(grey(TRUTH), STROKES)
    truth = np.array([0, *present])[OTHER]
    assert agreement(segment(grey(truth, 1), model=model).classes, truth) > 0.93


@pytest.mark.parametrize("on_taught", [False, True])
@pytest.mark.parametrize(("value", "box"), [(255, np.s_[-6:-2, 5:60]), (0, np.s_[-20:])])
def test_a_scale_bar_or_padding_moves_no_class(on_taught, value, box):
    images = [grey(TRUTH) + 40, grey(OTHER, 1) + 40]
    images[not on_taught][box] = value
    classes = segment(images[1], model=teach(images[0], STROKES)).classes
    assert agreement(classes[:-20], OTHER[:-20]) > 0.97


@pytest.mark.parametrize("gain", [0, 0.3, 5])
def test_a_blank_frame_is_empty_at_any_exposure(gain):
    model = teach(grey(TRUTH), STROKES)
    assert segment(gain * grey(np.ones_like(TRUTH), 1), model=model).count == 0


def spots(contrast, sigma, seed, grain=0):
    """Sparse discs on a shaded background."""
    y, x = np.mgrid[:192, :192]
    truth = np.hypot(y % 64 - 32, x % 64 - 32) < 9
    rough = ndimage.gaussian_filter(noise(truth.shape, 1, seed), grain)
    return 100 + contrast * truth + x / 20 + sigma * rough / rough.std(), truth


@pytest.fixture(scope="module")
def clean():
    image, truth = spots(200, 1, 0)
    return teach(image, np.where(np.indices(truth.shape)[0] % 16 == 0, 1 + truth, 0))


@pytest.mark.parametrize("gain", [1, 0.03])
def test_a_far_noisier_image_is_not_taken_for_a_blank_one(clean, gain):
    image, truth = spots(200, 10, 1)
    assert agreement(segment(gain * image, model=clean).labels > 0, truth) > 0.99


@pytest.mark.parametrize("gain", [0.2, 1, 5])
@pytest.mark.parametrize("grain", [0, 1])
def test_shading_and_coarse_noise_are_no_objects(clean, gain, grain):
    assert segment(gain * spots(0, 1 + grain, 1, grain)[0], model=clean).count == 0


def test_faint_debris_in_a_negative_control_is_not_stretched_into_objects(clean):
    assert segment(spots(10, 1, 1)[0], model=clean).count == 0


def test_the_same_strokes_give_the_same_model_on_any_number_of_threads(model, monkeypatch):
    image, results = np.tile(coloured(OTHER), (3, 3, 1)), []
    for threads in "1", "3":
        monkeypatch.setenv("NAPARI_LDF_THREADS", threads)
        assert teach(coloured(TRUTH), STROKES.astype(float), names=model.names) == model
        results.append(segment(image, model=model).classes)
    assert np.array_equal(*results)


def test_alpha_and_grey_saved_as_colour_change_nothing(model):
    rgba = np.dstack([coloured(TRUTH), np.full_like(TRUTH, 255)])
    assert teach(rgba, STROKES, names=model.names) == model
    assert np.array_equal(*(segment(each, model=model).labels for each in (rgba, rgba[..., :3])))
    plain = teach(grey(TRUTH), STROKES)
    assert teach(np.dstack([grey(TRUTH)] * 3), STROKES) == plain
    assert agreement(segment(np.dstack([grey(OTHER)] * 3), model=plain).classes, OTHER) > 0.95


def test_a_cache_describes_an_image_once_and_notices_a_change(model, monkeypatch):
    calls, describe = [], views.describe

    def counted(*given):
        calls.append(1)
        return (yield from describe(*given))

    monkeypatch.setattr(views, "describe", counted)
    image, cache = coloured(TRUTH), {}
    drain(teach_steps(image, STROKES * (STROKES < 3), cache=cache))
    assert drain(teach_steps(image, STROKES, names=model.names, cache=cache)) == model
    finish(segment_steps(image, model=model, cache=cache))
    assert len(calls) == 1
    image[:] = coloured(OTHER)
    assert agreement(finish(segment_steps(image, model=model, cache=cache)).classes, OTHER) > 0.95


def test_the_taught_image_is_not_described_again_unless_it_has_changed(monkeypatch):
    image = coloured(TRUTH)
    model = teach(image, STROKES)
    with monkeypatch.context() as patch:
        patch.setattr(views, "describe", lambda *_: None)
        assert agreement(segment(image, model=model).classes, TRUTH) > 0.95
    image[:] = coloured(OTHER)
    assert agreement(segment(image, model=model).classes, OTHER) > 0.95


def test_short_strokes_inside_discs_give_their_true_outlines():
    y, x = np.mgrid[:128, :140]
    truth = np.where(np.hypot(y % 64 - 30, x % 70 - 27) < 15, 2 + (y // 64 + x // 70) % 2, 1)
    strokes = np.zeros_like(truth)
    strokes[28:32, 48:76], strokes[28:32, 17:37], strokes[28:32, 87:107] = 1, 2, 3
    model = teach(coloured(truth), strokes)
    assert agreement(segment(coloured(truth, 1), model=model).classes, truth) > 0.995


def test_a_large_image_is_read_only_around_its_strokes(monkeypatch):
    monkeypatch.setattr(examples, "_WHOLE_PIXELS", 0)
    image, strokes, sizes = np.tile(coloured(TRUTH), (1, 20, 1)), np.zeros((160, 3840), int), []
    strokes[:, 1152:1344] = STROKES
    features = views.Stack.features
    monkeypatch.setattr(
        views.Stack, "features", lambda *a: sizes.append(a[1].shape) or features(*a)
    )
    model = teach(dask.array.from_array(image, 512), dask.array.from_array(strokes, 512))
    assert sizes == [(160, 2048, 3)]
    assert agreement(segment(coloured(OTHER), model=model).classes, OTHER) > 0.95


def test_strokes_outside_the_mask_or_on_nan_do_not_count():
    image, strokes, mask = grey(TRUTH), STROKES.copy(), np.ones(TRUTH.shape, bool)
    image[:20, :20], mask[-9:] = np.nan, False
    strokes[5:8, 5:8], strokes[-4:] = 4, 5
    assert teach(image, strokes, mask=mask).classes == (1, 2, 3)


def test_objects_become_strokes_with_the_class_that_is_painted_on_them():
    objects, strokes = np.zeros((2, 30, 60), np.uint8)
    objects[10:20, 10:20], objects[10:20, 40:50], strokes[15, 45] = 7, 9, 3
    made = strokes_from(objects, strokes)
    assert (
        made[15].tolist()
        == np.repeat([0, 1, 2, 1, 0, 1, 3, 1, 0], [7, 3, 10, 3, 14, 3, 10, 3, 7]).tolist()
    )


@pytest.mark.parametrize(("sign", "polarity"), [(1, "bright"), (-1, "dark")])
def test_tuning_carries_to_another_image(sign, polarity):
    grains, other = samples.grains(), samples.grains(seed=1)
    settings = tune(sign * 1.0 * grains.image, grains.truth * (grains.truth <= 5), min_size=9)
    assert (settings.polarity, settings.min_size) == (polarity, 9)
    found, truth = segment(sign * 40.0 * other.image + 900, **settings).labels > 0, other.truth > 0
    assert (found & truth).sum() / (found | truth).sum() > 0.85


def test_examples_that_the_button_finds_carry_to_another_stain():
    def stained(seed, stain, glass):
        grains = samples.grains(seed=seed)
        image = np.where(grains.truth[..., None] > 0, stain, glass)
        return image + noise(image.shape, 8, seed), grains.truth

    image, truth = stained(0, (150, 80, 50), (200, 200, 230))
    other, wanted = stained(1, (30, 40, 200), (250, 200, 90))
    result = segment(other, **tune(image, truth * (truth <= 5)))
    assert agreement(result.labels > 0, wanted > 0) > 0.999


def test_a_mixed_model_has_the_weighted_mean_of_the_log_odds():
    random = np.random.default_rng(0)
    fitted, levels = random.normal(size=(2, 9, 32)), [random.normal(size=(5, 1, 3, 7)).astype("f4")]
    fitted, slopes = fitted.astype("f4"), random.normal(size=5)
    before, after = (
        np.diff(perceptrons.log_odds(levels, each), axis=0)[0]
        for each in (fitted, perceptrons.mixed(fitted, slopes, 2, 0.3))
    )
    line = np.tensordot(slopes, levels[0], 1) + 2
    assert np.allclose(after, 0.7 * before + 0.3 * line, atol=1e-3)


@pytest.mark.parametrize("complete", [False, True])
def test_examples_that_the_button_misses_teach_their_texture(complete):
    y, x = np.mgrid[:256, :256]
    truth = (np.hypot(y % 85 - 42, x % 85 - 42) < 24) * (1 + y // 85 * 3 + x // 85)
    examples, classes = truth * (complete or truth % 4 == 1), 1 + (truth > 0)
    settings = tune(textured(classes), examples, complete=complete)
    assert agreement(segment(textured(classes.T, 1), **settings).classes, classes.T) > 0.95


def test_touching_examples_turn_splitting_on():
    y, x = np.mgrid[:192, :192]
    left = (np.hypot(y % 64 - 21, x % 64 - 32) < 13) * (1 + y // 64 * 3 + x // 64)
    truth = np.where(left > 0, left, np.roll(left + 9 * (left > 0), 23, axis=0))
    image = samples.light(truth, 60, 40, 4)
    settings = tune(image, truth * np.isin(truth, (1, 10)))
    assert segment(image, **settings).count == 18
    assert segment(image, **settings.replace(split=False)).count == 9


@pytest.mark.parametrize(
    ("examples", "options", "cause"),
    [
        (np.zeros((8, 8)), {}, "no object"),
        (np.eye(8), {"mask": 1 - np.eye(8)}, "inside the mask"),
        (np.ones((8, 9)), {}, "shape"),
        (np.full((8, 8), 0.5), {}, "whole numbers"),
        (np.eye(8), {"width": 3}, "unknown setting"),
    ],
)
def test_bad_examples_are_named(examples, options, cause):
    with pytest.raises(ValueError, match=cause):
        tune(np.zeros((8, 8)), examples, **options)


@pytest.mark.parametrize("painted", [0, 1, 2])
def test_too_few_classes_are_named(painted):
    with pytest.raises(TooFewClasses, match="only one class" if painted else "no class"):
        teach(grey(TRUTH), STROKES * (painted == STROKES))


@pytest.mark.parametrize(
    ("images", "strokes", "cause"),
    [
        (grey(TRUTH), STROKES[1:], r"strokes have shape \(159, 192\), but the image has shape"),
        (np.stack([grey(TRUTH)] * 2), STROKES, "channels must be its last axis"),
        (coloured(TRUTH), np.dstack([STROKES] * 3), "no colour axis"),
        ([grey(TRUTH)] * 2, STROKES, "images is 2, but that of strokes is 1"),
        ([grey(TRUTH), coloured(TRUTH)], [STROKES] * 2, "same channels"),
        ([grey(TRUTH), grey(TRUTH)[None]], [STROKES, STROKES[None]], "all 2D or all 3D"),
        (np.zeros((160, 192, 65)), STROKES, "65 channels"),
        (grey(TRUTH), STROKES / 2, "whole numbers"),
        (grey(TRUTH), STROKES - 1.0, "run from -1"),
        (grey(TRUTH), np.indices(TRUTH.shape)[0], "159 classes"),
        (grey(TRUTH) * np.nan, STROKES, "pixels that have a value"),
        (grey(TRUTH) * 1j, STROKES, "complex"),
        ("image.tif", STROKES, "must be an array"),
        (grey(TRUTH), None, "no strokes"),
        ([], [], "no image"),
    ],
)
def test_bad_lessons_are_named(images, strokes, cause):
    with pytest.raises(ValueError, match=cause):
        teach(images, strokes)


@pytest.mark.parametrize("shape", [(40, 40), (40, 40, 2), (40, 40, 4), (5, 40, 40)])
def test_other_channels_are_named(model, shape):
    with pytest.raises(ValueError, match=r"taught on 3 channels, but the image has \d+ channel"):
        segment(noise(shape, 1, 0), model=model)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_grey_model_names_channels(count):
    with pytest.raises(ValueError, match=f"taught on 1 channel, but the image has {count} "):
        segment(noise((40, 40, count), 1, 0), model=teach(grey(TRUTH), STROKES))


def test_a_model_is_plain_data(model):
    settings = Settings(model=model)
    again = Settings.model_validate_json(settings.model_dump_json())
    assert (again, hash(again)) == (settings, hash(settings))
    assert len(repr(settings)) < 1000


@pytest.mark.parametrize(
    "change",
    [
        {"weights": "AAAA"}, {"weights": "?"}, {"weights": ""}, {"balance": (1,)}, {"format": 2},
        {"names": "aab"}, {"names": ("a", "a", "b")}, {"classes": (2, 1, 3)}, {"widths": (9,)},
    ],
)  # fmt: skip
def test_a_damaged_model_is_refused_briefly(model, change):
    with pytest.raises(ValueError, match="bad value") as error:
        Model.checked(**{**model, **change})
    assert len(str(error.value)) < 300
