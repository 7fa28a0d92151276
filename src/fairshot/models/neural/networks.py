"""The three networks, in PyTorch. Their random draws come from a generator that they are given."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn

from fairshot.arrays import Sparse

_HIDDEN = 512


@dataclass(frozen=True)
class Minibatch:
    """Some items and some users. Pretrained vectors have entries of about 1, and `scores` are theirs."""

    content: Tensor
    items: Tensor
    users: Tensor
    liked: Tensor  # Items × users.
    confidence: float
    unit: float  # Times the product of the pretrained vectors, it gives their own scores.
    generator: Generator

    def chosen(self, share: float, *shape: int) -> Tensor:
        """Random flags. They are drawn on the CPU, so that every device gets the same."""
        return (torch.rand(shape, generator=self.generator) < share).to(self.content.device)


class ContentLayer(nn.Module):
    """A linear layer from an item's sparse features to the content that a network sees."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.weights = nn.Parameter(weights)

    def forward(self, features: Sparse) -> Tensor:
        columns, starts = (
            torch.as_tensor(part.astype("int64"), device=self.weights.device)
            for part in (features.indices, features.indptr[:-1])
        )
        values = torch.tensor(features.data, dtype=torch.float32, device=self.weights.device)
        return nn.functional.embedding_bag(columns, self.weights, starts, mode="sum", per_sample_weights=values)


class Network(nn.Module):
    """Two towers whose outputs multiply to a score, on the pretrained vectors' scale."""

    @abstractmethod
    def cold(self, content: Tensor) -> Tensor:
        """The vectors of items that nobody has liked."""

    @abstractmethod
    def warm(self, content: Tensor, items: Tensor) -> Tensor:
        """The vectors of items that have pretrained ones."""

    @abstractmethod
    def loss(self, batch: Minibatch) -> Tensor:
        """What training lowers."""

    def user(self, users: Tensor) -> Tensor:
        """The vectors of users, from their pretrained ones."""
        return users


class _Perceptron(nn.Module):
    """One tanh layer, with a linear path beside it."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.bent = nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))
        self.straight = nn.Linear(inputs, outputs, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.bent(inputs) + self.straight(inputs)
        return outputs


class _Residual(nn.Module):
    """A tanh layer's correction to vectors that are already good."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bent = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, width))

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = inputs + self.bent(inputs)
        return outputs


class DeepMusicNetwork(Network):
    def __init__(self, content_width: int, width: int) -> None:
        super().__init__()
        self.transform = _Perceptron(content_width, _HIDDEN, width)

    def cold(self, content: Tensor) -> Tensor:
        return self.transform.forward(content)

    def warm(self, content: Tensor, items: Tensor) -> Tensor:
        return items

    def loss(self, batch: Minibatch) -> Tensor:
        return (self.cold(batch.content) - batch.items).square().mean()


class DropoutNetwork(Network):
    def __init__(self, content_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.item_tower = _Perceptron(content_width + width, _HIDDEN, width)
        self.user_tower = _Residual(width)
        self.width = width
        self.dropout = dropout

    def cold(self, content: Tensor) -> Tensor:
        return self.warm(content, content.new_zeros(len(content), self.width))

    def warm(self, content: Tensor, items: Tensor) -> Tensor:
        return self.item_tower.forward(torch.cat([content, items], dim=1))

    def user(self, users: Tensor) -> Tensor:
        return self.user_tower.forward(users)

    def loss(self, batch: Minibatch) -> Tensor:
        items = self.warm(batch.content, batch.items * ~batch.chosen(self.dropout, len(batch.items), 1))
        errors = batch.unit * (items @ self.user(batch.users).T - batch.items @ batch.users.T)
        return _weighted_mean(errors.square(), batch)


class HeaterNetwork(Network):
    def __init__(self, content_width: int, width: int, experts: int, similarity: float, randomised: float) -> None:
        super().__init__()
        self.experts = nn.ModuleList(_Perceptron(content_width, width, width) for _ in range(experts))
        self.gate = nn.Linear(content_width, experts)
        self.item_tower = _Residual(width)
        self.user_tower = _Residual(width)
        self.similarity = similarity
        self.randomised = randomised

    def _transform(self, content: Tensor) -> Tensor:
        opinions = torch.stack([expert(content) for expert in self.experts], dim=1)
        mixed: Tensor = (self.gate(content).softmax(dim=1)[:, :, None] * opinions).sum(dim=1)
        return mixed

    def cold(self, content: Tensor) -> Tensor:
        return self.item_tower.forward(self._transform(content))

    def warm(self, content: Tensor, items: Tensor) -> Tensor:
        return self.item_tower.forward(items)

    def user(self, users: Tensor) -> Tensor:
        return self.user_tower.forward(users)

    def loss(self, batch: Minibatch) -> Tensor:
        transformed = self._transform(batch.content)
        either = torch.where(batch.chosen(self.randomised, len(transformed), 1), batch.items, transformed)
        scores = batch.unit * self.item_tower(either) @ self.user(batch.users).T
        apart = (transformed - batch.items).square().mean()
        return _weighted_mean((scores - batch.liked).square(), batch) + self.similarity * apart


def _weighted_mean(errors: Tensor, batch: Minibatch) -> Tensor:
    """The error a like. Every unliked pair counts, with a lower weight, where the papers sample a few."""
    return (errors * (batch.liked + (1 - batch.liked) / batch.confidence)).sum() / batch.liked.sum().clamp(min=1)
