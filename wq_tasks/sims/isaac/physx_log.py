"""Watches PhysX's log, which is the only place where it says that it has dropped contacts."""

import logging
import re
from contextlib import ExitStack
from typing import Any

_DROPPED = re.compile(r"buffer overflow|will miss interactions|dropped contacts")
_LOGGER = "wq_tasks.physx"


class PhysxLog(logging.Handler):
    """`overflow` is the first such message since this was made, until `cleanup` closes."""

    def __init__(self, cleanup: ExitStack, *, under_isaac_sim: bool) -> None:
        super().__init__()
        self.overflow = ""
        if under_isaac_sim:
            import carb.logging

            kit = carb.logging.acquire_logging()
            cleanup.callback(kit.remove_logger, kit.add_logger(self._from_kit))
            return
        import ovphysx

        logger = logging.getLogger(_LOGGER)
        # PhysX goes on printing its own lines.
        logger.propagate = False
        logger.addHandler(self)
        cleanup.callback(logger.removeHandler, self)
        ovphysx.enable_python_logging(_LOGGER, min_severity=ovphysx.LogLevel.WARNING)
        cleanup.callback(ovphysx.disable_python_logging)

    def emit(self, record: logging.LogRecord) -> None:
        self._read(record.getMessage())

    def _from_kit(self, source: str, level: Any, file: str, line: int, message: str) -> None:
        if "physx" in source.lower():
            self._read(message)

    def _read(self, message: str) -> None:
        if not self.overflow and _DROPPED.search(message):
            self.overflow = " ".join(message.split())
