"""Moved."""

from wq_onboard.frames import *  # noqa: F403
