"""oneDNN's products against float64, whichever processor this is."""

import copy

import pytest
import torch
import transformers
from support import models

from biasdial.models.packed import products

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@pytest.fixture(autouse=True)
def always_onednn(monkeypatch):
    monkeypatch.setattr(products, "USES_ONEDNN", True)
    monkeypatch.setattr(products, "SMALLEST_MATRIX", 1)


@pytest.mark.parametrize("layer", [torch.nn.Linear(24, 40), torch.nn.Linear(24, 1, False), transformers.Conv1D(40, 24)])
@pytest.mark.parametrize("shape", [(24,), (1, 24), (3, 5, 24), (0, 24)])
def test_a_layer_and_its_gradients_are_those_of_float64(layer, shape):
    torch.manual_seed(0)
    ours, exact, inputs = copy.deepcopy(layer), copy.deepcopy(layer).double(), torch.randn(shape)
    products.reroute_products(ours)
    found = []
    for each, given in ((ours, inputs.clone()), (exact, inputs.double())):
        outputs = each(given.requires_grad_())
        found.append([outputs, *torch.autograd.grad(outputs.sum() + outputs.sin().sum(), [given, *each.parameters()])])
    assert ("_Product" in found[0][0].grad_fn.name()) == bool(inputs.numel())
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-5, check_dtype=False)


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_a_network_keeps_its_loss_its_gradients_and_its_saved_form(name, tmp_path):
    plain, ids = models.network(name).eval(), torch.arange(3, 27).reshape(2, 12)
    ours = copy.deepcopy(plain)
    products.reroute_products(ours)
    losses = [each(ids, labels=ids).loss for each in (ours, plain)]
    sum(losses).backward()
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*([weight.grad for weight in each.parameters()] for each in (ours, plain)))
    ours.save_pretrained(tmp_path)
    torch.testing.assert_close(type(plain).from_pretrained(tmp_path).state_dict(), plain.state_dict())


def test_a_lower_precision_that_was_asked_for_is_kept():
    with torch.autocast("cpu", torch.bfloat16):
        assert products.linear(torch.ones(2, 8), torch.ones(4, 8)).dtype == torch.bfloat16
