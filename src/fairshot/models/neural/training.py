"""The training loop of the neural models."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from fairshot.arrays import Arrays, Floats, Ints, Sparse, column_sizes, row_sizes
from fairshot.models.als import Pretrained
from fairshot.models.base import TrainingSet, ValidationScore
from fairshot.models.neural.base import Neural
from fairshot.models.neural.networks import ContentLayer, Minibatch
from fairshot.progress import track
from fairshot.ranking.devices import torch_device
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product

_ITEMS_A_BATCH, _USERS_A_BATCH, _FEWEST_BATCHES = 256, 1024, 16
_MOST_EPOCHS, _USUAL_EPOCHS, _PATIENCE = 25, 15, 3
_CONTENT_WIDTH, _CONTENT_RATE, _FEATURE_DROPOUT = 192, 10, 0.4
_AVERAGING = 0.97
_torch_in_use = threading.Lock()


@contextmanager
def _own_torch(seed: int) -> Iterator[None]:
    """PyTorch's seed and threads belong to the process, so borrow them and put them back. Threads changes its sums."""
    with _torch_in_use, torch.random.fork_rng(devices=[]):
        threads = torch.get_num_threads()
        torch.default_generator.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


class _Stack(torch.nn.Module):
    """The content layer and the network."""

    def __init__(self, settings: Neural, content_weights: Floats) -> None:
        super().__init__()
        self.content = ContentLayer(torch.tensor(content_weights))
        self.network = settings.network(content_weights.shape[1])


def _first_content_weights(features: Sparse) -> Floats:
    """The features' main directions, scaled to give content of about 1."""
    axes = factors(features, _CONTENT_WIDTH)[1]
    axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-12)
    weights: Floats = axes / (np.sqrt(np.mean(np.square(features @ axes))) + np.float32(1e-12))
    return weights


def train(
    settings: Neural,
    features: Sparse,
    pretrained: Pretrained,
    training: TrainingSet,
    validation_score: ValidationScore | None,
) -> tuple[Product, int, Arrays]:
    """The scorer, the number of epochs and the weights, at the epoch that was best on the validation set."""
    device = torch_device(settings.device)
    likes = training.likes.T.tocsr()
    liked_rows = np.flatnonzero(column_sizes(training.likes))
    fans = np.flatnonzero(row_sizes(training.likes))
    warm = np.intersect1d(liked_rows, training.warm_rows)
    sides = pretrained.scorer.users, pretrained.scorer.items
    units = [
        float(np.sqrt(np.mean(np.square(side[rows])))) or 1
        for side, rows in zip(sides, (fans, liked_rows), strict=True)
    ]
    users, items = (torch.as_tensor(side / unit, device=device) for side, unit in zip(sides, units, strict=True))
    draws = np.random.default_rng(training.seed)
    unit = units[0] * units[1]
    validation_score = None if settings.epochs else validation_score
    most = settings.epochs or (_MOST_EPOCHS if validation_score else _USUAL_EPOCHS)

    with _own_torch(training.seed):
        model = _Stack(settings, _first_content_weights(features)).to(device)
        generator = torch.Generator().manual_seed(training.seed)
        groups: list[dict[str, Any]] = [
            {"params": model.content.parameters(), "lr": _CONTENT_RATE * settings.rate},
            {"params": model.network.parameters()},
        ]
        optimiser = torch.optim.AdamW(groups, settings.rate, weight_decay=0.02, fused=True)
        # A running average of the weights is steady enough for one epoch to be told from the next.
        steady = copy.deepcopy(model).requires_grad_(False)

        def step(rows: Ints) -> None:
            asked = np.sort(draws.choice(fans, min(len(fans), _USERS_A_BATCH), replace=False))
            described = features[rows]
            # Without dropping features, warm items' content is soon learned by heart.
            described.data *= (draws.random(described.nnz) > _FEATURE_DROPOUT) / np.float32(1 - _FEATURE_DROPOUT)
            liked = torch.as_tensor(likes[rows][:, asked].toarray(), device=device)
            batch = Minibatch(
                model.content(described), items[rows], users[asked], liked, pretrained.confidence, unit, generator
            )
            optimiser.zero_grad()
            model.network.loss(batch).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            for average, latest in zip(steady.parameters(), model.parameters(), strict=True):
                average.lerp_(latest.detach(), 1 - _AVERAGING)

        def result(epoch: int) -> tuple[Product, int, Arrays]:
            content = steady.content(features)
            vectors = steady.network.cold(content)
            trust = torch.as_tensor(training.trust[warm, None], device=device)
            vectors[warm] = vectors[warm].lerp(steady.network.warm(content[warm], items[warm]), trust)
            scorer = Product((unit * steady.network.user(users)).cpu().numpy(), vectors.cpu().numpy())
            return scorer, epoch, {name: value.cpu().numpy().copy() for name, value in steady.state_dict().items()}

        best = None
        best_score = -1.0
        for epoch in track(range(1, most + 1), "Training the network", most):
            batches = min(len(liked_rows), max(_FEWEST_BATCHES, len(liked_rows) // _ITEMS_A_BATCH))
            for rows in np.array_split(draws.permutation(liked_rows), batches):
                step(rows)
            if validation_score:
                latest = result(epoch)
                if (accuracy := validation_score(latest[0])) > best_score:
                    best = latest
                    best_score = accuracy
                elif best and epoch >= best[1] + _PATIENCE:
                    break
        return best or result(most)


def embed(settings: Neural, weights: Arrays, features: Sparse) -> Floats:
    """The vectors of further items, from a trained network's weights."""
    with _own_torch(0):
        model = _Stack(settings, weights["content.weights"]).requires_grad_(False)
        model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return model.network.cold(model.content(features)).numpy()
