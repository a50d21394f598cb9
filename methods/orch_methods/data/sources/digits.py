"""The handwritten digits that ship with scikit-learn: 1,797 images of 8x8 pixels.

Made by E. Alpaydin and C. Kaynak (Optical Recognition of Handwritten Digits, UCI, 1998).
"""

from functools import partial

import numpy as np

from orch_methods.data.sources.example import UNSPLIT, Example, Listing

PGM_HEADER = b"P5 8 8 255\n"


def list_digits() -> Listing:
    return {UNSPLIT: _examples}


def _examples() -> list[Example]:
    from sklearn.datasets import load_digits

    ink, labels = load_digits(return_X_y=True)  # ink counts from 0 to 16
    pixels = np.round(ink * 255 / 16).astype(np.uint8)
    return [
        Example(int(label), f"digit {row}", None, partial(bytes, PGM_HEADER + image.tobytes()))
        for row, (image, label) in enumerate(zip(pixels, labels, strict=True))
    ]
