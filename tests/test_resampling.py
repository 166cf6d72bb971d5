import io

import numpy as np
import tensorflow as tf
from helpers import encode, noise
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from earkit.graph.stored_photo import StoredPhoto

UPRIGHT = noise(60, 40)


@given(
    st.integers(1, 8),
    st.tuples(st.floats(0, 20), st.floats(0, 15), st.floats(25, 70), st.floats(20, 50)),
    st.tuples(st.integers(2, 70), st.integers(2, 70)),
)
def test_a_turned_photo_is_cut_and_seen_as_the_upright_one(orientation, box, size):
    stored = np.asarray(Image.open(io.BytesIO(encode(UPRIGHT, orientation=orientation))))
    photo, box, size = StoredPhoto(tf.constant(stored), orientation), np.float32(box), tf.constant(size)
    (x0, y0), (x1, y1) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    assert photo.size.numpy().tolist() == [60, 40]
    np.testing.assert_array_equal(photo.crop(box), UPRIGHT[y0:y1, x0:x1])
    np.testing.assert_allclose(photo.view(box, size), StoredPhoto(tf.constant(UPRIGHT)).view(box, size), atol=0.01)
