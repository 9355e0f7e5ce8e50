"""Send messages for the user to the logger "whyrec". If the program has configured no handler, they go to stderr."""

import logging
import sys

from whyrec.util.errors import strip_control_characters

_logger = logging.getLogger("whyrec")


class _StderrHandler(logging.Handler):
    """Prints to the current `sys.stderr`, which a progress bar or a notebook may have replaced."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


_stderr_handler = _StderrHandler()


def log_to_stderr() -> None:
    """Print every message on stderr only, even if a library configures the root logger. The commands call this."""
    _logger.addHandler(_stderr_handler)
    _logger.setLevel(logging.INFO)
    _logger.propagate = False


def log_info(message: str) -> None:
    """Log `message` at the level INFO."""
    _log_message(logging.INFO, message)


def log_warning(message: str) -> None:
    """Log `message` at the level WARNING."""
    _log_message(logging.WARNING, message)


def _log_message(level: int, message: str) -> None:
    text = strip_control_characters(message)
    if _logger.hasHandlers():
        _logger.log(level, text, stacklevel=3)  # attribute the record to the caller of the public function
    elif level >= _logger.level and level > _logger.manager.disable:
        # The fallback of `logging` itself would drop every message below WARNING.
        _stderr_handler.handle(logging.makeLogRecord({"msg": text}))
