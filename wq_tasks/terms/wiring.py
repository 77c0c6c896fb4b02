"""Moved."""

from wq_onboard.wiring import *  # noqa: F403
