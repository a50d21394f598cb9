"""Where a dataset is, and which part of it to use."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from methods.options import Count, Model

BUILT_IN = ("digits", "patterns")


class Selection(Model):
    classes: Count | None = None
    """Keep the first n classes, sorted by folder name or label."""
    train_per_class: Count | None = None
    """Keep the first n training images of each class."""
    test_per_class: Count | None = None
    """Keep the first n test images of each class."""
    validation: Annotated[bool | None, AfterValidator(lambda on: on or None)] = None
    """Test on every fifth training image, and leave the test images unread."""
    image_column: str | None = None
    """Parquet only: the column of images."""
    label_column: str | None = None
    """Parquet only: the column of labels."""


class Source(Selection):
    """A dataset with exactly one of `path` and `builtin`."""

    name: str
    path: Path | None = None
    builtin: str | None = None
    profile: str | None = None
    """The profile that put this folder in the place of the spec's own."""

    @property
    def identity(self) -> dict[str, Any]:
        """What a cell id knows of the data. The path is left out, so data can move."""
        hidden = {"path", "name", "profile"} if self.builtin else {"path"}
        return self.model_dump(exclude=hidden, exclude_none=True)
