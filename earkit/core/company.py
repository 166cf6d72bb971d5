"""How many people a photo shows, for the verbs that expect one."""

import numpy as np

from earkit.core.arrays import Array, Maths

NO_EAR = "no ear was found"
SEVERAL_PEOPLE = "the photo shows {} people; expected one"
# A head without a visible ear is somebody else in the photo from this share of the ear's owner's head area on.
_COMPANY_SHARE = 0.3


def count_people(ear_heads: Array, heads: Array, maths: Maths = np) -> Array:
    """Takes boxes `[n, 4]`: each ear's head, the best ear's first and zeros for none, and all heads of the photo."""

    def equal(some: Array, others: Array) -> Array:
        difference = some[:, None] - others
        return maths.where(maths.sum(difference * difference, -1) > 0, 0.0, 1.0)

    # Each ear without a head may be another person's, and a third ear on one head must be.
    on_same_head = maths.where(areas_of(ear_heads) > 0, maths.sum(equal(ear_heads, ear_heads), -1), 1.0)
    owners = maths.sum(maths.ceil(on_same_head / 2) / on_same_head, 0)
    own_area = maths.sum(areas_of(ear_heads[:1]), 0)
    large = (own_area > 0) & (areas_of(heads) >= _COMPANY_SHARE * own_area)
    company = large & (maths.sum(equal(heads, ear_heads), -1) < 1)
    return maths.ceil(owners - 0.01) + maths.sum(maths.where(company, 1.0, 0.0), 0)


def areas_of(boxes: Array) -> Array:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
