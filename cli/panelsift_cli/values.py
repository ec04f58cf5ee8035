"""Reads what is typed after a flag."""

import csv
import json
import re
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def number(text: str) -> float:
    """Finite, since JSON has no other."""
    if not abs(value := float(text)) < float("inf"):
        raise ValueError(text)
    return value


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise ArgumentTypeError(f"{text!r} is not two names joined by =, with no spaces round it")
    return name, value


def by_name(pairs: list[tuple[str, str]]) -> dict[str, list[str]]:
    return {name: [value for other, value in pairs if other == name] for name, _ in pairs}


def threshold(text: str) -> dict[str, Any]:
    if text == "youden":
        return {"rule": text}
    if not (given := re.fullmatch(r"(sensitivity|specificity|fixed)=(\d*\.?\d+)", text)):
        raise ArgumentTypeError(f"{text!r} is not like youden, sensitivity=0.9, specificity=0.95 or fixed=0.5")
    return {"rule": given[1], "target": float(given[2])}


def names_file(path: str) -> list[str]:
    """Names on lines of their own, or between commas or tabs. A # starts a remark."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        lines = re.sub(r"(?m)(^|\s)#.*", "", text).replace("\t", ",").splitlines()
        names = [name for row in csv.reader(lines, skipinitialspace=True) for cell in row if (name := cell.strip())]
    except OSError as error:
        raise ArgumentTypeError(str(error)) from error
    except (UnicodeError, csv.Error) as error:
        raise ArgumentTypeError(
            f"{path!r} is not plain text. Save it as CSV UTF-8, with a name on each line"
        ) from error
    if not names:
        raise ArgumentTypeError(f"{path!r} holds no names")
    return names


def json_file(path: str) -> dict[str, Any]:
    try:
        return json_object(Path(path).read_bytes())
    except OSError as error:
        raise ArgumentTypeError(str(error)) from error


def json_object(text: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise ArgumentTypeError(f"not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise ArgumentTypeError("the JSON must be an object, in braces")
    return value
