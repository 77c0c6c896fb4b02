"""What a training environment did for a few steps, kept to check a task file against."""

import io
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError

# A file of this name vouches for the policies beside it.
TRACE_FILE = "port.trace"
_FORMAT_VERSION = 1
_MOST_BYTES = 2**28

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class PortTrace:
    """T control steps of N robots with J joints and B bodies, from a reset on, without noise.

    Arrays are (T, N, ...) unless noted, and quaternions are wxyz. A step's action follows its
    observation, and its targets follow that action.
    """

    control_dt_s: float
    joints: list[str]
    bodies: list[str]
    age: NDArray[np.int64]
    base_pos_w: Floats
    base_quat_w: Floats
    com_lin_vel_w: Floats
    base_ang_vel_w: Floats
    joint_pos: Floats
    joint_vel: Floats
    body_quat_w: Floats
    body_com_w: Floats
    command: Floats  # 0 wide if the environment does not tell
    obs: Floats
    policy_action: Floats  # 0 wide without a policy
    action: Floats
    position_target: Floats
    velocity_target: Floats
    body_mass_kg: Floats  # (N, B)
    joint_range: Floats  # (N, J, 2)
    armature: Floats  # (N, J), as are the rest
    stiffness: Floats
    damping: Floats
    effort_limit_nm: Floats

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, format_version=_FORMAT_VERSION, **vars(self))
        return file.getvalue()

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise WqError(f"there is no trace file {path}")
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise WqError(f"{path} holds more than {_MOST_BYTES // 2**20} MiB")
            with np.load(path, allow_pickle=False) as kept:
                if (version := kept["format_version"]) != _FORMAT_VERSION:
                    raise WqError(f"{path} has format {version}; upgrade wq-lab to read it")
                parts = {field.name: kept[field.name] for field in fields(cls)}
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
            raise WqError(f"{path} is not a trace from `record_trace`: {error}") from None
        plain = {name: parts[name].tolist() for name in ("control_dt_s", "joints", "bodies")}
        return cls(**parts | plain)
