"""The click network."""

import torch
from torch import Tensor, nn

from napari_ldf.prior.click_inputs import CHANNELS
from training.layers import Residual, Rise, convolution

_HEAD_WIDTH = 32


def _silent(layer: nn.Module) -> nn.Module:
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return layer


class Attention(nn.Module):
    """A transformer block over the places of a square map."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.shape = side * side, 3, width // _HEAD_WIDTH, _HEAD_WIDTH
        self.places = nn.Parameter(0.3 * torch.randn(1, side * side, width))
        self.norm, self.asks = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.answer = _silent(nn.Linear(width, width))
        self.mix = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(inplace=True),
            _silent(nn.Linear(2 * width, width)),
        )

    def forward(self, maps: Tensor) -> Tensor:
        tokens = maps.flatten(2).transpose(1, 2)
        asked = self.asks(self.norm(tokens) + self.places).reshape(-1, *self.shape)
        query, key, value = asked.permute(2, 0, 3, 1, 4).unbind()
        weights = (query * _HEAD_WIDTH**-0.5 @ key.transpose(2, 3)).softmax(3)
        tokens = tokens + self.answer((weights @ value).transpose(1, 2).flatten(2))
        return (tokens + self.mix(tokens)).transpose(1, 2).reshape(maps.shape)


class Likeness(nn.Module):
    """Compares each place's features with their mean over a region that the block picks itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.region, self.features = nn.Conv2d(width, 1, 1), nn.Conv2d(width, width, 1, bias=False)
        self.verdict = _silent(nn.Conv2d(width, width, 1))

    def forward(self, maps: Tensor) -> Tensor:
        weights = self.region(maps).flatten(2).softmax(2).reshape(-1, 1, *maps.shape[2:])
        features = self.features(maps)
        return maps + self.verdict((features - (features * weights).sum((2, 3), True)).abs())


class ClickNetwork(nn.Module):
    """A U-Net from a window to two masks and two scores, all as logits.

    The masks are the object, and the object with all that it touches. The scores are the first
    mask's IoU with the whole object, and whether the prompt is on an object at all.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(convolution(CHANNELS, 16, 4, 2), Residual(16)),
                nn.Sequential(convolution(16, 32, 3, 2), Residual(32, 2)),
                nn.Sequential(convolution(32, 64, 3, 2), Residual(64, 2)),
                nn.Sequential(convolution(64, 96, 3, 2), Residual(96, 2)),
            ]
        )
        self.context = nn.Conv2d(96, 96, 1)
        self.up = nn.ModuleList([Rise(96, 64), Rise(64, 32, 2), Rise(32, 16)])
        self.masks = nn.Sequential(nn.Conv2d(16, 8, 1), nn.PixelShuffle(2))
        self.summary = nn.Sequential(nn.Linear(96 + 64 + 32 + 3, 64), nn.ReLU())
        self.scores = nn.Linear(64, 2)
        self.after_down, self.after_up = (nn.ModuleList([nn.Identity()] * n) for n in (4, 3))

    def grow(self) -> None:
        """Add the blocks that relate distant places. At first they change nothing."""
        self.after_down[1], self.after_down[3] = Likeness(32), Attention(96, 4)
        self.after_up[0] = nn.Sequential(Attention(64, 8), Attention(64, 8))
        self.after_up[1] = Likeness(32)
        self.to(memory_format=torch.channels_last)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps, skipped = windows, []
        for level, after in zip(self.down, self.after_down, strict=True):
            skipped.append(maps := after(level(maps)))
        maps = skipped.pop()
        maps = maps + self.context(maps.mean((2, 3), keepdim=True))
        pooled = [maps.mean((2, 3))]
        for rise, after in zip(self.up, self.after_up, strict=True):
            pooled.append((maps := after(rise(maps, skipped.pop()))).mean((2, 3)))
        masks = self.masks(maps)
        # A mask's size and vagueness say much about its quality.
        chance = masks[:, 0].detach().sigmoid()
        area = chance.sum((1, 2)) + 1
        sure = (chance * chance).sum((1, 2)) / area
        rim = (area - 1 - chance[:, 1:-1, 1:-1].sum((1, 2))) / area.sqrt()
        facts = torch.stack([area.log() / 2 - 3, 8 * sure - 6, rim], 1)
        summary = self.summary(torch.cat([*pooled[:3], facts], 1))
        return masks, self.scores(summary), summary
