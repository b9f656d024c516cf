"""Sessions on PyTorch modules. `scripts/install-deps torch` installs what they need."""

import copy

import models
import pytest
from support import assert_close

import trefoil

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")  # the exporter's own


def test_inference_and_training_are_pytorchs(tmp_path):
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(1, 2, 3), torch.nn.BatchNorm2d(2), torch.nn.Flatten()
    module = torch.nn.Sequential(*layers, torch.nn.Linear(8, 3))
    x, labels = torch.randn(6, 1, 4, 4) + 1, torch.arange(6) % 3
    before = copy.deepcopy(module)
    with trefoil.Session(module, x[:1], mode="sim", progress=False) as session:
        assert_close(session.run(None, x)[0], copy.deepcopy(module).eval()(x).detach())
        options = {"loss": "cross-entropy", "optimizer": trefoil.SGD(0.1)}
        session.train(x, labels, save_trained=tmp_path / "new.onnx", **options)

    for name, value in before.state_dict().items():
        assert torch.equal(module.state_dict()[name], value)
    torch.nn.functional.cross_entropy(module(x), labels).backward()
    torch.optim.SGD(module.parameters(), 0.1).step()
    trained = models.weights_in(tmp_path / "new.onnx")
    assert set(module.state_dict()) - set(trained) == {"1.num_batches_tracked"}
    for name, value in trained.items():
        assert_close(value, module.state_dict()[name])


class Lookup(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(5, 2)

    def forward(self, ids, scale):
        return self.table(ids) * scale


def test_an_example_may_have_names_or_be_a_tuple():
    module, feed = Lookup().eval(), {"ids": torch.tensor([4, 0, 2]), "scale": torch.rand(3, 1)}
    for example in {name: x[:2] for name, x in feed.items()}, tuple(feed.values()):
        with trefoil.Session(module, example, mode="sim") as session:
            assert_close(session.run(None, feed)[0], module(**feed).detach())
            with pytest.raises(trefoil.RangeError, match="outside the rows"):
                session.run(None, feed | {"ids": torch.tensor([4, 5, 2])})
            session.run(None, feed)
