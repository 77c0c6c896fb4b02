"""From the paths a user gives to checked policies."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evaluators.formats.checks import check_file, check_size
from evaluators.formats.names import short_names
from evaluators.formats.npz import read_npz
from evaluators.policy import Policy
from results.store import MANIFEST, Run
from wq_common.errors import WqError
from wq_common.files import on_disk
from wq_tasks.contract import Contract

# In the order a folder is read, so a policy saved in several formats is named after its ONNX file.
_SUFFIXES = (".onnx", ".npz", ".pt", ".pth", ".jit")


def load_policies(
    paths: Sequence[str | Path], contract: Contract
) -> tuple[list[Policy], list[str]]:
    """Return each distinct policy in these files and folders, and a message for each bad file."""
    policies: dict[str, Policy] = {}
    problems: dict[Path, str] = {}
    for path in map(Path, paths):
        try:
            files = _files(path)
        except WqError as error:
            problems[path] = str(error)
            continue
        for file in files:
            try:
                policy = read_file(file, contract)
            except WqError as error:
                problems[file] = str(error)
            else:
                policies.setdefault(policy.id, policy)
    kept = list(policies.values())
    names = short_names([*(Path(policy.source) for policy in kept), *problems])
    named = [replace(policy, name=name) for policy, name in zip(kept, names, strict=False)]
    return named, list(problems.values())


def load_policy(path: str | Path, contract: Contract) -> Policy:
    """Return the one policy in a file or folder, or raise with the file's name and its fault."""
    policies, problems = load_policies([path], contract)
    if problems:
        raise WqError("\n".join(problems))
    if len(policies) > 1:
        raise WqError(f"{path}: the folder holds {len(policies)} policies; name one file")
    return policies[0]


def _files(path: Path) -> list[Path]:
    try:
        if not path.is_dir():
            return [path]
        if (path / MANIFEST).is_file():
            return [on_disk(Run(path).winner)]
        files = list(_search(path))
    except OSError as error:
        raise WqError(f"{path}: {error.strerror}") from error
    if not files:
        raise WqError(f"{path}: the folder holds no policy files ({', '.join(_SUFFIXES)})")
    return files


def _search(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in root.walk():
        if MANIFEST in names:
            # A run stands for its winner, and an evaluation run has none.
            subfolders.clear()
            if (winner := on_disk(Run(folder).winner)).exists():
                yield winner
            continue
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files = [folder / name for name in sorted(names) if not name.startswith(".")]
        for suffix in _SUFFIXES:
            yield from (file for file in files if file.suffix.lower() == suffix)


def read_file(path: Path, contract: Contract) -> Policy:
    """Return the policy in one file, or raise with the file's name and its fault."""
    try:
        check_file(path)
        return replace(reader_for(path)(path, path.stem, contract), source=str(path))
    except WqError as error:
        raise WqError(f"{path}: {error}") from error
    except OSError as error:
        raise WqError(f"{path}: {error.strerror or error}") from error
    except Exception as error:
        # The parsers share no exception type, and one damaged file must not stop the others.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise WqError(f"{path}: it is truncated or malformed ({cause})") from error


def reader_for(path: Path) -> Callable[[Path, str, Contract], Policy]:
    """Return the reader of this file's format, importing no library that another one needs."""
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise WqError(f"it is not a policy file, which ends in one of {', '.join(_SUFFIXES)}")
    if suffix == ".onnx":
        from evaluators.formats.onnx_reader import read_onnx

        return read_onnx
    # Every other format is a zip archive, which may unpack to far more than the file's size.
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    check_size(sum(member.file_size for member in members))
    if suffix == ".npz":
        return read_npz
    if any(member.filename.endswith("/constants.pkl") for member in members):
        from evaluators.formats.torchscript import read_torchscript

        return read_torchscript
    from evaluators.formats.checkpoint import read_checkpoint

    return read_checkpoint
