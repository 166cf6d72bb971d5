"""An ear's quality: the chance that it is recognised against a good photo of the same person."""

import tensorflow as tf
import tf_keras


def assessor_inputs(capture: tf.Tensor, evidence: tf.Tensor) -> tf.Tensor:
    """The bends let a linear model treat a field's extremes apart: too little detail is blur, and too much is noise."""
    return tf.concat([capture, tf.minimum(capture, -1), tf.maximum(capture, 1), evidence], axis=1)


class Assessor(tf_keras.layers.Layer):
    """A logistic model of an ear's capture and of the embedder's `evidence`. It is fitted after training."""

    def __init__(self) -> None:
        super().__init__(dtype="float32", trainable=False)

    def build(self, shape: tf.TensorShape) -> None:
        self.factors = self.add_weight("factors", [shape[-1]], initializer="zeros", trainable=False)
        self.bias = self.add_weight("bias", [1], initializer="zeros", trainable=False)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(tf.reduce_sum(inputs * self.factors, axis=1) + self.bias)
