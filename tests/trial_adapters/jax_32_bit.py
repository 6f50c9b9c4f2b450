import jax.numpy as jnp
import numpy as np

from xref.adapter import Adapter

adapter = Adapter("1", {"add": jnp.add}, to_tensor=jnp.asarray, to_array=np.asarray)
