def monitor() -> None:
    raise NotImplementedError
