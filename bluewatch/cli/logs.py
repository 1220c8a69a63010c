"""Logging. The worker writes one JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def quiet_libraries() -> None:
    """Commands other than the worker report by messages. Failures reach them as exceptions."""
    for name in ("aiokafka", "asyncio", "pipeline"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("pipeline").setLevel(level.upper())
    if level == "debug":
        # Never aiokafka's own debug level, at which it prints the login.
        logging.getLogger("aiokafka").setLevel(logging.INFO)
