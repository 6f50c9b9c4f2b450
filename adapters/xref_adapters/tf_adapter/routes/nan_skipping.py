import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.nan_skipping import compositions
from xref_adapters.common.reduction import along_axes
from xref_adapters.tf_adapter import xp

BINDINGS: Bindings = {
    **compositions(xp, tf.cast, tf.argmax),
    "nansum": along_axes(tf.experimental.numpy.nansum),
    "nanprod": along_axes(tf.experimental.numpy.nanprod),
    "nanmean": along_axes(tf.experimental.numpy.nanmean),
}
