"""Appliers: the reconciler, and one file for each scheduler. docs/architecture.md says how to add one."""

from stream.apply.azure_batch import AzureBatch
from stream.apply.hpcpack import HpcPack
from stream.apply.scheduler import Scheduler
from stream.apply.webhook import Webhook

SCHEDULERS: dict[str, type[Scheduler]] = {kind.name: kind for kind in (AzureBatch, HpcPack, Webhook)}
