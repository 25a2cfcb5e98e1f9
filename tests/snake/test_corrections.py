"""Further points, with and without the previous mask."""

import numpy as np
import pytest
from skimage import data
from snake.scenes import disc, iou, picture

from napari_ldf import segment_at

LEFT, RIGHT = disc((64, 50)), disc((64, 77))


def test_include_adds_a_touching_or_a_distant_part():
    far = disc((20, 105), 10)
    image = picture(LEFT | RIGHT | far)
    assert iou(segment_at(image, (64, 50), include=[(64, 77)]), LEFT | RIGHT) > 0.98
    result = segment_at(image, (64, 50), include=[(64, 77), (20, 105)])
    assert iou(result, LEFT | RIGHT | far) > 0.98
    assert result.count == 1


@pytest.mark.parametrize("apart", [27, 16])
def test_exclude_splits_a_merged_pair(apart):
    pair = LEFT | disc((64, 50 + apart))
    marks, left = {"exclude": [(64, 50 + apart)]}, pair & (np.arange(128) < 50 + apart / 2)
    results = (segment_at(picture(pair, seed=n), (64, 50), **marks, split=False) for n in range(8))
    assert np.mean([iou(result, left) for result in results]) > 0.93


def test_what_an_excluded_point_cuts_off_goes_too():
    bar = np.zeros((128, 128), bool)
    bar[62:67, 10:120] = True
    labels = segment_at(picture(bar), (64, 20), exclude=[(64, 70)]).labels
    assert labels[62:67, 12:40].all()
    assert not labels[:, 70:].any()


def test_exclude_outside_changes_nothing():
    image = picture(LEFT)
    assert (segment_at(image, (64, 50), exclude=[(64, 70), (5, 5)]).labels == LEFT).all()


def test_point_near_the_outline_moves_it_only_there():
    image = picture(LEFT)
    for marks in {"include": [(64, 67)]}, {"exclude": [(64, 64)]}:
        changed = np.argwhere(segment_at(image, (64, 50), **marks).labels != LEFT)
        assert len(changed) > 8
        assert changed[:, 1].min() > 50


@pytest.mark.parametrize("seed", range(25))
def test_random_marks_are_obeyed(seed):
    rng = np.random.default_rng(seed)
    points = np.transpose(np.divmod(rng.choice(70 * 70, 4, replace=False), 70)) + np.array([19, 65])
    result = segment_at(data.coins(), (54, 100), include=points[:2], exclude=points[2:])
    assert result.labels[*points.T].tolist() == [1, 1, 0, 0]


def test_one_point_restores_a_missing_half():
    whole = disc(radius=30)
    half = whole & (np.arange(128) < 60)
    assert iou(segment_at(picture(whole), None, previous=half, include=[(64, 77)]), whole) > 0.97


def test_one_point_removes_a_leak():
    leaky = LEFT | disc((50, 68), 13)
    assert iou(segment_at(picture(LEFT), None, previous=leaky, exclude=[(46, 72)]), LEFT) > 0.95


def test_a_correction_leaves_other_mistakes_alone():
    whole, columns = disc(radius=40), np.arange(128)
    middle = whole & (columns > 44) & (columns < 84)
    labels = segment_at(picture(whole), None, previous=middle, include=[(64, 94)]).labels
    assert (labels[:, :80] == middle[:, :80]).all()
    assert (labels[:, 84:] != whole[:, 84:]).sum() < 30


def test_previous_that_the_points_agree_with_comes_back_unchanged():
    painted = np.random.default_rng(0).random((128, 128)) < 0.1
    inside, outside = np.argwhere(painted)[7], np.argwhere(~painted)[7]
    result = segment_at(picture(LEFT), inside, previous=painted, exclude=[outside])
    assert (result.labels == painted).all()


def test_excluding_the_middle_of_a_triple_keeps_both_ends():
    left, middle, right = (disc((64, x)) for x in (37, 64, 91))
    triple = left | middle | right
    result = segment_at(picture(triple), None, previous=triple, exclude=[(64, 64)])
    assert iou(result, left | right) > 0.9


def test_points_one_by_one_equal_all_at_once():
    coins, point, more = data.coins(), (54, 100), [(50, 155), (125, 45)]
    result = segment_at(coins, point)
    for count in 1, 2:
        result = segment_at(coins, point, include=more[:count], previous=result)
    assert (result.labels == segment_at(coins, point, include=more).labels).all()


def test_corrections_in_a_volume():
    left, right = (disc((20, 30, x), 11, (40, 60, 70)) for x in (25, 45))
    image, pair = picture(left | right), left | right
    assert iou(segment_at(image, (20, 30, 25), include=[(20, 30, 45)]), pair) > 0.93
    assert iou(segment_at(image, (20, 30, 25), previous=pair, exclude=[(20, 30, 45)]), left) > 0.9


def test_a_second_point_turns_a_speck_into_the_body_that_it_lies_in():
    body, speck = disc((64, 64), 45), disc((64, 50), 4)
    image = picture(body) + 0.4 * speck
    assert iou(segment_at(image, (64, 50)), speck) > 0.9
    for column in 64, 72, 90:
        assert iou(segment_at(image, (64, 50), include=[(64, column)]), body) > 0.97


def test_a_box_on_bare_background_finds_nothing():
    assert segment_at(picture(LEFT), None, box=((90, 85), (115, 120))).count == 0


def test_an_included_point_on_another_object_takes_none_of_it():
    taken = disc((30, 62), 6)
    image = picture(LEFT | RIGHT | taken)
    result = segment_at(image, (64, 50), include=[(30, 62), (64, 77)], taken=taken)
    assert iou(result, LEFT | RIGHT) > 0.98
    assert not result.labels[taken].any()
