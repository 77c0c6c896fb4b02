"""Reading and writing policy files. Only the modules for torch's own formats import torch."""
