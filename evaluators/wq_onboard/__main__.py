"""In a bundle, `python -m wq_runtime` replays its test vectors."""

from pathlib import Path

from .controller import Controller

if __name__ == "__main__":
    print(f"The test vectors are met, to {Controller(Path(__file__).parents[1]).check():.1g}.")
