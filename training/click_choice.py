"""The network that compares the windows around a click, fitted on the click network's outputs."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from napari_ldf.prior.click_inputs import SIDES, describe
from training.click_prompts import Batch, ladder
from training.click_scenes import Pool
from training.layers import export
from training.loop import Stage, train
from training.scenes.fields import Rng

_CLICKS = 12_000
_FACTS, _WIDTH = 10, 32
# The fact that compares a window with the next larger one.
_OUTWARD = 3
# Far past the steps of the click network's fit, so that it has seen none of these scenes.
_FIRST_STEP = 10**6


class ChoiceNetwork(nn.Module):
    """From each window's description to its expected IoU, and to whether there is any object."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.facts = nn.Linear(_FACTS, _WIDTH)
        self.summary = nn.Sequential(nn.Dropout(0.15), nn.Linear(features - _FACTS, _WIDTH))
        self.mixes = nn.ModuleList(nn.Conv1d(2 * _WIDTH, _WIDTH, 3, padding=1) for _ in range(2))
        self.quality, self.presence = nn.Linear(_WIDTH, 1), nn.Linear(_WIDTH, 1)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.facts(windows[..., :_FACTS]) + 0.3 * self.summary(windows[..., _FACTS:])
        maps = maps.relu().transpose(1, 2)
        for mix in self.mixes:
            maps = maps + mix(torch.cat([maps, maps.amax(2, True).expand_as(maps)], 1)).relu()
        quality = self.quality(maps.transpose(1, 2))[..., 0] + 2 * windows[..., 0]
        return quality, self.presence(maps.amax(2))[:, 0]


@torch.no_grad()
def gather(
    network: nn.Module, pool: Pool, seed: int, count: int
) -> list[tuple[Tensor, Tensor, bool]]:
    """For many clicks: each window's description and true IoU, and whether an object was hit."""
    clicks, rng = [], np.random.default_rng([seed, _FIRST_STEP])
    while len(clicks) < count:
        scene = pool.draw(rng, _FIRST_STEP + len(clicks) // 2, rng.random() < 0.3)
        bare = len(scene.bare) > 0 and rng.random() < 0.3
        target = None if bare else scene.target(rng)
        if bare or target:
            batch = Batch(ladder(rng, scene, target), rng)
            masks, scores, summaries = network(batch.windows)
            found, iou = batch.judge(masks)
            described = describe(
                found.numpy(),
                scores.numpy(),
                summaries.numpy(),
                1 - batch.seen.mean((1, 2)).numpy(),
            )
            clicks.append((torch.from_numpy(described), iou, not bare))
    return clicks


def fit_choice(network: nn.Module, pool: Pool, folder: Path, seed: int) -> None:
    stored = folder / "click-ladders.pt"
    if not stored.exists():
        torch.save(gather(network.eval(), pool, seed, _CLICKS), stored)
    clicks = torch.load(stored)
    torch.manual_seed(seed)
    choice = ChoiceNetwork(clicks[0][0].shape[1])
    lengths = np.array([len(iou) for _, iou, _ in clicks])
    described, ious = (nn.utils.rnn.pad_sequence([c[n] for c in clicks], True) for n in (0, 1))
    hits = torch.tensor([hit for *_, hit in clicks], dtype=torch.float32)

    def losses(rng: Rng, step: int) -> dict[str, Tensor]:
        # The search stops early when it is content, so any number of windows may be on hand.
        torch.manual_seed(step)
        length = min(rng.integers(3, len(SIDES) + 2), rng.choice(lengths))
        whole = lengths == length if rng.random() < 0.5 else lengths >= length
        rows = rng.choice(np.flatnonzero(whole if whole.any() else lengths >= length), 128)
        iou, windows = ious[rows, :length], described[rows, :length]
        windows[:, -1, _OUTWARD] = 0
        quality, presence = choice(windows)
        expected = ((10 * quality.sigmoid()).softmax(1) * iou).sum(1).mean()
        return {
            "quality": cross_entropy(quality, iou),
            "choice": -0.5 * expected,
            "presence": 0.5 * cross_entropy(presence, hits[rows]),
        }

    train(choice, [Stage(1500, (3e-3, 0), losses)], folder / "click-choice.pt", seed)
    inputs = {"windows": described[:1]}
    export(choice, folder / "click-choice.onnx", inputs, ["quality", "presence"], (1,))
