"""What a method of your own is built from."""

from orch_methods.toolkit import *  # noqa: F403
from orch_methods.toolkit import __all__ as __all__
