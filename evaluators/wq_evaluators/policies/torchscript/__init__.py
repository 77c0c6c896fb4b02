"""Reading and writing TorchScript."""
