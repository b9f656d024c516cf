"""Small ONNX models, and what they compute."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

RANDOM = np.random.default_rng(0)
W, V = (RANDOM.uniform(-1, 1, shape).astype(np.float32) for shape in [(3, 4), (4, 2)])
X = RANDOM.uniform(-1, 1, (10, 3))


def save(path, graph, **weights):
    model = parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g ' + graph)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    onnx.save(model, path)
    return path


def network(path):
    graph = """(float[rows, 3] x) => (float[rows, 4] hidden, float[rows, 2] y) {
        dense = MatMul(x, w)
        hidden = Relu(dense)
        y = MatMul(hidden, v) }"""
    return save(path, graph, w=W, v=V)


def run_network(x, v=V):
    hidden = np.maximum(x @ W, 0)
    return hidden, hidden @ v


def descend(x, targets, rate, steps):
    """V after SGD on the squared error, and each step's loss."""
    v, losses, hidden = V.astype(float), [], run_network(x)[0]
    for _ in range(steps):
        error = hidden @ v - targets
        losses.append((error**2).mean())
        v = v - rate * 2 * hidden.T @ error / error.size
    return v, np.array(losses)


def weights_in(path):
    return {w.name: numpy_helper.to_array(w) for w in onnx.load(path).graph.initializer}
