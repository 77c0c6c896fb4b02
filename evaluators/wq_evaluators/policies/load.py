"""From the paths a user gives to checked policies."""

import logging
import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnx

from wq_common.errors import WqError, blaming
from wq_common.text import printable
from wq_evaluators.policies.checks import Saved, check_file, check_size, checked_policy
from wq_evaluators.policies.folders import SUFFIXES, policy_files
from wq_evaluators.policies.mjlab_metadata import check_mjlab_metadata
from wq_evaluators.policies.names import short_names
from wq_evaluators.policies.npz import read_npz
from wq_evaluators.policies.onnx.reader import read_model, standard_network
from wq_evaluators.policies.onnx.wired import wired_network
from wq_evaluators.policies.onnx.writer import PREFIX, as_model
from wq_evaluators.policies.policy import Policy
from wq_onboard.contract import Contract
from wq_onboard.networks import Mlp, Network, Rnn


def load_policies(
    paths: Sequence[str | Path], contract: Contract
) -> tuple[list[Policy], list[str]]:
    """Return each distinct policy in these files and folders, and a message for each bad file."""
    found = [each for path in paths for each in policy_files(Path(path))]
    encoders = contract.wiring.encoders.values() if contract.wiring else ()
    policies: dict[str, tuple[Path, Policy]] = {}
    problems: dict[Path, str] = {}
    for file, fault, copy in found:
        if fault:
            problems[file] = f"{file}: {fault}"
        elif not any(_same_file(file, file.parent / encoder.file) for encoder in encoders):
            try:
                policy = _read_winner(file, copy, contract) if copy else read_file(file, contract)
            except WqError as error:
                problems[file] = str(error)
            else:
                policies.setdefault(policy.id, (file, policy))
    if found and not policies and not problems:
        problems[found[0].path] = f"{found[0].path}: it is the task's encoder; give the policy"
    kept = list(policies.values())
    names = short_names([*(file for file, _ in kept), *problems])
    named = [replace(policy, name=name) for (_, policy), name in zip(kept, names, strict=False)]
    return named, list(problems.values())


def _read_winner(exported: Path, copy: Path, contract: Contract) -> Policy:
    """Prefer the export, beside which a port's trace lies, unless it is missing or out of date."""
    policy = read_file(copy, contract)
    with suppress(WqError):
        if (same := read_file(exported, contract)).id == policy.id:
            return same
    return policy


def _same_file(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and one.samefile(other)


def load_policy(path: str | Path, contract: Contract) -> Policy:
    """Return the one policy in a file or folder, or raise with the file's name and its fault."""
    policies, problems = load_policies([path], contract)
    if problems:
        raise WqError("\n".join(problems))
    if len(policies) > 1:
        raise WqError(f"{path}: the folder holds {len(policies)} policies; name one file")
    return policies[0]


def read_file(path: Path, contract: Contract) -> Policy:
    """Return the policy in one file, or raise with the file's name and its fault."""
    with blaming(path), _parsing(path):
        read = reader_for(path)
        network, stored, assumed = read(path, contract)
        to_wire = contract.wiring and not stored.get("contract") and read is not _read_onnx
        if to_wire and isinstance(network, Mlp | Rnn):
            network = _wired(as_model(network, contract.action_clip), path, contract)
        policy = checked_policy(path.stem, network, stored, contract)
    if assumed:
        logging.getLogger(__name__).warning(printable(f"{path}: {assumed}"))
    return replace(policy, source=str(path))


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        check_file(path)
        yield
    except WqError:
        raise
    except OSError as error:
        raise WqError(error.strerror or str(error)) from error
    except Exception as error:
        # The parsers share no exception type, and one damaged file must not stop the others.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise WqError(f"it is truncated or malformed ({cause})") from error


def _read_onnx(path: Path, contract: Contract) -> Saved:
    model = read_model(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    stored = {k.removeprefix(PREFIX): text for k, text in metadata.items() if k.startswith(PREFIX)}
    if "contract" in stored:
        return Saved(standard_network(model, contract), stored)
    check_mjlab_metadata(metadata, contract)
    return Saved(_wired(model, path, contract), stored)


def _wired(model: onnx.ModelProto, path: Path, contract: Contract) -> Network:
    return wired_network(model, path, contract, partial(_read_encoder, contract=contract))


def _read_encoder(path: Path, contract: Contract) -> onnx.ModelProto:
    with _parsing(path):
        if (read := reader_for(path)) is _read_onnx:
            return read_model(path)
        # A latent is no action, so the task's clip cannot stand in for one in the file.
        network = read(path, replace(contract, action_clip=math.inf)).network
        if not isinstance(network, Mlp | Rnn):
            raise WqError("to be wired, it must be ONNX or a plain MLP")
        return as_model(network, math.inf)


def reader_for(path: Path) -> Callable[[Path, Contract], Saved]:
    """Return the reader of this file's format, importing no library that another one needs."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise WqError(f"it is not a policy file, which ends in one of {', '.join(SUFFIXES)}")
    if suffix == ".onnx":
        return _read_onnx
    # Every other format is a zip archive, which may unpack to far more than the file's size.
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    check_size(sum(member.file_size for member in members))
    if suffix == ".npz":
        return read_npz
    if any(member.filename.endswith("/constants.pkl") for member in members):
        from wq_evaluators.policies.torchscript.reader import read_torchscript

        return read_torchscript
    from wq_evaluators.policies.checkpoint import read_checkpoint

    return read_checkpoint
