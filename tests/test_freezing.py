import numpy as np
import tensorflow as tf
import tf_keras

from earkit.graph.freezing import frozen


def test_a_frozen_network_has_no_batch_norm_and_gives_the_same():
    layers = tf_keras.layers
    pixels = layers.Input([None, None, 3])
    shared = layers.Conv2D(4, 3)
    start = layers.BatchNormalization()(layers.Conv2D(4, 3, use_bias=False)(pixels))
    read_twice = layers.Conv2D(4, 1)(start)
    ends = [shared(start), shared(-start), layers.DepthwiseConv2D(3, depth_multiplier=2)(start), read_twice, start * 2]
    model = tf_keras.Model(pixels, [read_twice, *(layers.BatchNormalization()(end) for end in ends)])
    random = np.random.default_rng(0)
    model.set_weights([random.uniform(0.1, 1, weight.shape) for weight in model.weights])

    spec = tf.TensorSpec([1, None, None, 3])
    network = tf.function(frozen(model, spec)).get_concrete_function(spec)
    assert "FusedBatchNorm" not in {node.op[:14] for node in _all_nodes(network.graph.as_graph_def())}
    photo = tf.constant(random.normal(size=(1, 9, 8, 3)), tf.float32)
    for got, expected in zip(network(photo), model(photo), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


def _all_nodes(graph):
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
