class Calls:
    limit: int
    rows: int
    forgotten: int
    serial: int
    def __init__(self, limit: int) -> None: ...
    def rows_of(self, serial: int) -> int: ...
