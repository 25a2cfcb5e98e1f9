"""The lessons on which the click network is fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from napari_ldf.prior.click_inputs import CHANNELS, SIZE
from training import click_prompts as prompts
from training.click_choice import fit_choice
from training.click_network import ClickNetwork
from training.click_prompts import Batch, Example
from training.click_scenes import Pool
from training.layers import export
from training.loop import CHECKPOINT_STEPS, Stage, train
from training.real import load_fit_sets
from training.scenes import frames, nuclei, organs, sections, specimens, surfaces
from training.scenes.fields import Rng, pick

_BATCH = 32
_REAL_SHARE = 0.35


@dataclass(frozen=True)
class Users:
    """How the simulated users prompt, and what the network is shown of it."""

    first: dict[Any, float]
    """How often each kind of first prompt comes. None is a `miss`, on bare background."""
    miss: Callable[..., Example] = prompts.miss
    plain: bool = False
    """Leaves out the examples' weights, and the map of what is connected to the click."""
    wide: bool = False
    """Also goes on from very poor masks, and corrects them in windows of many sizes."""


_OPENING_USERS = Users(
    {prompts.click: 13, prompts.box: 5, prompts.rough: 2.5, None: 3.5}, plain=True
)
_USERS = Users(
    {prompts.any_click: 12, prompts.flooded: 3, prompts.box: 5, prompts.rough: 2, None: 4.5}
)
_LATE_USERS = Users(_USERS.first | {prompts.overruled: 1.3})
_GROWN_USERS = Users(
    {
        prompts.any_click: 9,
        prompts.careless_click: 3.5,
        prompts.flooded: 2.5,
        prompts.box: 6,
        prompts.rough: 2.5,
        prompts.overruled: 1,
        None: 5,
    },
    prompts.any_miss,
)
_LAST_USERS = replace(_GROWN_USERS, wide=True)

_OPENING_KINDS = {
    specimens.scattered: 6,
    specimens.anatomy: 4,
    specimens.lesion: 3.5,
    specimens.tiling: 2.5,
    specimens.tissue: 2,
    specimens.cells: 1.5,
    specimens.flat: 1,
}
_KINDS = _OPENING_KINDS | {
    specimens.anatomy: 3,
    specimens.tissue: 1.5,
    organs.cavities: 1.5,
    organs.winding: 1.3,
    organs.slits: 1,
    organs.crypts: 0.9,
    organs.chambers: 0.8,
}
_LATE_KINDS = _KINDS | {nuclei.clumps: 2, nuclei.smear: 1.2}
_FRAMED_KINDS = _LATE_KINDS | {frames.close_up: 5, frames.blank: 2.5, frames.glare: 2}
_GROWN_KINDS = _FRAMED_KINDS | {
    organs.chambers: 1.6,
    frames.close_up: 3.5,
    frames.blank: 2,
    frames.glare: 1.3,
    sections.stroma: 2.2,
    sections.glands: 1.8,
    surfaces.collage: 3,
    surfaces.sore: 1.8,
    surfaces.projection: 1,
    surfaces.folds: 1.2,
}
_LAST_KINDS = _GROWN_KINDS | {frames.hoops: 2.5, frames.grain: 3}
# The real sets whose own images the network gets most wrong.
_HARD_SETS = (
    "brain-tumour-t1",
    "brightfield-live-neurons",
    "brightfield-worms",
    "lumbar-spine-mr",
    "phase-cells-with-halos",
    "sem-axons",
)


class Lesson:
    """Batches that mix new prompts with second looks at the masks of the step before."""

    def __init__(self, network: ClickNetwork, pool: Pool, users: Users) -> None:
        self._network, self._pool, self._users = network, pool, users
        self._found: list[tuple[Example, np.ndarray, float]] = []

    def __call__(self, rng: Rng, step: int) -> dict[str, Tensor]:
        examples = self._follow_ups(rng) if step % CHECKPOINT_STEPS else []
        while len(examples) < _BATCH:
            examples += self._new(rng, step)
        batch = Batch(examples, rng, self._users.plain)
        truth, area, seen, within = batch.truth, batch.area, batch.seen, batch.truth.sum((1, 2))
        clump = torch.maximum(truth, torch.tensor(np.stack([each.clump() for each in examples])))
        rarity = None if self._users.plain else torch.tensor([each.rarity for each in examples])
        masks, scores, _ = self._network(batch.windows)
        found, iou = batch.judge(masks)
        self._found = list(zip(examples, found.numpy() > 0, iou.tolist(), strict=True))
        # A mask matters less in a window that would not be chosen.
        weight = torch.where((within > 0.5 * area) & (within > 25), 1.0, 0.3)
        return {
            "mask": (weight * _mask_loss(masks[:, 0], truth, seen)).mean(),
            "clump": 0.12 * (weight * _mask_loss(masks[:, 1], clump, seen)).mean(),
            "quality": 0.6 * cross_entropy(scores[:, 0], iou, rarity),
            "presence": 0.3 * cross_entropy(scores[:, 1], (area > 0).float()),
        }

    def _new(self, rng: Rng, step: int) -> list[Example]:
        kind = pick(rng, self._users.first)
        scene = self._pool.draw(rng, step, rng.random() < _REAL_SHARE)
        if kind is None:
            return [self._users.miss(rng, scene)] if len(scene.bare) else []
        target = scene.target(rng)
        return [kind(rng, scene, target)] if target else []

    def _follow_ups(self, rng: Rng) -> list[Example]:
        looks, corrections = [], []
        most, least, likely = (7, 0.002, 0.1) if self._users.wide else (6, 0.05, 0.3)
        for index in rng.permutation(len(self._found)):
            example, found, iou = self._found[index]
            if example.target is None or not found.any():
                continue
            first = example.box is None and not (example.guide or example.previous)
            points = len(example.include) + len(example.exclude)
            if len(corrections) < most and points < 5 and rng.random() < 1.2 - iou and iou > least:
                corrections.append(prompts.correction(rng, example, found, self._users.wide))
            elif len(looks) < 4 and first and iou > likely:
                looks.append(prompts.closer_look(rng, example, found))
        return looks + [example for example in corrections if example]


def _mask_loss(logits: Tensor, truth: Tensor, seen: Tensor) -> Tensor:
    """Cross-entropy for the object's size, and one less the soft IoU, of each window."""
    chance, area = logits.sigmoid() * seen, truth.sum((1, 2))
    shared = (chance * truth).sum((1, 2))
    overlap = (shared + 5) / (chance.sum((1, 2)) + area - shared + 5)
    entropy = cross_entropy(logits, truth, seen, reduction="none").sum((1, 2))
    return 1 - overlap + entropy / (area + 600)


def fit(data: Path, folder: Path, seed: int) -> None:
    torch.manual_seed(seed)
    network = ClickNetwork().to(memory_format=torch.channels_last)
    sets = load_fit_sets(data)
    lessons = [
        (4500, (5e-3, 4.625e-3), _OPENING_KINDS, _OPENING_USERS),
        (6000, (4.5e-3, 3e-3), _KINDS, _USERS),
        (9000, (3e-3, 0.0), _LATE_KINDS, _LATE_USERS),
        (1750, (7e-4, 0.0), _FRAMED_KINDS, _LATE_USERS),
    ]
    stages = [
        Stage(steps, rates, Lesson(network, Pool(sets, kinds, seed), users))
        for steps, rates, kinds, users in lessons
    ]

    def save() -> None:
        example = {"windows": torch.zeros(1, CHANNELS, SIZE, SIZE)}
        export(network, folder / "click.onnx", example, ["masks", "scores", "summary"], ())

    train(network, stages, folder / "click.pt", seed, save)
    torch.manual_seed(seed)
    network.grow()
    stages = []
    for steps, rates, kinds, users, hard in [
        (1000, (3e-3, 3e-3), _FRAMED_KINDS, _GROWN_USERS, ()),
        (6000, (3e-3, 2.3e-3), _GROWN_KINDS, _GROWN_USERS, _HARD_SETS),
        (6500, (2.3e-3, 2.3e-3 * 14 / 27), _GROWN_KINDS, _LAST_USERS, _HARD_SETS),
        (5000, (2.3e-3 * 14 / 27, 0.0), _GROWN_KINDS, _LAST_USERS, _HARD_SETS),
        (1250, (3e-4, 0.0), _LAST_KINDS, _LAST_USERS, ()),
    ]:
        pool = Pool(sets, kinds, seed + 1, (1, 2), hard)
        stages.append(Stage(steps, rates, Lesson(network, pool, users)))
    train(network, stages, folder / "click-grown.pt", seed + 1, save)
    fit_choice(network, Pool(sets, _LAST_KINDS, seed + 1, (2, 2)), folder, seed)
