import hashlib
import json
from pathlib import Path

import dask.array
import numpy as np
import pytest

from napari_ldf import Frame, Result, Settings, replay, segment, segment_at
from napari_ldf.api import edits, planes
from napari_ldf.api.edits import apply, plan
from napari_ldf.api.merging import merge
from napari_ldf.api.planes import find
from napari_ldf.api.replay import replay_steps, whole_steps
from napari_ldf.api.steps import Click, Delete, Recipe, Run
from napari_ldf.api.work import Work
from napari_ldf.io import load_recipe, save_recipe
from napari_ldf.result import drain

CENTRES = [(30, 30), (30, 95), (95, 30), (95, 95)]
VERSION_1 = Path(__file__).with_name("version-1.json")


def discs(shift=0, seed=0):
    y, x = np.indices((128, 128))
    truth = sum(np.hypot(y - row, x - column - shift) < 15 for row, column in CENTRES)
    return 0.2 + 0.5 * truth + np.random.RandomState(seed).normal(0, 0.03, truth.shape)


def do(labels, step, image):
    return apply(labels, drain(plan(step, image, labels)))


def at_centres(labels):
    return [int(labels[centre]) for centre in CENTRES]


def test_a_click_adds_what_segment_at_finds():
    labels = do(np.zeros((128, 128), np.uint8), Click(point=(30.2, 94.8)), discs())
    assert np.array_equal(labels, segment_at(discs(), (30.2, 94.8)).labels)


def test_kept_objects_stay_and_the_type_widens():
    labels = np.zeros((128, 128), np.uint8)
    labels[:25] = 255
    labels = do(labels, Click(point=(32, 30)), discs())
    assert (labels[:25] == 255).all() and labels[32, 30] == 256


def test_redoing_an_object_frees_its_old_pixels():
    labels = np.zeros((128, 128), np.int32)
    labels[10:120, 10:50] = 4
    labels = do(labels, Click(point=(30, 30), label=4), discs())
    assert at_centres(labels) == [4, 0, 0, 0]


def test_a_local_correction_leaves_the_rest_of_the_object():
    labels = np.zeros((128, 128), np.int32)
    labels[25:35, 25:35] = labels[25:35, 55:65] = 4
    labels[np.hypot(*(np.indices((128, 128)).T - CENTRES[2]).T) < 15] = 4
    click = Click(point=(30, 30), label=4, local=True)
    expected = labels.copy()
    expected[60:] = 0
    assert np.array_equal(do(labels, click.replace(exclude=[CENTRES[2]]), discs()), expected)
    labels = do(labels, click.replace(include=[(20, 30)]), discs())
    assert labels[20, 30] == labels[30, 60] == 4


def test_pieces_that_a_correction_cuts_off_become_objects_and_crumbs_go(monkeypatch):
    labels = np.zeros((20, 100), np.uint8)
    labels[5:15, :90] = labels[5:15, 95:] = 255
    left = (labels > 0).astype(np.uint8)
    left[:, 20:50], left[10, 30] = 0, 1
    result = Result(left.shape, None, True, 1, left, (0, 0))
    monkeypatch.setattr(edits, "frames", lambda *_, **__: [Frame("", 1, result=result)])
    step = Click(point=(10, 5), exclude=[(10, 35)], label=255, local=True)
    assert do(labels, step, labels)[10, [5, 30, 70, 97]].tolist() == [255, 0, 256, 255]


def test_a_box_is_saved_and_replayed(tmp_path):
    save_recipe(tmp_path / "a.json", Recipe(steps=[Click(box=((79, 14), (111, 46)))]))
    assert at_centres(replay(discs(), load_recipe(tmp_path / "a.json"))) == [0, 0, 1, 0]


def test_delete_finds_all_of_a_long_object():
    labels = np.zeros((3, 5000), np.int32)
    labels[0], labels[2] = 1, 2
    assert np.unique(do(labels, Delete(point=(0, 10)), labels)).tolist() == [0, 2]
    assert not drain(plan(Delete(point=(1, 10)), labels, labels))
    with pytest.raises(ValueError, match="outside"):
        do(labels, Delete(point=(-1, 10)), labels)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_click_stays_in_its_plane_unless_it_is_followed(axis):
    movie = np.stack([discs(shift, shift) for shift in range(5)], axis)
    axes = tuple(n for n in range(3) if n != axis)
    click = Click(point=np.insert([30, 32], axis, 2).tolist(), axes=axes)
    empty = np.zeros(movie.shape, np.uint8)
    assert do(empty.copy(), click, movie).max(axes).tolist() == [0, 0, 1, 0, 0]
    areas = do(empty, click.replace(follow=axis), movie).sum(axes)
    assert areas == pytest.approx([np.pi * 15**2] * 5, rel=0.1)


@pytest.mark.parametrize("lazy", [False, True])
def test_planes_get_ids_of_their_own(lazy, monkeypatch):
    monkeypatch.setattr(planes, "_SMALL", 0)
    stack = np.stack([discs(seed=seed) for seed in range(3)], axis=1)
    run = Run(axes=(0, 2), box=((0, 64), (1, 3), (0, 128)))
    found = drain(find(run, dask.array.from_array(stack) if lazy else stack, stack.shape))
    assert found.shape == (64, 2, 128)
    assert np.unique(np.asarray(found[:, 1])).tolist() == [0, 3, 4]


def test_a_second_run_keeps_the_users_work():
    steps = [Run(), Delete(point=CENTRES[0]), Delete(point=CENTRES[1])]
    steps += [Click(point=CENTRES[1], label=9)]
    before = replay(discs(), Recipe(steps=steps))
    after = replay(discs(), Recipe(steps=[*steps, Run(settings=Settings(sensitivity=0.6))]))
    assert np.array_equal(after == 9, before == 9)
    assert at_centres(after) == [0, 9, 10, 11]


def test_merging_forgets_the_run_before():
    random = np.random.default_rng(0)
    labels, first, second = (random.integers(0, 30, (9, 9)) for _ in range(3))
    kept, run = random.random((9, 9)) < 0.1, Run(box=((2, 9), (0, 9)))
    between = apply(labels.copy(), [merge(labels, run, first[2:], kept)])
    direct, indirect = (merge(each, run, second[2:], kept).values for each in (labels, between))
    assert np.array_equal(direct, indirect)
    assert np.array_equal(direct[kept[2:]], labels[2:][kept[2:]])


def test_steps_are_replayed_on_their_own_image_only():
    recipe = Recipe(steps=[Click(point=CENTRES[2])]).made_on(discs())
    assert at_centres(replay(discs(), recipe)) == [0, 0, 1, 0]
    with pytest.raises(ValueError, match="another image"):
        replay(discs(seed=1), recipe)
    assert at_centres(replay(discs(seed=1), recipe.replace(image=None))) == [0, 0, 1, 0]
    assert np.array_equal(replay(discs(), recipe.replace(steps=[])), segment(discs()).labels)


def test_a_saved_file_replays_to_identical_labels(tmp_path):
    start = [(15, 80), (15, 110), (45, 110), (45, 80)]
    steps = [Run(settings=Settings(min_size=3)), Delete(point=CENTRES[1])]
    steps += [Click(point=(30.123456789, 95), start=start, exclude=[(30, 107)], choice=1)]
    recipe = Recipe(channel="[é]\n", steps=steps).made_on(discs(), (0.1, 0.3))
    save_recipe(tmp_path / "a.json", recipe)
    assert load_recipe(tmp_path / "a.json") == recipe
    assert np.array_equal(
        replay(discs(), load_recipe(tmp_path / "a.json")), replay(discs(), recipe)
    )
    with pytest.raises(FileExistsError):
        save_recipe(tmp_path / "a.json", recipe)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_still_loads(tmp_path, encoding):
    (tmp_path / "a.json").write_text(VERSION_1.read_text(), encoding, newline="\r\n")
    recipe = load_recipe(tmp_path / "a.json")
    assert (recipe.settings.polarity, recipe.settings.min_size) == ("bright", 20)
    with pytest.warns(UserWarning, match="computed anew"):
        assert at_centres(replay(discs(), recipe)) == [0, 7, 3, 4]
    assert recipe.belongs_to(discs()) and recipe.is_distinct(discs())
    assert recipe.image.spacing == (0.5, 0.5)


def test_old_steps_find_their_objects_under_other_ids():
    """Object 1 was then the last disc, and 2 was a new one."""
    steps = [Run(), Delete(point=CENTRES[2]), Click(point=CENTRES[3], label=1, local=True)]
    steps += [Click(point=CENTRES[2], label=2), Click(point=CENTRES[2], label=2)]
    with pytest.warns(UserWarning, match="computed anew"):
        assert at_centres(replay(discs(), Recipe(model="0.1", steps=steps))) == [1, 2, 5, 4]


def test_every_pixel_counts_in_the_fingerprint_and_storage_does_not():
    random = np.random.default_rng(0)
    image = random.integers(0, 200, (2, 1100, 1030), np.uint8)
    recipe = Recipe().made_on(image, (1, 2, 2))
    for same in (np.asfortranarray(image), image.astype(">f4"), dask.array.from_array(image, 500)):
        assert recipe.belongs_to(same) and recipe.is_distinct(same)
    for pixel in [(0, 0, 0), (1, 1099, 1029), *random.integers(image.shape, size=(3, 3))]:
        other = image.copy()
        other[tuple(pixel)] += 1
        assert not recipe.belongs_to(other)


def test_a_blank_version_1_window_tells_no_images_apart():
    image = np.zeros((200, 200))
    window = hashlib.sha256(bytes(64 * 64 * 8)).hexdigest()[:16]
    recipe = Recipe(image={"shape": image.shape, "spacing": (5, 5), "fingerprint": window})
    assert recipe.belongs_to(image)
    assert not recipe.is_distinct(image)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4", "u8"])
def test_work_comes_back_from_a_file_bit_for_bit(tmp_path, dtype):
    random, shape = np.random.default_rng(0), (2, 3, 1030)
    labels, written = (random.integers(0, 3, shape).astype(dtype) for _ in range(2))
    labels[0], labels[1, 0, 0] = 0, np.iinfo(dtype).max
    clicked = random.random(shape) < 0.5
    recipe = Recipe().made_on(labels).with_work(Work.of(labels, written, clicked, written))
    save_recipe(tmp_path / "a.json", recipe.replace(others=[recipe]))
    loaded = load_recipe(tmp_path / "a.json")
    assert loaded.others == (recipe,)
    assert np.array_equal(loaded.work.unpack(shape), [labels, written, clicked])
    assert np.array_equal(loaded.work.mask.unpack(shape), written)


def with_labels(image, steps, labels, painted=0):
    work = Work.of(labels, np.where(labels == painted, 0, labels), labels < 0, None)
    return Recipe(steps=steps).made_on(image).with_work(work)


def test_saved_labels_stand_until_the_recipe_is_changed():
    labels = 3 * segment(discs()).labels
    labels[60:65, 60:65] = 50
    recipe = with_labels(discs(), [Run()], labels, painted=50)
    assert np.array_equal(replay(discs(), recipe), labels)
    assert np.array_equal(drain(whole_steps(discs(), recipe, Run())), labels)
    assert at_centres(replay(discs(), recipe.replace(steps=[]))) == [1, 2, 3, 4]
    more = recipe.replace(steps=[*recipe.steps, Delete(point=CENTRES[0])])
    assert at_centres(replay(discs(), more)) == [0, 6, 9, 12]
    strict = recipe.replace(settings=Settings(min_size=5000))
    assert np.array_equal(replay(discs(), strict), np.where(labels == 50, 50, 0))


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("part", ["frame", "click"])
def test_a_batch_does_the_whole_image_around_the_saved_part(part, labelled):
    movie = np.stack([discs(seed=seed) for seed in range(3)])
    steps = [Click(point=(1, *CENTRES[3]), axes=(1, 2), label=4)]
    if part == "frame":
        steps = [Run(axes=(1, 2), box=((1, 2), (0, 128), (0, 128)))]
        steps += [Delete(point=(1, *CENTRES[0]), axes=(1, 2))]
    recipe = Recipe(steps=steps).made_on(movie)
    state = drain(replay_steps(movie, recipe))
    if labelled:
        recipe = recipe.with_work(Work.of(state.labels, state.labels, state.clicked, None))
    whole = drain(whole_steps(movie, recipe, Run(axes=(1, 2))))
    assert len(np.unique(whole)) - 1 == (11 if part == "frame" else 12)
    assert np.array_equal(whole[state.labels > 0], state.labels[state.labels > 0])


@pytest.mark.parametrize("seed", range(5))
def test_merging_gives_each_object_its_former_id_and_no_id_twice(seed):
    random = np.random.default_rng(seed)
    squares = np.arange(1, 37).reshape(6, 6).repeat(4, 0).repeat(4, 1)
    ids = np.append(0, random.permutation(100)[:36] + 1) * (random.random(37) < 0.7)
    former, wanted = ids[squares], random.random(37) < 0.7
    found = np.roll(np.where(wanted[squares], squares, 0), 1, axis=1)
    merged = merge(former, Run(), found, None, former).values
    pairs = np.unique(np.stack([found.ravel(), merged.ravel()]), axis=1)
    assert len(set(pairs[0])) == len(set(pairs[1])) == pairs.shape[1]
    for new, given in pairs.T[1:]:
        assert given == ids[new] if ids[new] else given > former.max()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"colour": 1}, "unknown key 'colour'"),
        ({"settings": {"smoothnes": 1}}, "unknown key 'settings.smoothnes'"),
        ({"settings": {"window": 1}}, "bad value 1 for settings.window"),
        ({"settings": {"sigma": float("nan")}}, "bad value nan for settings.sigma"),
        ({"steps": [{"action": "click"}]}, "steps.0.click: .*a click needs a point or a box"),
        ({"steps": [{"action": "paint"}]}, "'paint'"),
        ({"version": 3}, "its version is 3"),
        ('{"version": 1,\n"slices": true, "slices": false}', "'slices' is given twice"),
        ('{"version": 1\n"slices": true}', "line 2"),
        ("[]", "not a settings file"),
        ("[" * 100_000, "not JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_in_a_file_are_named(tmp_path, values, cause):
    text = values if isinstance(values, str) else json.dumps({"version": 1} | values)
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValueError, match=f"cannot load a.json: .*{cause}"):
        load_recipe(tmp_path / "a.json")
