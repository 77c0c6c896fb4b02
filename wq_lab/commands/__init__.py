"""The `wq` commands: arguments in, the Python API, tables out."""
