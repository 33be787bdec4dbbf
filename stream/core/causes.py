"""Whose fault an error code points at."""

from collections.abc import Mapping
from typing import Literal, TypeAlias, get_args

Cause: TypeAlias = Literal["capacity", "node", "job", "other"]
CAUSES: tuple[Cause, ...] = get_args(Cause)

CODES: dict[Cause, tuple[str, ...]] = {
    "capacity": ("TaskSchedulingConstraintFailed",),
    "node": (
        "DiskFull",
        "ResourceDirectoryCreateFailed",
        "ResourceFileCreateFailed",
        "ResourceFileWriteFailed",
    ),
    "job": (
        "BadCommandType",
        "BlobAccessDenied",
        "BlobNotFound",
        "CommandProgramNotFound",
        "ContainerInvalidImage",
        "ContainerInvalidSettings",
        "FileUploadAccessDenied",
        "FileUploadContainerNotFound",
        "JobBeingTerminated",
        "TaskEnded",
    ),
    "other": (
        "ApplicationPackageError",
        "BlobDownloadMiscError",
        "BlobDownloadTimedOut",
        "CommandLaunchFailed",
        "FailureExitCode",
        "FileUploadMiscError",
        "JobPreparationTaskFailed",
        "MaxInternalRetryCountReached",
        "Unknown",
    ),
}

_BUILT_IN = {code.lower(): cause for cause, codes in CODES.items() for code in codes}


def table(extra: Mapping[str, Cause]) -> Mapping[str, Cause]:
    """The causes by lower-case code, with the user's codes laid over the built-in ones."""
    if not extra:
        return _BUILT_IN
    return _BUILT_IN | {code.strip().lower(): cause for code, cause in extra.items()}


def blames_node(cause: Cause | None) -> bool:
    """Whether a failure that names a node is evidence against it. An unknown code is."""
    return cause != "capacity" and cause != "job"
