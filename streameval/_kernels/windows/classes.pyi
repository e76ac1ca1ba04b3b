from ..input.codebook import Codebook

class Admission:
    names: Codebook
    classes: Codebook
    since: dict[int, int]
    labelled: set[int]
    def __init__(self, names: Codebook, classes: Codebook) -> None: ...
    def reset(self) -> None: ...
