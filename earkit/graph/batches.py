"""From a function of one photo to one of a batch."""

from collections.abc import Callable

import tensorflow as tf

from earkit.graph.pipeline import Outputs


def for_each(function: Callable[..., Outputs], *batches: tf.Tensor) -> Outputs:
    """Runs one photo at a time, so that a batch needs no more memory than its largest photo."""
    inputs = [tf.TensorSpec(batch.shape[1:], batch.dtype) for batch in batches]
    traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
    outputs = {name: tf.TensorSpec(output.shape, output.dtype) for name, output in traced.structured_outputs.items()}
    return tf.map_fn(
        lambda index: traced(*(batch[index] for batch in batches)),
        tf.range(tf.shape(batches[0])[0]),
        fn_output_signature=outputs,
        parallel_iterations=1,
    )
