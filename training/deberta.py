"""DeBERTa-v3 with low-rank updates to its upper layers, written to train fast on one CPU core."""

import json
import math
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

RANK = 24
FIRST_TRAINED_LAYER = 4
_PROJECTIONS = (
    *(f"attention.self.{part}_proj" for part in ("query", "key", "value")),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)


class _LowRankLinear(torch.autograd.Function):
    """Merges the update for the pass, and never computes the full weight's gradient."""

    @staticmethod
    def forward(ctx, x: Tensor, weight: Tensor, bias: Tensor, up: Tensor, down: Tensor) -> Tensor:
        merged = torch.addmm(weight, up, down)
        ctx.save_for_backward(x, merged, up, down)
        return torch.addmm(bias, x, merged.T)

    @staticmethod
    def backward(ctx, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, merged, up, down = ctx.saved_tensors
        to_x = gradient @ merged if ctx.needs_input_grad[0] else None
        return to_x, None, gradient.sum(0), gradient.T @ (x @ down.T), (gradient @ up).T @ x


class Classifier(nn.Module):
    def __init__(self, folder: Path, tags: int, labels: int) -> None:
        super().__init__()
        self.config = json.loads((folder / "config.json").read_bytes())
        self.base = load_file(folder / "model.safetensors")
        width, self.depth = self.config["hidden_size"], self.config["num_hidden_layers"]
        trained = {"tags": torch.zeros(tags, width)}
        layers = range(FIRST_TRAINED_LAYER, self.depth)
        modules = [f"deberta.encoder.layer.{n}.{part}" for n in layers for part in _PROJECTIONS]
        for module in [*modules, "pooler.dense"]:
            outputs, inputs = self.base[f"{module}.weight"].shape
            trained[f"{module}.up"] = torch.zeros(outputs, RANK)
            trained[f"{module}.down"] = torch.randn(RANK, inputs) / math.sqrt(inputs)
            trained[f"{module}.bias"] = self.base[f"{module}.bias"].clone()
        for name in ("classifier.weight", "classifier.bias"):  # the first three start as NLI's
            old = self.base[name]
            trained[name] = torch.cat([old, old.new_zeros(labels - 3, *old.shape[1:])])
        trained["classifier.bias"][3] = -3
        self.trained = {name: nn.Parameter(value) for name, value in trained.items()}
        self.registered = nn.ParameterList(self.trained.values())
        self.positions = self._norm(
            self.base["deberta.encoder.rel_embeddings.weight"], "deberta.encoder.LayerNorm"
        )

    def forward(self, ids: Tensor, tags: Tensor) -> Tensor:
        """Logits for a batch that is padded with id 0."""
        mask = torch.where(ids == 0, -1e4, 0.0)[:, None, None, :]
        buckets = self._buckets(ids.shape[1])
        x = self.base["deberta.embeddings.word_embeddings.weight"][ids]
        x = self._norm(x, "deberta.embeddings.LayerNorm")
        for n in range(self.depth):
            if n == FIRST_TRAINED_LAYER:
                x = x + self.trained["tags"][tags]
            x = self._layer(f"deberta.encoder.layer.{n}", x, mask, buckets, n == self.depth - 1)
        pooled = functional.gelu(self._linear(x[:, 0], "pooler.dense"))
        return functional.linear(
            pooled, self.trained["classifier.weight"], self.trained["classifier.bias"]
        )

    def _layer(self, at: str, x: Tensor, mask: Tensor, buckets: Tensor, last: bool) -> Tensor:
        heads = self.config["num_attention_heads"]

        def project(rows: Tensor, part: str) -> Tensor:
            projected = self._linear(rows, f"{at}.attention.self.{part}_proj")
            return projected.unflatten(-1, (heads, -1)).transpose(-2, -3)

        kept = x[:, :1] if last else x  # the classifier reads the first token alone
        scale = 1 / math.sqrt(3 * x.shape[-1] / heads)
        query, key, value = project(kept, "query") * scale, project(x, "key"), project(x, "value")
        low, high = int(buckets.min()), int(buckets.max()) + 1
        near, index = self.positions[low:high], (buckets - low)[: kept.shape[1]]
        by_query = query @ project(near, "key").mT
        by_key = key @ (project(near, "query") * scale).mT
        scores = query @ key.mT + mask
        scores += by_query.gather(-1, index.expand(*query.shape[:2], -1, -1))
        scores += by_key.gather(-1, index.T.contiguous().expand(*key.shape[:2], -1, -1)).mT
        attended = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
        attended = self._linear(attended, f"{at}.attention.output.dense")
        y = self._norm(attended + kept, f"{at}.attention.output.LayerNorm")
        wide = functional.gelu(self._linear(y, f"{at}.intermediate.dense"))
        return self._norm(self._linear(wide, f"{at}.output.dense") + y, f"{at}.output.LayerNorm")

    def _linear(self, x: Tensor, module: str) -> Tensor:
        weight = self.base[f"{module}.weight"]
        if f"{module}.up" not in self.trained:
            return functional.linear(x, weight, self.base[f"{module}.bias"])
        update = (self.trained[f"{module}.{part}"] for part in ("bias", "up", "down"))
        return _LowRankLinear.apply(x.flatten(0, -2), weight, *update).unflatten(0, x.shape[:-1])

    def _norm(self, x: Tensor, module: str) -> Tensor:
        weight, bias = self.base[f"{module}.weight"], self.base[f"{module}.bias"]
        return functional.layer_norm(x, x.shape[-1:], weight, bias, self.config["layer_norm_eps"])

    def _buckets(self, length: int) -> Tensor:
        buckets = self.config["position_buckets"]
        near, farthest = buckets // 2, self.config["max_position_embeddings"] - 1
        distance = torch.arange(length)[:, None] - torch.arange(length)
        size = distance.abs().clamp(min=near)
        far = torch.ceil(torch.log(size / near) / math.log(farthest / near) * (near - 1)) + near
        return torch.where(size > near, far * distance.sign(), distance).long() + buckets
