"""Parses the command line and runs one command. Nothing heavy is imported until the command is known."""

import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Sequence
from io import TextIOWrapper
from pkgutil import resolve_name
from types import FrameType

from panelsift_cli.arguments import build_parser

FAILED, BAD_INPUT, UNREACHABLE, INTERRUPTED = 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, TextIOWrapper):  # not every terminal can write every name
        sys.stdout.reconfigure(errors="backslashreplace")
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        """Every stop is a Ctrl-C, so that a stopped command leaves no job for the next one to resume."""
        if frame and frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            # An exception here can leave the import lock held, and the service's threads would wait for ever.
            threading.Timer(0.005, os.kill, [os.getpid(), number]).start()
            return
        received.append(number)
        if len(received) == 1 or number == signal.SIGINT:  # only a person may cut the tidying up short
            raise KeyboardInterrupt

    # Under nohup, a hang-up is ignored, and stays so.
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    caught = [number for number, handler in before.items() if handler in (signal.SIG_DFL, signal.default_int_handler)]
    for number in caught:
        signal.signal(number, interrupt)
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return 128 + received[0] if received else INTERRUPTED
    finally:
        for number in caught:
            if signal.getsignal(number) is interrupt:
                signal.signal(number, before[number])


def _run(arguments: Namespace) -> int:
    from panelsift.base.errors import InputError
    from panelsift_cli.messages import error_in_flags
    from panelsift_cli.terminal import printable
    from panelsift_client import ApiError, ClientError, JobFailedError, UnreachableError

    try:
        resolve_name(f"panelsift_cli.{arguments.command}")(arguments)
    except BrokenPipeError:  # as under `| head`
        sys.stdout = None
    except (ClientError, InputError, OSError) as error:
        print(f"panelsift: {printable(error_in_flags(error, arguments))}", file=sys.stderr)
        if isinstance(error, UnreachableError):
            return UNREACHABLE
        if isinstance(error, JobFailedError) or (isinstance(error, ApiError) and error.status >= 429):
            return FAILED
        return BAD_INPUT
    return 0
