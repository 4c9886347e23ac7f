import subprocess

import pytest

from fernmark import cli


@pytest.fixture
def in_process(capfd, monkeypatch, tmp_path):
    """Runs the command like `processes.fernmark`, but in `tmp_path` and without the cost of starting Python."""

    def run(*words):
        capfd.readouterr()
        try:
            code = cli.run(list(map(str, words)))
        except SystemExit as exit:
            code = exit.code
        return subprocess.CompletedProcess(words, code, *capfd.readouterr())

    monkeypatch.chdir(tmp_path)
    return run
