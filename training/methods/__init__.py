"""The training methods of the two studies, one to a file."""

from .cross_labelling import CrossLabelling
from .fgm import Fgm
from .method import Method
from .r_drop import RDrop
from .replay import Replay
from .swapping import Swapping


class Methods(Replay, CrossLabelling, Swapping, RDrop, Fgm):
    """Every method, in the order in which they act."""


METHODS = [method for method in Methods.__bases__ if issubclass(method, Method)]
