"""`fernmark track`."""

import argparse

from edgeruntime.daemon import settings
from edgeruntime.daemon.loop import Daemon


def add_arguments(parser: argparse.ArgumentParser) -> None:
    settings.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    Daemon(settings.from_arguments(arguments)).run()
