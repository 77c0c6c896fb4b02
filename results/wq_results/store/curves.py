"""Training curves as TensorBoard event files, written without importing torch."""

import io
import time
from collections.abc import Mapping, Sequence

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from wq_common.files import Location, on_disk, write_atomically
from wq_results.store.run import Run

# A step, and the scalars at it.
type Point = tuple[int, Mapping[str, float]]


def curves_folder(run: Run, trial_id: str) -> Location:
    return run.root / "tensorboard" / trial_id


def write_curves(folder: Location, points: Sequence[Point]) -> None:
    """Write scalars by step into one file, named after its last step so that files sort."""
    data, now = io.BytesIO(), time.time()
    records = RecordWriter(data)
    records.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
    for step, scalars in points:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        event = Event(wall_time=now, step=step, summary=Summary(value=values))
        records.write(event.SerializeToString())
    write_atomically(_file(folder, points[-1][0]), data.getvalue())


def read_point(folder: Location, step: int) -> dict[str, float]:
    """Return the scalars at a step that ends a file, or none if that file is lost."""
    file = _file(folder, step)
    return _merged([file] if file.is_file() else []).get(step, {})


def read_curves(folder: Location) -> list[Point]:
    """Return every point, in order."""
    files: list[Location] = [*folder.glob("events.out.tfevents.*")]
    return sorted(_merged(sorted(files, key=lambda file: file.name)).items())


def _merged(files: Sequence[Location]) -> dict[int, dict[str, float]]:
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    points: dict[int, dict[str, float]] = {}
    for event in (e for file in files for e in LegacyEventFileLoader(str(on_disk(file))).Load()):
        for value in event.summary.value:
            points.setdefault(event.step, {})[value.tag] = value.simple_value
    return points


def _file(folder: Location, step: int) -> Location:
    return folder / f"events.out.tfevents.{step:010d}"
