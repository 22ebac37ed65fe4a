import copy
import io
import pickle
import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ketformer as kf
from ketformer.backends import Noisy, Qiskit

torch = pytest.importorskip("torch")

KEY = jax.random.key(0)
LAYERS = {
    "photonic": kf.nn.PhotonicAttention(2, n_heads=2, key=KEY),
    "softmax": kf.nn.SoftmaxAttention(2, key=KEY),
    "gaussian": kf.nn.GaussianAttention(2, n_memories=2, key=KEY),
    "eqsam": kf.nn.EQSAM(n_qubits=2, n_memories=2, n_tokens=3, n_classes=3, n_layers=1, key=KEY),
}


class Own(eqx.Module):
    """Has names that torch.nn.Module uses too, a table of whole numbers, and an output that its gradient reads."""

    forward: dict
    order: np.ndarray

    def __call__(self, tokens, backend, *, power=1):
        return jnp.exp(power * tokens[..., self.order] * self.forward["training"])


def own(weights=(0.5, -1.0)):
    return kf.torch.wrap(Own({"training": jnp.array(weights)}, np.array([1, 0])))


@pytest.fixture
def x():
    return torch.randn(4, 3, 2, generator=torch.Generator().manual_seed(0))


def gradients(module, x, **options):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(module(x, **options).sin().sum(), [x, *module.parameters()])


@pytest.mark.parametrize("name", LAYERS)
def test_values_are_the_layers_and_gradients_agree_with_finite_differences(name, x):
    module = kf.torch.wrap(LAYERS[name])
    np.testing.assert_allclose(module(x).detach(), eqx.filter_jit(LAYERS[name])(x.numpy()), atol=1e-6)
    single, names = gradients(module, x), dict(module.double().named_parameters())

    def of_everything(x, *weights):
        return torch.func.functional_call(module, dict(zip(names, weights, strict=True)), x)

    assert torch.autograd.gradcheck(of_everything, (x.double().requires_grad_(), *names.values()))
    torch.testing.assert_close(single, gradients(module, x.double()), check_dtype=False, atol=1e-4, rtol=1e-4)


class Rotation(eqx.Module):
    def __call__(self, angles, backend):
        return backend.expectations(kf.circuit.prepare(kf.circuit.templates.rotations(1, "ry"), angles), ["Z"])


def test_second_derivatives_of_a_circuit_are_right():
    x = torch.tensor([[0.3], [-1.2]])
    second = torch.autograd.functional.hessian(lambda x: kf.torch.wrap(Rotation())(x.sin()).sum(), x)
    torch.testing.assert_close(second, torch.autograd.functional.hessian(lambda x: x.sin().cos().sum(), x))


class Native(torch.nn.Module):
    """`own()`, in PyTorch's operations."""

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor([0.5, -1.0]))

    def forward(self, tokens, *, power=1):
        return (power * tokens.flip(-1) * self.weights).exp()


def loss(module):
    return lambda x: module(x.sin()).square().sum()


def for_each_sample(module, x):
    gradient = torch.func.grad(lambda weights, x: torch.func.functional_call(module, weights, x).sum())
    return list(torch.vmap(gradient, (None, 0))(dict(module.named_parameters()), x).values())


def forward_over_reverse(module, x):
    with torch.autograd.forward_ad.dual_level():
        x = torch.autograd.forward_ad.make_dual(x.clone().requires_grad_(), x.cos())
        return torch.autograd.forward_ad.unpack_dual(torch.autograd.grad(loss(module)(x), x)[0]).tangent


def compiled_step(module, x, **options):
    torch.compile(lambda: module(x, power=2).sum().backward(), **options)()
    return [weights.grad for weights in module.parameters()]


def checkpointed(module, x):
    output = torch.utils.checkpoint.checkpoint(module, x, use_reentrant=False)
    return torch.autograd.grad(output.sin().sum(), module.parameters())


def traced(module, x):
    with torch.no_grad():
        module = torch.jit.trace(module, x[:1])
    return gradients(module, x)


TOOLS = {
    "hessian": lambda module, x: torch.autograd.functional.hessian(loss(module), x),
    "func.hessian": lambda module, x: torch.func.hessian(loss(module))(x),
    "jacfwd twice": lambda module, x: torch.func.jacfwd(torch.func.jacfwd(loss(module)))(x),
    "jacrev under no_grad": lambda module, x: torch.no_grad()(torch.func.jacrev(module))(x),
    "vmap of grad": for_each_sample,
    "forward over reverse": forward_over_reverse,
    "checkpoint": checkpointed,
    "autocast": lambda module, x: torch.autocast("cpu")(gradients)(module, x.bfloat16()),
    "meta": lambda module, x: module.to("meta")(x.to("meta")).shape,
    "trace": traced,
    "export": lambda module, x: gradients(torch.export.export(module, (-x,)).module(), x),
    "one graph": lambda module, x: gradients(torch.compile(module, fullgraph=True, backend="aot_eager"), x),
    "compiled step": lambda module, x: compiled_step(module, x, backend="eager"),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # PyTorch's, about itself
@pytest.mark.parametrize("tool", TOOLS)
def test_pytorchs_tools_give_what_they_give_for_its_own_operations(tool, x):
    torch.testing.assert_close(TOOLS[tool](own(), x), TOOLS[tool](Native(), x))


def test_a_compiled_layer_follows_its_backend(x):
    module = kf.torch.wrap(LAYERS["photonic"]).requires_grad_(False)
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(x), module(x))
    module.backend = Noisy(shots=50)
    assert not torch.equal(compiled(x), compiled(x))


def test_the_backward_pass_does_not_run_the_layer_again(x):
    calls = []

    class Counted(eqx.Module):
        def __call__(self, tokens, backend):
            jax.debug.callback(lambda: calls.append(1))
            return jnp.sin(tokens)

    gradients(kf.torch.wrap(Counted()), x)
    assert len(calls) == 1


def test_masks_and_sources_reach_the_layer(x):
    layer, mask = LAYERS["softmax"], torch.tensor([[True, True, False]] * 4)
    module, sources = kf.torch.wrap(layer), x.flip(0).requires_grad_()
    output = module(x, sources=sources, mask=mask, causal=True)
    expected = eqx.filter_jit(layer)(x.numpy(), sources=x.flip(0).numpy(), mask=mask.numpy(), causal=True)
    np.testing.assert_allclose(output.detach(), expected, atol=1e-6)
    output.sum().backward()
    assert torch.equal(sources.grad.ne(0).all(-1), mask)
    weights = module.attention(x, mask=mask.numpy())
    assert torch.equal(weights[:, 0, 0] > 0, mask)


def test_parameters_have_their_equinox_names_and_state_dict_restores_them(x):
    first, second = (
        kf.torch.wrap(kf.nn.PGKET(n_tokens=3, token_width=2, n_classes=2, n_modes=2, key=jax.random.key(seed)))
        for seed in (0, 1)
    )
    assert {"encoder.0.attention.theta", "head"} < dict(first.named_parameters()).keys()
    torch.save(first.state_dict(), file := io.BytesIO())
    with torch.no_grad():
        assert not torch.equal(first(x), second(x))
        second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        for twin in second, copy.deepcopy(first), pickle.loads(pickle.dumps(first)), kf.torch.wrap(first.unwrap()):
            assert torch.equal(twin(x), first(x))


def test_a_users_own_module_keeps_all_its_arrays(x):
    module = own()
    assert list(module.state_dict()) == ["order", "forward_.training_"]
    torch.testing.assert_close(module(x, power=2), (2 * x.flip(-1) * torch.tensor([0.5, -1])).exp())


def test_complex_gradients_follow_pytorchs_convention(x):
    with jax.enable_x64():
        module = own((0.5j, 1 - 1j))
    weights = module.forward_.training_
    assert torch.autograd.gradcheck(lambda x, _: module(x), (x[:1].double().requires_grad_(), weights))


def test_training_in_place_equals_pytorchs_own_and_leaves_the_layer_alone(x):
    layer = LAYERS["softmax"]
    module, before = kf.torch.wrap(layer), np.array(layer.query)
    twin = copy.deepcopy(module)

    def by_hand(x):
        return torch.nn.functional.scaled_dot_product_attention(x @ twin.query, x @ twin.key, x @ twin.value)

    for function, owner in (module, module), (by_hand, twin):
        optimizer = torch.optim.SGD(owner.parameters(), 0.01, momentum=0.9)
        for _ in range(30):
            optimizer.zero_grad(set_to_none=False)
            (function(x).square().mean() + function(2 * x).mean()).backward()
            optimizer.step()
    torch.testing.assert_close(module.state_dict(), twin.state_dict())
    np.testing.assert_array_equal(layer.query, before)
    assert np.abs(module.unwrap().query - before).max() > 0.01


def test_memory_is_shared_and_writes_in_place_cannot_spoil_a_gradient(x):
    from ketformer.torch.autograd import _shared

    x = x.repeat(1000, 1, 1)  # small results are copied
    assert jax.device_put(_shared(x)).unsafe_buffer_pointer() == x.data_ptr()
    module = own()
    expected = torch.autograd.grad(module(x).sum(), module.parameters())
    torch.testing.assert_close(torch.autograd.grad(module(x).add_(1).sum(), module.parameters()), expected)
    output = module(x)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


def test_any_layout_in_memory_gives_the_same(x):
    module, x = own(), x[:1].expand(4, 3, 2)
    unaligned = torch.cat([torch.zeros(1), x.flatten()])[1:].view_as(x)
    for view in x, x.mT.contiguous().mT, x.repeat_interleave(2, -1)[..., ::2], unaligned:
        torch.testing.assert_close(gradients(module, view), gradients(module, x.contiguous()), rtol=0, atol=0)


def test_gradients_go_only_where_they_are_wanted(x):
    module = own()
    with torch.no_grad():
        assert not module(x).requires_grad
    with torch.inference_mode():
        assert not module(x).requires_grad
    assert not module.requires_grad_(False)(x).requires_grad
    module(x.requires_grad_()).sum().backward()
    assert x.grad.ne(0).all()
    assert module.forward_.training_.grad is None


def test_the_output_has_the_widest_type_and_jax_keeps_its_own(x):
    assert own()(x.double()).dtype == own().double()(x).dtype == torch.float64
    assert own()(x.bfloat16()).dtype == torch.float32
    assert own().half()(x.half()).dtype == torch.float16
    assert jnp.ones(1).dtype == np.float32


@pytest.mark.parametrize("name", ["eqsam", "photonic"])
def test_noise_is_fresh_at_each_call_and_replays_from_pytorchs_seed(name, x):
    module = kf.torch.wrap(LAYERS[name], Noisy(shots=50, depolarizing=0.1, photon_loss=0.1))
    torch.manual_seed(0)
    first, second = module(x), module(x)
    torch.manual_seed(0)
    assert torch.equal(module(x), first)
    assert not torch.equal(first, second)
    assert first.dtype == torch.float32
    first.sum().backward()
    assert all(weights.grad.isfinite().all() and weights.grad.any() for weights in module.parameters())


def test_a_sampler_answers_but_gives_no_gradients(x):
    module = kf.torch.wrap(LAYERS["eqsam"])
    with torch.no_grad():
        exact = module.attention(x[:1])
        module.backend = Qiskit(pytest.importorskip("qiskit.primitives").StatevectorSampler(seed=0), 4096)
        torch.testing.assert_close(module.attention(x[:1]), exact, atol=0.05, rtol=0)
    with pytest.raises(ValueError, match="no gradients"):
        module(x)


def test_parameter_shift_gives_gradients_on_a_sampler():
    sampler = pytest.importorskip("qiskit.primitives").StatevectorSampler(seed=np.random.default_rng(0))
    module, x = kf.torch.wrap(Rotation(), Qiskit(sampler, 4096, gradient="parameter-shift")), torch.tensor([[0.8]])
    output = module(x.requires_grad_())
    assert module.backend.usage.circuits == 1
    torch.testing.assert_close(torch.autograd.grad(output, x)[0], -x.sin(), atol=0.04, rtol=0)
    assert module.backend.usage.circuits <= 4


def test_mistakes_get_a_message(x):
    module = kf.torch.wrap(LAYERS["softmax"])
    with pytest.raises(TypeError, match="fitted classifier's model_, but got a EQSAMClassifier"):
        kf.torch.wrap(kf.EQSAMClassifier())
    with pytest.raises(TypeError, match="backend must be"):
        kf.torch.wrap(LAYERS["softmax"], "noisy")
    with pytest.raises(ValueError, match=r"Expected tokens of shape .* but got \(4, 2, 3\)"):
        module(x.mT)
    with pytest.raises(ValueError, match="but got floats"):
        module(x, mask=torch.ones(4, 3))
    with pytest.raises(RuntimeError, match="need the Exact backend"):
        torch.autograd.functional.hessian(loss(kf.torch.wrap(own().unwrap(), Noisy(shots=10))), x)
    with pytest.raises(RuntimeError, match="this process does not have"):
        torch.ops.ketformer.run("saved elsewhere", [x])


def test_pytorch_is_needed_only_by_the_wrapper():
    script = "import sys; sys.modules['torch'] = None; import ketformer as kf; kf.nn; dir(kf); print('fine'); kf.torch"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "fine\n"
    assert 'pip install ".[torch]"' in result.stderr
