import numpy as np
import pytest
from PIL import Image

from methods.data import pixels
from methods.data.dataset import open_dataset
from methods.data.example import Example
from methods.data.pixels import Pixels, decode
from methods.data.source import Source
from methods.errors import InputError
from tests.toys import encoded, toy_image

COLOUR = toy_image(0, 0)
GREY = COLOUR.convert("L")
TURNED = Image.Exif()
TURNED[0x0112] = 6


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        pytest.param(encoded(GREY), GREY, id="greyscale"),
        pytest.param(encoded(COLOUR.convert("CMYK"), "TIFF"), COLOUR, id="CMYK"),
        pytest.param(encoded(COLOUR.convert("RGBA")), COLOUR, id="opaque alpha"),
        pytest.param(encoded(Image.new("RGBA", (3, 2))), Image.new("L", (3, 2), 255), id="clear"),
        pytest.param(encoded(COLOUR.rotate(90, expand=True), exif=TURNED), COLOUR, id="EXIF"),
        pytest.param(encoded(Image.fromarray(np.uint16(GREY) * 257)), GREY, id="16 bits"),
    ],
)
def test_an_image_decodes_as_a_viewer_shows_it(content, shown):
    assert np.array_equal(decode(Example(0, "", None, lambda: content)), shown.convert("RGB"))


@pytest.mark.parametrize("content", [b"", b"<html>", encoded(COLOUR, "JPEG")[:-40]])
def test_a_file_that_does_not_decode_is_named(content):
    with pytest.raises(InputError, match=r"cannot decode bird\.jpg"):
        decode(Example(0, "bird.jpg", None, lambda: content))


def test_images_are_decoded_once_and_come_back_whole(data, cold_cache, monkeypatch):
    split = open_dataset(Source(name="toy", path=data)).test
    Pixels(split)
    monkeypatch.setattr(pixels, "_opened", None)
    for image, row in zip(Pixels(split).take(np.array([47, 0, 9])), (47, 0, 9), strict=True):
        assert np.array_equal(image, Image.open(split.examples[row].file))
