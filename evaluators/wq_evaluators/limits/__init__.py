"""Breaking points by search, with far fewer episodes than every rung would take."""
