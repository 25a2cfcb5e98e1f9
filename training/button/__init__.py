"""Fitting the button's networks. See docs/model-card.md."""

from functools import partial
from pathlib import Path

import torch

from napari_ldf.prior.classifier import WINDOW
from training.button import batches, mixtures, networks
from training.layers import export
from training.loop import Stage, train

_INPUTS = {
    "detail": torch.zeros(2, 1, WINDOW, WINDOW),
    "context": torch.zeros(2, 8, WINDOW // 8, WINDOW // 8),
}


def fit(data: Path, folder: Path, seed: int) -> None:
    """Fit a shallow prior, deepen it, and then fit the classifier from its encoder."""

    def start(kind, weights):
        torch.manual_seed(seed)
        network = kind().to(memory_format=torch.channels_last)
        network.load_state_dict(weights, strict=False)
        return network

    def first(*at):
        return networks.prior_loss(shallow, batches.prior_batch(data, mixtures.FIRST, seed, *at))

    def later(mixture, *at, **weights):
        # A batch is a few unlike images, so its own statistics would mislead: they are held fixed.
        batch = batches.prior_batch(data, mixture, seed + 1, *at)
        return networks.prior_loss(prior.eval(), batch, 0.6, 1.5, **weights)

    shallow = start(networks.Prior, {})
    train(shallow, [Stage(14000, (4e-3, 3e-3), first)], folder / "button-shallow.pt", seed)

    prior = start(networks.DeepPrior, shallow.state_dict())
    stages = [
        Stage(12000, (2.2e-3, 1.6e-3), partial(later, mixtures.SECOND)),
        Stage(7000, (1.2e-3, 5.5e-4), partial(later, mixtures.THIRD)),
        Stage(6000, (5.5e-4, 0), partial(later, mixtures.FOURTH)),
        Stage(2750, (2.5e-4, 0), partial(later, mixtures.FIFTH)),
        Stage(9000, (1.1e-3, 6e-4), partial(later, mixtures.SIXTH, count_weight=0.1)),
        Stage(8500, (6e-4, 0), partial(later, mixtures.SEVENTH, count_weight=0.1)),
        Stage(
            3000, (2.5e-4, 0), partial(later, mixtures.EIGHTH, count_weight=0.1, stray_weight=0.15)
        ),
    ]
    save = partial(export, prior, folder / "button.onnx", _INPUTS, ["prior"], (0, 2, 3))
    train(prior, stages, folder / "button.pt", seed + 1, save)

    def judged(mixture, *at):
        classifier.encoder.eval()
        batch = batches.classifier_batch(data, mixture, seed + 2, *at)
        return networks.classifier_loss(classifier, batch)

    _, (weights, *_) = torch.load(folder / f"button-{stages[0].steps}.pt")
    encoder = {name: value for name, value in weights.items() if name.startswith("encoder")}
    classifier = start(networks.Classifier, encoder)
    stages = [
        Stage(6000, (2e-3, 0), partial(judged, mixtures.CLASSIFIER)),
        Stage(2000, (6e-4, 0), partial(judged, mixtures.SECOND_CLASSIFIER)),
        Stage(1500, (4e-4, 0), partial(judged, mixtures.THIRD_CLASSIFIER)),
        Stage(4500, (9e-4, 0), partial(judged, mixtures.FOURTH_CLASSIFIER)),
    ]
    save = partial(export, classifier, folder / "button-classifier.onnx", _INPUTS, ["odds"])
    train(classifier, stages, folder / "button-classifier.pt", seed + 2, save)
