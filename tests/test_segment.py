"""The one-button engine through the public interface, on scenes whose truth is known."""

import subprocess
import sys

import numpy as np
import pytest
from discs import FIVE, SCENE, SIXTEEN, assert_finds, discs, noisy
from scipy import ndimage
from skimage import data
from skimage.filters import threshold_sauvola

from benchmarks.measures import dice
from napari_ldf import Settings, samples, segment, segment_steps
from napari_ldf.levelset import energy
from napari_ldf.settings import from_version_1

Y, X = np.indices((256, 256))


@pytest.mark.parametrize("operator", ["hueckel", "gmm"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", ["star", "hand", "spiral", "flower", "disc"])
def test_wide_silhouette_on_a_steep_ramp(kind, sign, operator):
    shape = discs((300, 300), (150, 150, 149)) if kind == "disc" else samples.silhouette(kind, 300)
    truth = np.pad(shape > 0, 25)
    image = noisy(sign * 40 * truth + np.linspace(0, 120, truth.shape[1]), 6)
    result = segment(image, operator=operator)
    assert result.converged and dice(result.labels, truth) >= 0.98


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("crop", [0, 3, 14])
def test_object_and_background_never_swap(sign, crop):
    assert_finds(segment(sign * SCENE[:, crop:]), FIVE[:, crop:], 0.97)


@pytest.mark.parametrize("levels", [(0.2, 0.7), (0.7, 0.2)])
def test_dim_side(levels):
    image = np.where(SIXTEEN, levels[1], levels[0]) * (0.2 + 0.8 * X / 255)
    assert_finds(segment(noisy(image, 0.01)), SIXTEEN)


@pytest.mark.parametrize("polarity", ["auto", "bright", "dark"])
@pytest.mark.parametrize(
    "image",
    [
        np.full((128, 128), 0.2),
        np.full((64, 64), np.nan),
        noisy(np.zeros((256, 256))),
        noisy(np.zeros((20, 60, 60))),
        ndimage.gaussian_filter(noisy(np.zeros((256, 256))), 1),
        X / 255,
        1 - ((X - 128) ** 2 + (Y - 128) ** 2) / 40_000,
        noisy(X / 20, 0.3).round(),
        noisy(X * 120 / 255, 6),
        noisy((X + Y) / 2, 0.7).round(),
        noisy(1 - ((X - 128) ** 2 + (Y - 128) ** 2) / 40_000, 0.01),
        noisy(np.exp(-((X - 100) ** 2 + (Y - 128) ** 2) / 16_000), 0.02),
        np.pad(noisy(np.full((100, 100), 0.5)), 30),
    ],
    ids=[
        "constant", "nan", "noise", "noise 3D", "smooth noise", "ramp", "clean vignette",
        "few grey values", "noisy ramp",
        "rounded ramp", "vignette", "glow", "padded noise",
    ],
)  # fmt: skip
def test_nothing_from_nothing(image, polarity):
    result = segment(image, polarity)
    assert result.count == 0 and not result.labels.any() and result.outlines == []
    assert result.message.startswith("No objects")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_storage_does_not_matter(preset):
    base = (SCENE * 255).clip(0, 255).astype(np.uint8)
    wide = base.astype(np.int64)
    locked = base.copy()
    locked.flags.writeable = False
    stored = [
        base.astype(np.uint16) * 16, (wide - 200).astype(np.int16), wide + 10**12,
        base.astype(np.float16), base / 255, base.astype(">u2"), np.asfortranarray(base),
        np.repeat(base, 2, axis=1)[:, ::2], locked, base * 1e-30, base * 1e30 - 7e31,
        base.tolist(),
    ]  # fmt: skip
    expected = segment(base, preset=preset).labels
    for image in stored:
        before = np.array(image)
        np.testing.assert_array_equal(segment(image, preset=preset).labels, expected)
        np.testing.assert_array_equal(image, before)


@pytest.mark.parametrize(
    "image", [FIVE > 0, np.stack([SCENE] * 3, -1), SCENE[None], SCENE[:, None]]
)
def test_booleans_colour_and_axes_of_length_one(image):
    assert dice(segment(image).labels.squeeze(), FIVE) > 0.99


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e9, -1e9])
def test_bad_pixels_are_ignored(value, preset):
    image = SCENE.copy()
    image[[0, 25, 64, 50], [0, 25, 5, 100]] = value
    result, clean = segment(image, preset=preset), segment(SCENE, preset=preset)
    assert result.count == clean.count and dice(result.labels, clean.labels) > 0.99


def test_a_saturated_patch_leaves_the_rest_alone():
    image = SCENE.copy()
    image[58:70, 10:22] = 20
    labels = segment(image).labels
    labels[54:74, 6:26] = 0
    assert dice(labels, FIVE) > 0.98


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("margins", [((50, 50), (50, 50)), ((0, 9), (0, 70)), ((0, 0), (5, 0))])
def test_zero_padding(sign, margins):
    image = SCENE if sign > 0 else 1 - SCENE
    assert_finds(segment(np.pad(image, margins)), np.pad(FIVE, margins), 0.97)


def test_padding_bears_on_neither_the_grey_range_nor_the_colour():
    image = 5 + SCENE[:40, :40, None] * (1, 0.5, -0.3)
    plain, padded = (
        segment(each).settings for each in (image, np.pad(image, [(9, 9)] * 2 + [(0, 0)]))
    )
    assert padded.colour_weights == plain.colour_weights
    assert padded.intensity_range == plain.intensity_range


@pytest.mark.parametrize("levels", [(0.3, 0.7), (0.7, 0.3)])
def test_black_frame(levels):
    image = noisy(np.pad(np.where(FIVE, levels[1], levels[0]), 12), 0.02)
    assert_finds(segment(image), np.pad(FIVE, 12))


@pytest.mark.parametrize("levels", [(0.4, 0.7), (0.8, 0.4)])
def test_a_shadow_edge_is_no_object(levels):
    image = np.where(SIXTEEN, levels[1], levels[0]) * np.where(X + 0.08 * Y > 138, 1, 0.5)
    assert_finds(segment(noisy(image, 0.015)), SIXTEEN)


def test_dim_objects_among_bright_ones():
    image = 0.1 + np.where(SIXTEEN % 3, 0.8, 0.08) * (SIXTEEN > 0)
    assert_finds(segment(noisy(image, 0.01)), SIXTEEN)


@pytest.mark.parametrize("radius", [3, 6])
def test_small_objects_beside_a_wide_one(radius):
    truth = discs((400, 400), (150, 150, 110), *[(350, x, radius) for x in range(30, 400, 42)])
    assert_finds(segment(noisy(0.2 + 0.5 * (truth > 0))), truth)


@pytest.mark.parametrize("radius", [2, 3, 5])
def test_one_small_object_in_a_large_image(radius):
    truth = discs((600, 600), (200, 333, radius))
    assert_finds(segment(noisy(0.5 * truth)), truth)


@pytest.mark.parametrize("noise", [0, 2])
@pytest.mark.parametrize("ramp", [0, 100])
@pytest.mark.parametrize(
    ("size", "box"),
    [(16, np.s_[5:11, 5:11]), (67, np.s_[10:25, 10:25]), (100, np.s_[10:90, 10:90]),
     (100, np.s_[20:80, 50]), (100, np.s_[:, 40:60])],
)  # fmt: skip
def test_boxes_on_small_steep_images(size, box, ramp, noise, request):
    if size == 16 and ramp:
        reason = "the ramp's bright end joins the box, as docs/method-level-set.md lists"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    truth = np.zeros((size, size), int)
    truth[box] = 1
    assert_finds(segment(noisy(np.linspace(0, ramp, size) + 40 * truth, noise)), truth)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_seventy_thousand_packed_objects(noise):
    inside = np.arange(265 * 6) % 6 % 5 % 4 > 0
    assert segment(noisy(np.outer(inside, inside), noise)).count == 265**2


def test_noise_clipped_at_zero():
    assert_finds(segment(noisy((FIVE > 0) - 0.1, 0.1).clip(0)), FIVE)


@pytest.mark.parametrize("sign", [1, -1])
def test_spots_of_the_other_polarity_are_left_out(sign):
    others = np.roll(SIXTEEN, (26, 26), (0, 1)) > 0
    others = ndimage.binary_erosion(others, iterations=5)
    image = noisy(sign * (0.5 * (SIXTEEN > 0) - 0.5 * others))
    assert_finds(segment(image, "bright" if sign > 0 else "dark"), SIXTEEN)


def test_textured_objects_are_solid():
    texture = 0.55 * ndimage.gaussian_filter(noisy(np.zeros(X.shape), 1), 1.5)
    assert_finds(segment(noisy(0.2 + (SIXTEEN > 0) * (0.4 + texture), 0.02)), SIXTEEN, 0.95)


def test_objects_barely_above_the_noise():
    assert_finds(segment(noisy(0.1 * (FIVE > 0), 0.08)), FIVE, 0.85)


def test_holes_and_thin_strokes_stay():
    y, x = np.indices((128, 128))
    truth = (np.abs(np.hypot(y - 90, x - 40) - 20) < 6) * 1
    truth[(np.abs(y - 0.6 * x - 5) < 1.17) & (x > 10) & (x < 118)] = 2
    assert_finds(segment(noisy(0.2 + 0.5 * (truth > 0))), truth)


def test_a_small_clean_hole_in_a_round_object_stays():
    truth = discs((128, 128), (64, 64, 40)) - discs((128, 128), (60, 70, 5))
    assert len(segment(noisy(0.2 + 0.5 * truth)).outlines[0].rings) == 2


def test_objects_cut_by_the_border_get_closed_outlines():
    truth = discs((128, 128), (0, 0, 22), (64, 0, 15), (64, 64, 15), (127, 90, 15))
    result = segment(noisy(0.2 + 0.5 * (truth > 0)))
    assert_finds(result, truth)
    assert all((ring[0] == ring[-1]).all() for outline in result.outlines for ring in outline.rings)


@pytest.mark.parametrize(("noise", "spread"), [(0.02, 0.1), (0, 0.135)])
def test_outlines_are_subpixel(noise, spread):
    fine = np.hypot(*(np.indices((512, 512)) - 255.5)) < 8 * 14.3
    (outline,) = segment(noisy(fine.reshape(64, 8, 64, 8).mean(axis=(1, 3)), noise)).outlines
    radii = np.hypot(*(outline.rings[0] - 31.5).T)
    assert radii.std() < spread and radii.mean() == pytest.approx(14.3, abs=0.3)


@pytest.mark.parametrize("operator", ["hueckel", "gmm"])
@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 0.5, 0.5), (0.5, 0.5, 3)])
def test_a_sphere_has_its_volume(spacing, operator):
    axes = np.ix_(*[np.arange(-20, 20, step) + 0.2 for step in spacing])
    sphere = sum(axis**2 for axis in axes) <= 12**2
    result = segment(noisy(0.2 + 0.5 * sphere), operator=operator, spacing=spacing)
    volume = np.count_nonzero(result.labels) * np.prod(spacing)
    assert result.count == 1 and volume == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.05)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("outside", [0.0, 5.0, np.nan])
def test_the_rim_of_a_mask_is_no_edge(outside, preset):
    mask = np.hypot(Y - 128, X - 128) < 85
    truth = (SIXTEEN > 0) & mask
    image = np.where(mask, noisy(0.3 + 0.4 * (SIXTEEN > 0)), outside)
    labels = segment(image, mask=mask, preset=preset).labels
    assert not labels[~mask].any() and dice(labels, truth) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_flips_and_transposes(seed):
    image = noisy(samples.grains().image[seed * 30 :][:251, :222].astype(float), 2, seed)
    result = segment(image)
    for turn in np.flipud, np.fliplr, np.transpose:
        turned = segment(turn(image))
        assert dice(turn(turned.labels), result.labels) > 0.985
        assert turned.settings.polarity == result.settings.polarity


@pytest.mark.parametrize("options", [{}, {"preset": "paper"}, {"operator": "gmm", "split": True}])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 40), (40, 1), (2, 3), (7, 5), (1, 1, 1), (2, 2, 2), (9, 1, 1), (3, 33, 2)]
)
def test_tiny_images(shape, options):
    result = segment(noisy(np.zeros(shape)), **options)
    assert result.labels.shape == shape and result.labels.max() == result.count


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(60))
def test_any_array_and_settings_give_sound_labels(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 90, 2) if seed % 3 else rng.integers(1, 30, 3))
    image = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0, 4))
    image = [image, image > 0, (image / (image.std() or 1)).round(), np.exp(40 * image)][seed % 4]
    image = np.where(rng.random(shape) < rng.choice([0, 0, 0.3]), np.nan, image)
    mask = rng.random(shape) < 0.8 if seed % 5 == 0 else None
    choices = {
        "object_width": [1, 7, 4096], "smoothness": [0, 10], "sensitivity": [0, 1],
        "window": [3, 51], "sigma": [0.1, 100], "downsampling": [1, 3, 64],
        "operator": ["gmm"], "solver": ["flow"], "split": [True], "fill_holes": [True],
    }  # fmt: skip
    options = {name: v[rng.integers(len(v))] for name, v in choices.items() if rng.random() < 0.25}
    spacing = rng.choice([0.2, 1, 3], len(shape))
    result = segment(image, spacing=spacing, mask=mask, max_steps=100, **options)
    assert set(np.unique(result.labels)) - {0} == set(range(1, result.count + 1))
    assert mask is None or options.get("fill_holes") or not result.labels[~mask].any()


def test_rounding_to_float32_leaves_the_estimates_alone():
    image = data.retina()[..., 1]
    first, second = segment(image), segment(image * np.float32(0.37) + np.float32(11))
    assert first.settings.downsampling == second.settings.downsampling
    assert dice(first.labels, second.labels) > 0.999


def test_reruns_are_identical(monkeypatch):
    image = np.tile(samples.vessels().image, (2, 2))
    first = segment(image)
    unset = {name for name, value in first.settings if value is None}
    assert unset == {"spacing", "object_width", "colour_weights", "model"}
    np.testing.assert_array_equal(segment(image, **first.settings).labels, first.labels)
    for threads in "13":
        monkeypatch.setenv("NAPARI_LDF_THREADS", threads)
        np.testing.assert_array_equal(list(segment_steps(image))[-1].result.labels, first.labels)


def test_frames_start_from_nothing_and_progress():
    frames = list(segment_steps(SCENE))
    areas = [np.count_nonzero(frame.level > 0) for frame in frames if frame.level is not None]
    assert areas[0] == 0 < areas[-1]
    assert [frame.progress for frame in frames] == sorted(frame.progress for frame in frames)
    assert [frame.result is None for frame in frames] == [True] * (len(frames) - 1) + [False]


def test_a_cache_reuses_stages_and_changes_nothing(monkeypatch):
    changes = [
        {}, {"sensitivity": 0.9}, {"split": True}, {"operator": "gmm"}, {"object_width": 9},
        {"polarity": "dark"}, {"preset": "paper"}, {"smoothness": 3},
    ]  # fmt: skip
    expected = [segment(SCENE, **change).labels for change in changes]
    calls, predict, cache = [], energy.predict, {}
    monkeypatch.setattr(energy, "predict", lambda *given: calls.append(1) or predict(*given))
    for done, (change, labels) in enumerate(zip(changes, expected, strict=True)):
        *_, last = segment_steps(SCENE, cache=cache, **change)
        np.testing.assert_array_equal(last.result.labels, labels)
        assert done > 2 or len(calls) == 1


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_step_limit_is_reported(preset):
    result = segment(SCENE, max_steps=3, preset=preset)
    assert not result.converged and "did not converge" in result.message


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_fields_are_in_the_images_grey_values(preset):
    fields = segment(1 - SCENE, preset=preset).fields()
    assert 0.85 > fields["h1"][64, 49] > 0.65 and 0.45 > fields["h2"][64, 49] > 0.25
    assert fields["force"][64, 52] > 0 > fields["force"][64, 46]


def test_sensitivity_and_weights_move_the_right_way():
    image = noisy(ndimage.gaussian_filter(SIXTEEN**2 / 256, 2), 0.02)
    counts = [segment(image, sensitivity=value).count for value in (0, 0.5, 1)]
    assert counts[0] < counts[1] < counts[2]
    areas = [np.count_nonzero(segment(image, lambda2=value).labels) for value in (0.3, 1, 3)]
    assert areas[0] > areas[1] > areas[2]


def test_coins_are_24_and_solid():
    result = segment(data.coins())
    assert result.count == 24
    assert all(len(outline.rings) == 1 for outline in result.outlines)


@pytest.mark.parametrize("image", [data.page(), data.text()], ids=["page", "text"])
def test_letters_agree_with_a_document_threshold(image):
    ink = image < threshold_sauvola(image, 25)
    found = segment(image).labels > 0
    assert found[ink].mean() > 0.85 and dice(found, ink) > 0.75


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((0, 5)), {}, "empty"),
        (SCENE + 0j, {}, "complex"),
        (np.array([["a", "b"]]), {}, "not numeric"),
        (None, {}, "not numeric"),
        (np.zeros(9), {}, "2D or 3D"),
        (np.zeros((5, 5, 5, 5)), {}, "2D or 3D"),
        (SCENE, {"mask": np.ones((3, 3))}, "mask has shape"),
        (SCENE, {"spacing": (1, 1, 1)}, "spacing has 3"),
        (SCENE, {"spacing": (0, 1)}, "spacing"),
        (SCENE, {"polarity": "light"}, "polarity"),
        (SCENE, {"sigma": float("nan")}, "sigma"),
        (SCENE, {"sensitivity": 2}, "sensitivity"),
        (SCENE, {"intensity_range": (1, 0)}, "intensity_range"),
        (SCENE, {"smothness": 1}, "unknown setting 'smothness'"),
    ],
)
def test_bad_input_names_its_cause(image, options, cause):
    with pytest.raises(ValueError, match=cause):
        segment(image, **options)


def test_import_needs_no_viewer():
    code = "import sys, napari_ldf; sys.exit(bool({'napari', 'qtpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_settings_of_version_1_keep_what_still_has_a_meaning():
    kept = {"polarity": "dark", "object_width": 31.5, "sensitivity": 0.7, "min_size": 9}
    gone = {"noise": 2, "contrast": None, "widest_part": 2.7, "edge_width": 3, "roundness": 1}
    assert Settings(**from_version_1(kept | gone | {"smoothness": None})) == Settings(**kept)
    assert from_version_1({"smoothness": 0, "typo": 1}) == {"smoothness": 0, "typo": 1}


def test_auto_stands_for_none():
    assert Settings(downsampling="auto", intensity_range="auto") == Settings()


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("NAPARI_LDF_THREADS", "two")
    with pytest.raises(ValueError, match="NAPARI_LDF_THREADS must be a whole number, not 'two'"):
        segment(SCENE)
