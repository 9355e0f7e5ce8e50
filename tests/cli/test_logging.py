"""Messages go to stderr by default, and a program's logging configuration controls them."""

import sys

import pytest

from tests.conftest import run_command
from whyrec.util.messages import log_info, log_warning

SCRIPT = f"""
import logging, sys
from whyrec.cli import main
from whyrec.util import messages
def log_both_levels():
    messages.{log_info.__name__}("100%s done\\x1b")
    messages.{log_warning.__name__}("no torch")
"""
BOTH_MESSAGES = "100%s done \nno torch\n"


@pytest.mark.parametrize(
    ("statements", "expected_stdout", "expected_stderr"),
    [
        ("log_both_levels()", "", BOTH_MESSAGES),
        ("logging.getLogger('whyrec').setLevel('WARNING'); log_both_levels()", "", "no torch\n"),
        ("logging.disable(); log_both_levels()", "", ""),
        ("logging.basicConfig(stream=sys.stdout); log_both_levels()", "WARNING:whyrec:no torch\n", ""),
        (
            "logging.basicConfig(stream=sys.stdout, level='INFO', format='%(message)s'); log_both_levels()",
            BOTH_MESSAGES,
            "",
        ),
        ("logging.basicConfig(stream=sys.stdout); main(log_both_levels)", "", BOTH_MESSAGES),
    ],
    ids=["default", "logger level", "disabled", "root handler", "root handler at INFO", "command"],
)
def test_logging_configuration_controls_messages(statements, expected_stdout, expected_stderr):
    process = run_command(sys.executable, "-c", SCRIPT + statements)
    assert (process.stdout, process.stderr) == (expected_stdout, expected_stderr)
