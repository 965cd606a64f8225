"""Tiny ONNX networks, with random weights, in the forms that the makers of real ones publish."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

DIM = 48
SHERPA = {"output_dim": DIM, "sample_rate": 16000, "language": "none"}
METADATA = {
    "3d-speaker": SHERPA | {"framework": "3d-speaker", "normalize_samples": 1, "feature_normalize_type": "global-mean"},
    "wespeaker": SHERPA | {"framework": "wespeaker", "normalize_samples": 0},
    "nemo": SHERPA
    | {
        "framework": "nemo",
        "feat_dim": 64,
        "window_size_ms": 20,
        "window_stride_ms": 10,
        "window_type": "hann",
        "feature_normalize_type": "per_feature",
    },
}


def tensor(name, shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def saved(path, nodes, inputs, outputs, weights=None, metadata=None, **options):
    stored = [numpy_helper.from_array(array.astype("float32"), name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "tiny", inputs, outputs, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    onnx.save(model, path, **options)
    return path


def tiny_network(path, metadata=None, bands=80, frames="T", batch="B", last=None, **options):
    """The mean over time of a hidden layer. `last` names an operator for its output."""
    is_nemo, node = (metadata or {}).get("framework") == "nemo", helper.make_node
    bands, rng = (metadata or {}).get("feat_dim", bands), np.random.default_rng(0)
    nodes = [
        node("Transpose", ["x"], ["frames"], perm=[0, 2, 1] if is_nemo else [0, 1, 2]),
        node("MatMul", ["frames", "first"], ["linear"]),
        node("Abs", ["linear"], ["hidden"]),
        node("ReduceMean", ["hidden"], ["pooled"], axes=[1], keepdims=0),
        node("Sqrt", ["pooled"], ["logits"]),
        node("MatMul", ["logits", "second"], ["projected"]),
        node(last or "Identity", ["projected"], ["embs"]),
    ]
    second = rng.normal(size=(200, DIM))
    # Each unit hears the harmonics of one pitch, so that the network tells synthetic voices apart, if badly.
    hertz = 700 * np.expm1(np.linspace(*np.log1p(np.array([20, 8000]) / 700), bands + 2)[1:-1, None])
    first = np.cos(2 * np.pi * hertz / np.geomspace(70, 320, 200)) * np.exp(-(((hertz - 600) / 350) ** 2))
    weights = {
        "first": first - first.mean(axis=0) + rng.normal(0, 0.01, first.shape),
        "second": second - second.mean(axis=0),
    }
    inputs, outputs = [tensor("x", [batch, frames, bands])], [tensor("embs", [batch, DIM])]
    if is_nemo:
        inputs = [tensor("x", ["B", bands, frames]), tensor("length", ["B"], TensorProto.INT64)]
        outputs.insert(0, tensor("logits", ["B", 200]))
    return saved(path, nodes, inputs, outputs, weights, metadata, **options)
