"""The button's networks, and what they are fitted to."""

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from napari_ldf.levelset.energy import LENGTH_WEIGHT
from napari_ldf.prior.classifier import OCTAVES
from training.layers import convolution

WIDTHS = 24, 32, 64, 64
# The least and greatest area of a small object.
_SMALL = 7, 120
# About how often each of the octaves is drawn. Adding this in the fit leaves likelihoods.
_HOW_OFTEN = torch.tensor([0.08, 0.15, 0.21, 0.26, 0.18, 0.12]).log()


class Encoder(nn.Module):
    """Features at 1/4, 1/8, 1/16 and 1/32 of the resolution. Widths are multiples of a vector."""

    def __init__(self):
        super().__init__()
        a, b, c, d = WIDTHS
        self.stem, self.halve = convolution(1, a, 8, 4), convolution(a, b, 2, 2)
        self.context = convolution(8, b, 1, 1)
        self.eighth = convolution(b, b)
        self.sixteenth = nn.Sequential(convolution(b, c, 2, 2), convolution(c, c))
        self.coarsest = nn.Sequential(convolution(c, d, 2, 2), convolution(d, d), convolution(d, d))

    def forward(self, detail, context):
        quarter = self.stem(detail)
        eighth = self.eighth(self.halve(quarter) + self.context(context))
        sixteenth = self.sixteenth(eighth)
        return quarter, eighth, sixteenth, self.coarsest(sixteenth)


class Prior(nn.Module):
    """A U-Net. At half resolution: the object's log-odds, the trust in the LDF force, and seams."""

    def __init__(self):
        super().__init__()
        self.encoder = Encoder()
        fine, coarse = WIDTHS[-2::-1], WIDTHS[:0:-1]
        self.narrow = nn.ModuleList(map(nn.Conv2d, coarse, fine, (1, 1, 1)))
        self.decode = nn.ModuleList(
            convolution(a, b) for a, b in zip(fine, (*fine[:2], 16), strict=True)
        )
        self.head = nn.Conv2d(16, 12, 1)

    def encode(self, detail, context):
        return self.encoder(detail, context)

    def forward(self, detail, context):
        *skips, maps = self.encode(detail, context)
        for narrow, decode in zip(self.narrow, self.decode, strict=True):
            maps = decode(functional.interpolate(narrow(maps), scale_factor=2.0) + skips.pop())
        return functional.pixel_shuffle(self.head(maps), 2)


def _branch(inputs, hidden, outputs, size=1):
    """Two layers that start by adding nothing."""
    first, last = nn.Conv2d(inputs, hidden, size, padding=size // 2), nn.Conv2d(hidden, outputs, 1)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(first, nn.ReLU(inplace=True), last)


class DeepPrior(Prior):
    """The prior with more layers where pixels are few, and a view of what else is around."""

    def __init__(self):
        super().__init__()
        width = WIDTHS[-1]
        self.around = _branch(3 * width, 128, width)
        self.coarsest = nn.ModuleList(_branch(width, 96, width, 3) for _ in range(2))
        self.sixteenth = _branch(2 * width, 96, width)

    def encode(self, detail, context):
        quarter, eighth, sixteenth, maps = self.encoder(detail, context)
        maps = maps + self.coarsest[0](maps)
        most = functional.max_pool2d(maps, 5, 1, 2)
        mean = functional.avg_pool2d(maps, 5, 1, 2, count_include_pad=False)
        maps = maps + self.around(torch.cat([maps, most, mean], 1))
        maps = maps + self.coarsest[1](maps)
        both = torch.cat([sixteenth, functional.interpolate(maps, scale_factor=2.0)], 1)
        return quarter, eighth, sixteenth + self.sixteenth(both), maps


def prior_loss(network, batch, seam_weight=0.4, speck_weight=0, count_weight=0, stray_weight=0):
    """Cross-entropy and Dice of the prior plus the trusted LDF force, as the solver gets them."""
    odds, trust, seams = network(batch["detail"], batch["context"]).contiguous().unbind(1)
    trust = trust.abs()
    line = torch.stack([odds + trust * batch["offset"], trust * batch["slope"]], 1)
    offset, slope = functional.interpolate(line, scale_factor=2.0, mode="bilinear").unbind(1)
    force = torch.addcmul(offset, slope, batch["grey"])
    known, truth = batch["known"], batch["truth"]
    near = functional.max_pool2d(truth, 2)
    losses = {
        "objects": _mask_loss(force, truth * known, known, 40),
        "seams": seam_weight * _mask_loss(seams, batch["seams"] * near, near, 20, 4),
    }
    if speck_weight:
        specks, worst = _speck_loss(force, truth, known)
        losses["specks"] = speck_weight * specks
    # Real labels leave out specks that do show, so only generated ones are held to each speck.
    sure = batch["generated"]
    if count_weight:
        losses["worst speck"] = count_weight * (worst * sure).mean()
        losses["small"] = count_weight * _small_loss(force, truth * known * sure[:, None, None])
    if stray_weight:
        losses["strays"] = stray_weight * (_stray_loss(force, truth, known) * sure).mean()
    return losses


def _stray_loss(force, truth, known):
    """For each view, the cost of a pixel off the objects whose force alone pays for its outline."""
    apart = known * (1 - functional.max_pool2d(truth, 3, 1, 1))
    return functional.softplus((force * apart).amax((1, 2)) - 2 * LENGTH_WEIGHT).log1p()


def _small_loss(force, truth):
    """The force on each small object must pay for its outline, or the solver drops it."""
    stack = np.pad(truth.numpy() > 0, ((0, 0), (0, 1), (0, 0))).view(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(stack.reshape(-1, stack.shape[2]))
    areas = stats[:, cv2.CC_STAT_AREA]
    small = (areas >= _SMALL[0]) & (areas <= _SMALL[1])
    labels = labels.reshape(stack.shape)[:, :-1].ravel()
    places = np.flatnonzero(small[labels])
    sums = torch.zeros(len(areas)).index_add(
        0, torch.from_numpy(labels[places]), force.flatten()[places].clamp(max=10)
    )
    areas = torch.from_numpy(areas[small]).float()
    gain = (sums[small] - LENGTH_WEIGHT * (4 * np.pi * areas).sqrt()) / areas
    return functional.softplus(-gain).sum() / (len(areas) + 20)


def _speck_loss(force, truth, known):
    """A false speck, a pinhole or a missed small object costs as much as a whole block.

    Also gives the cost of each view's worst speck, which the mean over blocks hardly feels.
    """

    def most(array, size=8):
        return functional.max_pool2d(array, size)

    def away_from(region):
        """The blocks of 8 pixels that come no nearer to a region than 4."""
        return 1 - functional.max_pool2d(most(region, 4), 4, 2, 1)

    held = torch.lerp(torch.tensor(-20.0), force, known)
    highest, lowest, inside = most(held), -most(-held), away_from(1 - truth * known)
    # A block that holds a fair part of an object must show some of it.
    wanted = (functional.avg_pool2d(truth, 8) > 0.1) * most(known)
    specks = away_from(truth) * functional.softplus(highest)
    terms = specks + wanted * functional.softplus(-highest)
    return (terms + inside * functional.softplus(-lowest)).mean(), specks.amax((1, 2)).log1p()


def _mask_loss(logits, truth, weight, slack, emphasis=1):
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, weight)
    found = torch.sigmoid(logits) * weight
    shared, total = (found * truth).sum((1, 2)), found.sum((1, 2)) + truth.sum((1, 2))
    return 2 * emphasis * entropy + 1 - ((2 * shared + slack) / (total + slack)).mean()


class Classifier(nn.Module):
    """For a window, the log-odds that its objects are bright, and of each of `OCTAVES`."""

    def __init__(self):
        super().__init__()
        self.encoder = Encoder()
        self.mix = nn.ModuleList(convolution(width, 48, 1) for width in WIDTHS[2:])
        self.head = nn.Sequential(nn.Linear(4 * 48, 64), nn.ReLU(), nn.Linear(64, 1 + len(OCTAVES)))

    def forward(self, detail, context):
        coarse = self.encoder(detail, context)[2:]
        maps = [mix(each).flatten(2) for mix, each in zip(self.mix, coarse, strict=True)]
        return self.head(torch.cat([*(m.mean(2) for m in maps), *(m.amax(2) for m in maps)], 1))


def classifier_loss(network, batch):
    """Each window comes twice: with bright objects, and in the batch's second half inverted."""
    bright, dark = network(batch["detail"], batch["context"]).chunk(2)
    entropy = functional.binary_cross_entropy_with_logits
    return {
        "polarity": entropy((bright[:, 0] - dark[:, 0]) / 2, batch["bright"], batch["polar"]),
        "scale": 0.5 * functional.cross_entropy(bright[:, 1:] + _HOW_OFTEN, batch["octaves"]),
    }
