"""DeBERTa-v3 with low-rank updates to its upper layers, written to train fast on a CPU.

Products are in bfloat16, which recent processors compute at several times the speed.
"""

import json
import math
from functools import lru_cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

RANK = 24
FIRST_TRAINED_LAYER = 4
_READ_LAYERS = (7, 9, 11)  # whose inputs also give each token a say in the verdict
_SEPARATOR = 2
_FAST = torch.bfloat16
_PROJECTIONS = (
    *(f"attention.self.{part}_proj" for part in ("query", "key", "value")),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)


class _LowRankLinear(torch.autograd.Function):
    """Runs on the merged weight, and never computes the full weight's gradient."""

    @staticmethod
    def forward(ctx, x: Tensor, merged: Tensor, bias: Tensor, up: Tensor, down: Tensor) -> Tensor:
        ctx.save_for_backward(x, merged, up.to(_FAST), down.to(_FAST))
        return torch.addmm(bias.to(_FAST), x, merged.T)

    @staticmethod
    def backward(ctx, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, merged, up, down = ctx.saved_tensors
        to_x = gradient @ merged if ctx.needs_input_grad[0] else None
        to_up, to_down = ((x @ down.T).T @ gradient).T, (gradient @ up).T @ x
        return to_x, None, gradient.sum(0).float(), to_up.float(), to_down.float()


class Classifier(nn.Module):
    """`good` says of each label whether it starts as the publisher's "entailment"."""

    def __init__(self, folder: Path, tags: int, good: list[bool]) -> None:
        super().__init__()
        self.config = json.loads((folder / "config.json").read_bytes())
        self.base = load_file(folder / "model.safetensors")
        self.words = self.base.pop("deberta.embeddings.word_embeddings.weight")
        self.base = {name: value.float() for name, value in self.base.items()}
        width, self.depth = self.config["hidden_size"], self.config["num_hidden_layers"]
        self.heads = self.config["num_attention_heads"]
        self.scale = 1 / math.sqrt(3 * width / self.heads)
        trained = {"tags": torch.zeros(tags, width)}
        layers = range(FIRST_TRAINED_LAYER, self.depth)
        modules = [f"deberta.encoder.layer.{n}.{part}" for n in layers for part in _PROJECTIONS]
        self.adapted = [*modules, "pooler.dense"]
        for module in self.adapted:
            outputs, inputs = self.base[f"{module}.weight"].shape
            trained[f"{module}.up"] = torch.zeros(outputs, RANK)
            trained[f"{module}.down"] = torch.randn(RANK, inputs) / math.sqrt(inputs)
            trained[f"{module}.bias"] = self.base[f"{module}.bias"].clone()
        entails = self.config["label2id"]["entailment"]
        for name in ("classifier.weight", "classifier.bias"):
            old = self.base[name]
            others = (old.sum(0) - old[entails]) / (len(old) - 1)
            trained[name] = torch.stack([old[entails] if each else others for each in good]) / 3
        for n in _READ_LAYERS:
            trained[f"classifier.tokens.{n}"] = torch.zeros(width, 2 * len(good))
        self.trained = {name: nn.Parameter(value) for name, value in trained.items()}
        self.registered = nn.ParameterList(self.trained.values())
        self.fast = {name: value.to(_FAST) for name, value in self.base.items()}
        self.positions = [self._positions(n) for n in range(self.depth)]

    @torch.no_grad()
    def merge(self) -> None:
        """Call it after each change to the updates."""
        for module in self.adapted:
            up, down = self.trained[f"{module}.up"], self.trained[f"{module}.down"]
            self.fast[f"{module}.weight"].copy_(self.base[f"{module}.weight"].addmm(up, down))

    def forward(self, ids: Tensor, tags: Tensor) -> Tensor:
        """Logits for a batch that is padded with id 0."""
        mask = torch.where(ids == 0, -1e4, 0.0).to(_FAST)[None, :, None, :]
        x = self._norm(self.words[ids].float(), "deberta.embeddings.LayerNorm")
        votes = torch.zeros(())
        for n in range(self.depth):
            if n == FIRST_TRAINED_LAYER:
                x = x + functional.embedding(tags, self.trained["tags"])
            if n in _READ_LAYERS:
                votes = votes + x @ self.trained[f"classifier.tokens.{n}"]
            x = self._layer(n, x, mask)
        pooled = functional.gelu(self._linear(x[:, 0].to(_FAST), "pooler.dense")).float()
        head = self.trained["classifier.weight"], self.trained["classifier.bias"]
        # The first token alone learns new tasks slowly, so the tokens of the last part vote too.
        is_last = ((ids == _SEPARATOR).flip(1).cumsum(1).flip(1) == 1)[..., None]
        by_mean, by_most = votes.chunk(2, -1)
        mean = (by_mean * is_last).sum(1) / is_last.sum(1)
        return functional.linear(pooled, *head) + mean + by_most.where(is_last, -1e4).amax(1)

    def _layer(self, n: int, x: Tensor, mask: Tensor) -> Tensor:
        at, length, given = f"deberta.encoder.layer.{n}", x.shape[1], x.to(_FAST)

        def project(rows: Tensor, part: str) -> Tensor:  # to [heads, batch, tokens, width]
            projected = self._linear(rows, f"{at}.attention.self.{part}_proj")
            return projected.unflatten(-1, (self.heads, -1)).permute(2, 0, 1, 3).contiguous()

        def by_distance(rows: Tensor, table: Tensor, buckets: Tensor) -> Tensor:
            """Each row against every distance, then shifted so that columns are tokens."""
            wide = rows.flatten(1, 2) @ table[:, buckets].mT
            flat = wide.view(*rows.shape[:2], -1)[..., length - 1 :]
            flat = flat[..., : rows.shape[2] * (2 * length - 1)]
            return flat.unflatten(-1, (rows.shape[2], -1))[..., :length]

        kept = 1 if n == self.depth - 1 else length  # the classifier reads the first token alone
        query = project(given[:, :kept], "query") * self.scale
        key, value = project(given, "key"), project(given, "value")
        position_query, position_key = self.positions[n]
        scores = query @ key.mT + mask
        scores += by_distance(query, position_key, self._buckets(length, -1))
        scores += by_distance(key, position_query, self._buckets(length, 1))[..., :kept].mT
        attended = (scores.softmax(-1) @ value).permute(1, 2, 0, 3).flatten(2)
        attended = self._linear(attended, f"{at}.attention.output.dense")
        y = self._norm(attended + x[:, :kept], f"{at}.attention.output.LayerNorm")
        wide = functional.gelu(self._linear(y.to(_FAST), f"{at}.intermediate.dense"))
        return self._norm(self._linear(wide, f"{at}.output.dense") + y, f"{at}.output.LayerNorm")

    def _linear(self, x: Tensor, module: str) -> Tensor:
        weight = self.fast[f"{module}.weight"]
        if f"{module}.up" not in self.trained:
            return functional.linear(x, weight, self.fast[f"{module}.bias"])
        update = (self.trained[f"{module}.{part}"] for part in ("bias", "up", "down"))
        return _LowRankLinear.apply(x.flatten(0, -2), weight, *update).unflatten(0, x.shape[:-1])

    def _norm(self, x: Tensor, module: str) -> Tensor:
        weight, bias = self.base[f"{module}.weight"], self.base[f"{module}.bias"]
        return functional.layer_norm(x, x.shape[-1:], weight, bias, self.config["layer_norm_eps"])

    def _positions(self, n: int) -> list[Tensor]:
        """The position embeddings through the publisher's projections, which are not updated."""
        table = self.base["deberta.encoder.rel_embeddings.weight"]
        table, found = self._norm(table, "deberta.encoder.LayerNorm"), []
        for part, scale in (("query", self.scale), ("key", 1)):
            at = f"deberta.encoder.layer.{n}.attention.self.{part}_proj"
            rows = functional.linear(table, self.base[f"{at}.weight"], self.base[f"{at}.bias"])
            found.append((rows * scale).unflatten(-1, (self.heads, -1)).transpose(0, 1).to(_FAST))
        return [each.contiguous() for each in found]

    @lru_cache(maxsize=2048)  # noqa: B019, as there is one model in a process
    def _buckets(self, length: int, sign: int) -> Tensor:
        buckets = self.config["position_buckets"]
        near, farthest = buckets // 2, self.config["max_position_embeddings"] - 1
        distance = sign * torch.arange(1 - length, length + 1).clamp(max=length - 1)
        size = distance.abs().clamp(min=near)
        far = torch.ceil(torch.log(size / near) / math.log(farthest / near) * (near - 1)) + near
        return torch.where(size > near, far * distance.sign(), distance).long() + buckets
