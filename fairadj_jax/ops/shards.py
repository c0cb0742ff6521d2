"""Running a kernel on each device's share of its work. Without a mesh, these are plain calls."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "shards"
_SPLIT, _WHOLE = PartitionSpec(AXIS), PartitionSpec()

Kernel = Callable[[Any, Any], Array]


def num_shards(mesh: Mesh | None) -> int:
    return 1 if mesh is None else mesh.size


def map_over_shards(mesh: Mesh | None, kernel: Kernel, split: Any, whole: Any) -> Array:
    """`kernel(split, whole)`, where `split` and the result are divided along their first axis."""
    return _shard_map(mesh, kernel, _SPLIT)(split, whole)


def sum_over_shards(mesh: Mesh | None, kernel: Kernel, split: Any, whole: Any) -> Array:
    """The sum of `kernel(share, whole)` over the shares of `split`, on every device."""

    def summed(share: Any, whole: Any) -> Array:
        return kernel(share, whole) if mesh is None else jax.lax.psum(kernel(share, whole), AXIS)

    return _shard_map(mesh, summed, _WHOLE)(split, whole)


def replicate(mesh: Mesh | None, array: Array) -> Array:
    """Inside jit: gather an array onto every device."""
    return array if mesh is None else jax.lax.with_sharding_constraint(array, NamedSharding(mesh, _WHOLE))


def put_split(mesh: Mesh | None, array: np.ndarray) -> Array:
    """Give each device its share of a host array's first axis."""
    if mesh is None:
        return jax.device_put(array)
    return jax.make_array_from_callback(array.shape, NamedSharding(mesh, _SPLIT), array.__getitem__)


def to_host(array: Array) -> np.ndarray:
    """The whole array, even if other processes hold parts of it. Then they must all call this."""
    if array.is_fully_addressable or array.is_fully_replicated:
        return np.asarray(array)
    return multihost_utils.process_allgather(array, tiled=True)


def _shard_map(mesh: Mesh | None, kernel: Kernel, result: PartitionSpec) -> Kernel:
    if mesh is None:
        return kernel
    # The kernels have their own gradients, so nothing is differentiated through the map.
    return jax.shard_map(kernel, mesh=mesh, in_specs=(_SPLIT, _WHOLE), out_specs=result, check_vma=False)
