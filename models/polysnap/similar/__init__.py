"""From a few outlined objects to the others of their kind: in one picture, or in all of a project's."""

from polysnap.similar.classes import FEWEST_EXAMPLES, Classes
from polysnap.similar.labelled import LabelledPicture
from polysnap.similar.one_picture import find_kinds, find_similar
from polysnap.similar.suggestions import THRESHOLD, Suggestion, Suggestions

__all__ = [
    "FEWEST_EXAMPLES",
    "THRESHOLD",
    "Classes",
    "LabelledPicture",
    "Suggestion",
    "Suggestions",
    "find_kinds",
    "find_similar",
]
