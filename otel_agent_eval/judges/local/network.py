"""Runs a BERT, XLM-RoBERTa or DeBERTa-v3 model on ONNX Runtime, from its safetensors file.

The publishers' own weights are read, with no torch and no converted copy to trust.
"""

import json
import math
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

Floats = NDArray[np.float32]

_RELATIVE_INPUTS = "int64[1] low, int64[1] high, int64[H,T,T] by_query, int64[H,T,T] by_key"
_PREFIXES = {"deberta-v2": "deberta.", "xlm-roberta": "roberta.", "bert": "bert."}
_SEPARATOR = 2  # DeBERTa's [SEP]
_BATCH_TOKENS = 100  # a longer batch loses more in attention than it saves in reading weights


class Network:
    """Token ids in, logits or a mean vector out. Threads may share one."""

    def __init__(self, folder: Path, adapter: Path | None = None) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        self._type = self._config["model_type"]
        self._relative = self._type == "deberta-v2"
        self._classifies = self._config["architectures"][0].endswith("Classification")
        self._prefix = _PREFIXES[self._type] if self._classifies else ""
        self._heads = self._config["num_attention_heads"]
        self._adapter = load_file(adapter) if adapter else {}
        self._tags = self._adapter.get("tags")
        # The tags enter at the first layer that was trained.
        trained = (int(name.split(".")[3]) for name in self._adapter if ".layer." in name)
        self._tags_layer = min(trained, default=None)
        self._weights: dict[str, NDArray[Any]] = {}
        self._file: Any = safe_open(folder / "model.safetensors", framework="numpy")
        if not self._relative:
            first = 2 if self._type == "xlm-roberta" else 0  # it counts from after its padding id
            self._places = self._tensor("embeddings.position_embeddings.weight")[first:]
            self._segments = self._tensor("embeddings.token_type_embeddings.weight")
        source = self._source()
        # Most of a model is its vocabulary. Left in the file, only the rows in use are read.
        # Opening the file anew lets go of the pages that the layers were copied from.
        self._file = safe_open(folder / "model.safetensors", framework="numpy")
        self._words = self._file.get_slice(f"{self._prefix}embeddings.word_embeddings.weight")
        self._session = self._start(source)

    def __call__(self, texts: Sequence[tuple[Sequence[int], Sequence[int]]]) -> list[Floats]:
        """One output for each text's token ids and token types."""
        outputs: list[Floats] = []
        start = size = 0
        for end, (ids, _) in enumerate(texts):
            if size and size + len(ids) > _BATCH_TOKENS:
                outputs += self._run(texts[start:end])
                start, size = end, 0
            size += len(ids)
        return outputs + self._run(texts[start:])

    def _run(self, texts: Sequence[tuple[Sequence[int], Sequence[int]]]) -> list[Floats]:
        """Joins the texts into one sequence, with a mask that keeps each to itself."""
        lengths = [len(ids) for ids, _ in texts]
        starts, owners = np.cumsum([0, *lengths[:-1]]), np.repeat(range(len(texts)), lengths)
        types = [each for _, own in texts for each in own]
        words = np.concatenate([self._words[i : i + 1] for ids, _ in texts for i in ids])
        inputs: dict[str, Any] = {
            "words": words.astype(np.float32),
            "mask": np.where(owners[:, None] == owners, 0, -1e9).astype(np.float32),
            "kept": (starts if self._classifies else np.arange(len(types))).astype(np.int64),
        }
        if self._relative:
            inputs |= self._relative_positions(len(types), max(lengths))
        else:
            inputs["words"] += self._places[np.arange(len(types)) - starts[owners]]
            inputs["words"] += self._segments[types]
        if self._tags is not None:
            inputs["tags"] = self._tags[types].astype(np.float32)
        found, *votes = self._session.run(None, inputs)
        if votes:
            found += list(map(_voted, np.split(votes[0], starts[1:]), (ids for ids, _ in texts)))
        return list(found) if self._classifies else [p.mean(0) for p in np.split(found, starts[1:])]

    def _relative_positions(self, length: int, longest: int) -> dict[str, Any]:
        # Near distances get a bucket each; far ones share buckets that grow geometrically.
        buckets = self._config["position_buckets"]
        near, farthest = buckets // 2, self._config["max_position_embeddings"] - 1
        distance = np.subtract.outer(np.arange(length), np.arange(length))
        distance = distance.clip(1 - longest, longest - 1)  # any farther is masked
        size = np.maximum(np.abs(distance), near)
        far = np.ceil(np.log(size / near) / math.log(farthest / near) * (near - 1)) + near
        bucket = np.where(size > near, far * np.sign(distance), distance).astype(np.int64) + buckets
        low = bucket.min()
        shape = (self._heads, length, length)
        return {
            "low": np.array([low]),
            "high": np.array([bucket.max() + 1]),
            "by_query": np.broadcast_to(bucket - low, shape).copy(),
            "by_key": np.broadcast_to(bucket.T - low, shape).copy(),
        }

    def _start(self, source: str) -> Any:
        model = onnx.parser.parse_model(source)
        for name, weight in self._weights.items():
            tensor = model.graph.initializer.add(name=name, dims=weight.shape)
            tensor.data_type = onnx.TensorProto.FLOAT
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="memory")
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # records run side by side, which wastes less
        options.log_severity_level = 3
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(w) for w in self._weights.values()]
        options.add_external_initializers(list(self._weights), values)
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self._weights.clear()  # the session has its own copy
        return session

    def _source(self) -> str:
        width, depth = self._config["hidden_size"], self._config["num_hidden_layers"]
        inputs = f"float[T,{width}] words, float[T,T] mask, int64[K] kept"
        inputs += f", {_RELATIVE_INPUTS}" if self._relative else ""
        inputs += f", float[T,{width}] tags" if self._tags is not None else ""
        outputs = "float[K,C] output" + ", float[T,V] votes" * bool(self._adapter)
        norm = self._pair(f"{self._prefix}embeddings.LayerNorm")
        return f"""
            <ir_version: 9, opset_import: ["" : 20, "layers" : 1]>
            model ({inputs}) => ({outputs}) {{
                head_shape = Constant<value_ints = [-1, {self._heads}, {width // self._heads}]>()
                x0 = LayerNormalization<{self._epsilon}>(words, {norm})
                {"".join(self._layer(n, last=n == depth - 1) for n in range(depth))}
                {self._head(f"x{depth}")}
                {self._votes()}
            }}
            {files(__package__).joinpath("layers.onnxtxt").read_text(encoding="utf-8")}"""

    def _head(self, x: str) -> str:
        if not self._classifies:
            return f"output = Identity({x})"
        pooler, activation, classifier = {
            "deberta-v2": ("pooler.dense", "Gelu", "classifier"),
            "xlm-roberta": ("classifier.dense", "Tanh", "classifier.out_proj"),
            "bert": ("bert.pooler.dense", "Tanh", "classifier"),
        }[self._type]
        return f"""
            pooled = layers.Dense({x}, {self._pair(pooler)})
            activated = {activation}(pooled)
            output = layers.Dense(activated, {self._pair(classifier)})"""

    def _votes(self) -> str:
        """Each token's say in an adapter's verdict, from the inputs of some layers."""
        layers = [name.rpartition(".")[2] for name in self._adapter if ".tokens." in name]
        weights = (self._add(self._adapter[f"classifier.tokens.{n}"]) for n in layers)
        lines = [f"votes{n} = MatMul(in{n}, {w})" for n, w in zip(layers, weights, strict=True)]
        total = f"votes = Sum({', '.join(f'votes{n}' for n in layers)})"
        return "\n".join([*lines, total]) if layers else ""

    def _layer(self, n: int, *, last: bool) -> str:
        at = f"{self._prefix}encoder.layer.{n}"
        projection = f"{at}.attention.self.{{}}" + ("_proj" if self._relative else "")
        terms = 3 if self._relative else 1
        scale = 1 / math.sqrt(terms * self._config["hidden_size"] / self._heads)
        query = self._pair(projection.format("query"), scale)
        key, value = (self._pair(projection.format(part)) for part in ("key", "value"))
        scores = f"layers.ContentScores(q{n}, k{n})"
        if self._relative:
            parts = (projection.format("query"), scale), (projection.format("key"), 1)
            positions = ", ".join(self._positions(*part) for part in parts)
            scores = f"layers.RelativeScores(q{n}, k{n}, {positions}, low, high, by_query, by_key)"
        attention_output, output = (
            f"{self._pair(f'{at}.{part}.dense')}, {self._pair(f'{at}.{part}.LayerNorm')}"
            for part in ("attention.output", "output")
        )
        # A classifier reads each text's first token alone, so the last layer drops the others.
        keep = "Gather({}, kept)" if last else "Identity({})"
        return f"""
            in{n} = {f"Add(x{n}, tags)" if n == self._tags_layer else f"Identity(x{n})"}
            q{n} = layers.Heads(in{n}, {query}, head_shape)
            k{n} = layers.Heads(in{n}, {key}, head_shape)
            v{n} = layers.Heads(in{n}, {value}, head_shape)
            scores{n} = {scores}
            attended{n} = layers.Attend(scores{n}, mask, v{n})
            kept{n} = {keep.format(f"attended{n}")}
            skipped{n} = {keep.format(f"in{n}")}
            y{n} = layers.Residual<{self._epsilon}>(kept{n}, skipped{n}, {attention_output})
            wide{n} = layers.Dense(y{n}, {self._pair(f"{at}.intermediate.dense")})
            active{n} = Gelu(wide{n})
            x{n + 1} = layers.Residual<{self._epsilon}>(active{n}, y{n}, {output})"""

    def _positions(self, module: str, scale: float) -> str:
        """The position embeddings through the publisher's projection, which no input changes."""
        weight, bias = (
            self._file.get_tensor(f"{module}.{part}").astype(np.float64).T * scale
            for part in ("weight", "bias")
        )
        table = self._tensor("encoder.rel_embeddings.weight")
        table -= table.mean(axis=1, keepdims=True)
        table /= np.sqrt(table.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        table *= self._tensor("encoder.LayerNorm.weight")
        table += self._tensor("encoder.LayerNorm.bias")
        by_head = (table @ weight + bias).reshape(len(table), self._heads, -1)
        return self._add(by_head.transpose(1, 2, 0))

    @property
    def _epsilon(self) -> str:
        return f"epsilon = {self._config['layer_norm_eps']:e}"

    def _pair(self, module: str, scale: float = 1) -> str:
        """The graph's names for a module's weight and bias."""
        weight, bias = (
            self._adapter[name] if name in self._adapter else self._file.get_tensor(name)
            for name in (f"{module}.weight", f"{module}.bias")
        )
        if f"{module}.up" in self._adapter:
            # In double precision, the result does not depend on how many threads multiply.
            up, down = (self._adapter[f"{module}.{p}"].astype(np.float64) for p in ("up", "down"))
            weight = weight + up @ down
        return ", ".join(self._add(part.astype(np.float32).T * scale) for part in (weight, bias))

    def _add(self, weight: NDArray[Any]) -> str:
        name = f"weight{len(self._weights)}"
        self._weights[name] = np.ascontiguousarray(weight, dtype=np.float32)
        return name

    def _tensor(self, name: str) -> Floats:
        tensor: Floats = self._file.get_tensor(f"{self._prefix}{name}").astype(np.float32)
        return tensor


def _voted(votes: Floats, ids: Sequence[int]) -> Floats:
    """The mean of one half of the votes and the most of the other, over a text's last part."""
    start = max((n + 1 for n, each in enumerate(ids[:-1]) if each == _SEPARATOR), default=0)
    by_mean, by_most = np.split(votes[start:], 2, axis=1)
    voted: Floats = by_mean.mean(0) + by_most.max(0)
    return voted
