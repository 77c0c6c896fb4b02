"""Moved."""

from wq_onboard.contract import *  # noqa: F403
