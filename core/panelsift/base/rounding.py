"""Rounding for reports and the terminal. It imports nothing heavy, since a remote command uses it too."""


def rounded(value: float, digits: int, whole: float = 1) -> str:
    """Only 0 and `whole` read as themselves, since either can mean perfect. A value near one gets another digit."""
    if not 0 < value < whole or 0 < round(value, digits) < whole:
        return f"{value:z.{digits}f}"
    digits += 1
    step = 10**-digits
    return f"< {step:.{digits}f}" if value < step else f"{min(value, whole - step):.{digits}f}"
