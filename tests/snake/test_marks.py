"""Further points, kept objects, drawn starts, runners-up and following."""

import numpy as np
import pytest
from shapely import Polygon
from skimage import data
from snake.scenes import disc, iou, picture

from napari_ldf import follow, segment_at, segment_at_steps

LEFT, RIGHT = disc((64, 50)), disc((64, 77))


def square(centre, half):
    return np.add(centre, [(-half, -half), (-half, half), (half, half), (half, -half)])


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
    result = segment_at(picture(pair), (64, 50), exclude=[(64, 50 + apart)], split=False)
    assert iou(result, pair & (np.arange(128) < 50 + apart / 2)) > 0.93


def test_exclude_is_a_barrier():
    bar = np.zeros((128, 128), bool)
    bar[60:69, 10:120] = True
    labels = segment_at(picture(bar), (64, 20), exclude=[(64, 70)]).labels
    assert labels[60:69, 10:40].all()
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


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_kept_objects_are_barriers(preset):
    image, taken = picture(disc(radius=25)), np.zeros((128, 128), np.uint16)
    taken[:, 70:] = taken[60:63, 50:53] = 7
    result = segment_at(image, (70, 55), taken=taken, preset=preset, fill_holes=True)
    assert (result.labels == disc(radius=25) & (taken == 0)).all()
    assert segment_at(image, (64, 80), taken=taken, preset=preset).count == 0


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(("half", "turn"), [(6, 1), (6, -1), (24, 1), (24, -1)])
def test_drawn_start_grows_or_shrinks(half, turn, preset):
    image, start = picture(LEFT), square((65, 52), half)[::turn]
    settings = {"preset": preset, "polarity": "bright" if preset == "paper" else "auto"}
    *frames, last = segment_at_steps(image, None, start=start, **settings)
    assert (last.result.labels == LEFT).all()
    areas = [Polygon(frame.contour).area for frame in frames if frame.contour is not None]
    assert areas[0] == pytest.approx(4 * half**2, rel=0.2)
    assert areas[-1] == pytest.approx(LEFT.sum(), rel=0.1)


def test_drawn_start_says_which_object_is_meant():
    image = picture(disc(radius=12) * 0.6 + disc(radius=35) * 0.6)
    assert iou(segment_at(image, None, start=square((64, 64), 10)), disc(radius=12)) > 0.97
    assert iou(segment_at(image, None, start=square((64, 64), 33)), disc(radius=35)) > 0.97
    pair = picture(LEFT | RIGHT)
    around = [(45, 30), (45, 97), (83, 97), (83, 30)]
    assert iou(segment_at(pair, None, start=around), LEFT | RIGHT) > 0.97


def test_drawn_start_around_a_ring():
    ring = disc(radius=30) & ~disc(radius=22)
    assert iou(segment_at(picture(ring), None, start=square((64, 64), 32)), ring) > 0.97


def test_runners_up_differ_and_repeat():
    image = picture(disc(radius=12) * 0.6 + disc(radius=35) * 0.6)
    first = segment_at(image, (64, 64))
    results = [first, *first.alternatives()]
    for truth in disc(radius=12), disc(radius=35):
        assert max(iou(result, truth) for result in results[:2]) > 0.97
    for rank, result in enumerate(results):
        assert (segment_at(image, (64, 64), **result.settings).labels == result.labels).all()
        assert (segment_at(image, (64, 64), choice=rank).labels == result.labels).all()
    assert (segment_at(image, (64, 64), choice=len(results)).labels == first.labels).all()


def test_a_split_pair_has_the_whole_as_runner_up():
    runners_up = segment_at(picture(LEFT | RIGHT), (64, 50)).alternatives()
    assert iou(next(runners_up), LEFT | RIGHT) > 0.97


def test_follow_keeps_to_its_object_until_it_is_gone():
    path = [disc((40 + 3 * t, 25 + 9 * t), 12 + t / 2) for t in range(7)]
    bystander = disc((78, 55), 12)
    frames = [picture(d | bystander, seed=t) for t, d in enumerate([*path, False, path[-1]])]
    results = list(follow(iter(frames[1:]), segment_at(frames[0], (40, 25))))
    assert len(results) == 6
    assert min(iou(result, truth) for result, truth in zip(results, path[1:], strict=True)) > 0.95


def test_follow_through_volumes():
    path = [disc((15, 20, 15 + 4 * t), 8, (30, 40, 50)) for t in range(3)]
    first = segment_at(picture(path[0]), (15, 20, 15))
    *_, last = follow(map(picture, path[1:]), first)
    assert iou(last, path[2]) > 0.95
