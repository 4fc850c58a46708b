"""The one place that conjugates gradients."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def value_and_descent(loss: Callable[..., Any], *, has_aux: bool = False) -> Callable[..., Any]:
    """`jax.value_and_grad` with the gradient that optax expects, for complex parameters too.

    For a real loss JAX returns the conjugate of the direction of steepest ascent.

    >>> _, gradient = value_and_descent(lambda z: jnp.abs(z) ** 2)(1 + 2j)
    >>> complex(jnp.round(gradient))
    (2+4j)
    """

    def evaluate(*arguments: Any) -> tuple[Any, Any]:
        value, gradient = jax.value_and_grad(loss, has_aux=has_aux)(*arguments)
        return value, jax.tree.map(jnp.conj, gradient)

    return evaluate
