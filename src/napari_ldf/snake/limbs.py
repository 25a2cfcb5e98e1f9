"""Following an object past what the prior could see, where the grey values are clear."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.ndimage.run_lengths import fill_holes
from napari_ldf.prior.click import Proposal, probability
from napari_ldf.result import Frame
from napari_ldf.snake import gibbs
from napari_ldf.snake.belief import Belief
from napari_ldf.snake.likelihood import Evidence, gather
from napari_ldf.snake.pixels import read_blocked, sample_region
from napari_ldf.snake.prompt import Prompt, Region
from napari_ldf.snake.proposals import look, window_around
from napari_ldf.snake.regions import depth_in, is_cut, pieces_of

# How many spreads apart the two classes must be to begin a flood, and to go on with it.
_CLEAR, _STILL_CLEAR = 4.5, 2.0
# With samples this wide, or classes this far apart, even a flood that adds nothing is taken.
_COARSE, _FLAWLESS = 3, 20
# With this quality the prior may cut a flood anywhere, and not only at a neck.
_CERTAIN = 0.88
# Each box reaches this share of the object's size further, until it holds this many pixels.
_GROWTH, _MOST_PIXELS = 0.6, 2**22


def follow_limbs(prompt: Prompt, first: Evidence, whole: bool) -> Generator[Frame, None, Evidence]:
    """Add what is connected to the object by its grey values, for as long as the prior agrees.

    For the `whole` clump, the prior is not asked.
    """
    evidence, needed = first, _CLEAR
    while True:
        own, clarity = evidence.sort()
        if clarity < needed or (flood := _flood(prompt, evidence, own)) is None:
            break
        belief = evidence.belief
        believed, origin = belief.odds > 0, belief.origin
        beyond = flood & (gaussian(believed, np.maximum(belief.grain, 1).tolist()) < 0.05)
        grows = np.count_nonzero(beyond) > 3
        finer = _too_coarse(belief.grain, flood) and flood[believed].mean() > 0.65
        if not (grows or finer or clarity > _FLAWLESS):
            break
        if grows and not whole:
            # The first box is too tight to show whether the flood narrows.
            roomy = evidence is not first or not is_cut(flood)
            refusal = _refusal(prompt, Region(flood, origin), Region(beyond, origin), roomy)
            if refusal and evidence is not first:
                # The last flood ends at its box, so the prior says where to stop instead.
                return gather(prompt, Belief.of(refusal, prompt.shape).at(prompt.include)) or first
            if refusal:
                break
        odds = np.where(_kept(flood, believed), np.maximum(belief.odds, 1), 2 * flood - 1)
        yield Frame("Following the object's limbs", 0.0)
        goes_on = grows and is_cut(flood) and flood.size < _MOST_PIXELS
        flooded = Belief(odds.astype(np.float32), origin, np.ones(2))
        evidence = gather(prompt, flooded, _GROWTH * goes_on) or evidence
        needed = _STILL_CLEAR
        if not goes_on:
            break
    return evidence


def _too_coarse(grain: np.ndarray, flood: np.ndarray) -> bool:
    """Whether the prior's samples are wide, or nearly so where the object is only two across."""
    if grain.max() >= _COARSE:
        return True
    return bool(grain.max() >= _COARSE - 1 and gaussian(flood, grain.tolist())[flood].mean() < 0.6)


def _kept(flood: np.ndarray, believed: np.ndarray) -> np.ndarray:
    """Where the prior keeps its say: in the flood, and in holes that it fills, as a nucleolus."""
    holes = pieces_of(fill_holes(flood) & ~flood)
    filled = 2 * np.bincount(holes[believed], minlength=holes.max() + 1) > np.bincount(
        holes.ravel()
    )
    return believed & np.where(holes > 0, filled[holes], flood)


def _flood(prompt: Prompt, evidence: Evidence, own: np.ndarray) -> np.ndarray | None:
    """The piece of the Gibbs field, without any prior, that holds most of the believed object."""
    belief, ratios = evidence.belief, evidence.log_ratios(own, parted=True)
    force = gibbs.relax(ratios, gibbs.potential(ratios > 0, 2), prompt.sizes)
    like, believed = (force > 0) & ~read_blocked(prompt, belief.origin, belief.end), belief.odds > 0
    labels = pieces_of(like)
    shared = np.bincount(labels[believed & like], minlength=1)
    return labels == shared.argmax() if 3 * shared.max() > np.count_nonzero(believed) else None


def _refusal(prompt: Prompt, flood: Region, new: Region, roomy: bool) -> Proposal | None:
    """The prior's answer to being shown the flood, if it takes the new part for something else."""
    window = window_around(prompt, flood.corners()).scaled(1.1)
    shares = sample_region(new, window)
    solid = np.sum(shares**2)
    if solid < shares.sum() / 2:
        return None  # too thin for the prior to judge, or to be an object of its own
    answer = look(replace(prompt, box=None, start=flood), window)
    # Only a prior that is sure of its own outline may refuse: it loses track of a long limb.
    needed = 0.6 * (answer.quality - 0.35)
    if np.sum(shares * probability(answer.odds)) >= needed * solid:
        return None
    neck = roomy and _narrows(sample_region(flood, window) > 0.5, answer)
    return answer if neck or answer.quality > _CERTAIN else None


def _narrows(flood: np.ndarray, answer: Proposal) -> bool:
    """Whether the prior's outline crosses the flood where that is narrower than the object."""
    kept, depth = flood & (answer.odds > 0), depth_in(flood, answer.window.step.tolist())
    cut = flood & ~kept & (gaussian(kept, (1, 1)) > 0.1)
    return bool(depth[cut].max(initial=0) <= 0.8 * depth[kept].max(initial=0))
