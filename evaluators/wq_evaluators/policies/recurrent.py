"""Moved."""

from wq_onboard.networks import *  # noqa: F403
