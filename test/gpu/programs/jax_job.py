"""Makes JAX reserve its memory, and prints how much it says that is."""

import jax

jax.numpy.ones(1000).sum().block_until_ready()
print(jax.devices()[0].memory_stats()["bytes_limit"])
