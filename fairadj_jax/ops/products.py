"""The three products of a sparse matrix, as one JAX primitive.

Each is the sum Σ w_uv·left_u·right_v over the entries, with one factor left out. So each is linear in both of
its operands, and its transposes are the other two: no derivative, of any order or direction, scatters a
vector per edge. A `custom_vjp` would give reverse mode alone.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from fairadj_jax.ops.graph import Support
from fairadj_jax.ops.kernels import dots_on_entries, times_matrix, times_transpose

Factor = Literal["weights", "left", "right"]

# By the factor left out: the kernel, and the factors that it takes.
_KERNELS: dict[Factor, tuple[Callable[..., Array], tuple[Factor, Factor]]] = {
    "weights": (dots_on_entries, ("left", "right")),
    "left": (times_matrix, ("weights", "right")),
    "right": (times_transpose, ("weights", "left")),
}
_product = Primitive("sparse_product")


def product_without(missing: Factor, support: Support, first: Array, second: Array) -> Array:
    """From the other two factors, in the order weights [C, S], left [rows, D], right [cols, D]."""
    leaves, tree = jax.tree.flatten(support)
    operands = (jnp.asarray(factor, jnp.result_type(first, second)) for factor in (first, second))
    return _product.bind(*operands, *leaves, missing=missing, tree=tree, batches=())


@partial(jax.jit, static_argnames=("missing", "tree", "batches"))
def _evaluate(*operands: Array, missing: Factor, tree: Any, batches: tuple[tuple, ...]) -> Array:
    """`batches` holds the `in_axes` of each vmap around the call, innermost first."""

    def kernel(first: Array, second: Array, *leaves: Array) -> Array:
        return _KERNELS[missing][0](jax.tree.unflatten(tree, leaves), first, second)

    for axes in batches:
        kernel = jax.vmap(kernel, axes)
    return kernel(*operands)


def _shape(*operands: Any, **params: Any) -> Any:
    return jax.make_jaxpr(partial(_evaluate, **params))(*operands).out_avals[0]


def _jvp(operands: Sequence[Array], tangents: Sequence[Any], **params: Any) -> tuple[Array, Array]:
    result = _product.bind(*operands, **params)
    terms = [
        _product.bind(*operands[:place], tangents[place], *operands[place + 1 :], **params)
        for place in (0, 1)
        if not isinstance(tangents[place], ad.Zero)
    ]
    return result, reduce(jnp.add, terms or [jnp.zeros_like(result)])


def _transpose(cotangent: Any, *operands: Any, missing: Factor, **params: Any) -> list[Array | None]:
    position = int(ad.is_undefined_primal(operands[1]))
    names = _KERNELS[missing][1]
    factors = {missing: ad.instantiate_zeros(cotangent), names[1 - position]: operands[1 - position]}
    taken = (factors[name] for name in _KERNELS[names[position]][1])
    result = _product.bind(*taken, *operands[2:], missing=names[position], **params)
    return [result if place == position else None for place in range(len(operands))]


def _batch(batch: Any, operands: Sequence[Array], axes: Sequence, **params: Any) -> tuple[Array, int | None]:
    """Both factors get the batch axis, so that their transposes have it too. The support need not."""
    if all(axis is None for axis in axes):
        return _product.bind(*operands, **params), None
    factors = (batching.bdim_at_front(operands[place], axes[place], batch.size) for place in (0, 1))
    params["batches"] += ((0, 0, *axes[2:]),)
    return _product.bind(*factors, *operands[2:], **params), 0


_product.def_impl(_evaluate)
_product.def_abstract_eval(_shape)
mlir.register_lowering(_product, mlir.lower_fun(_evaluate, multiple_results=False))
ad.primitive_jvps[_product] = _jvp
ad.primitive_transposes[_product] = _transpose
batching.fancy_primitive_batchers[_product] = _batch
