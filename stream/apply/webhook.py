"""Any other scheduler: each change is one signed POST. docs/operating.md describes it for the receiver."""

import asyncio
import hmac
import time
from collections.abc import AsyncIterator

import msgspec
from yarl import URL

from stream.apply.http import Http
from stream.apply.scheduler import Finding, Problem, Scheduler, Target, required, tls
from stream.config import Settings
from stream.core.commands import Command
from stream.core.facts import Outcome

_OUTCOMES: dict[int, Outcome] = {409: "foreign", 410: "gone", 400: "refused", 422: "refused", 501: "unsupported"}


class Webhook(Scheduler):
    name = "webhook"
    can_be_read = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._table = table = settings.apply.webhook
        required(table, "apply.webhook", "url", "secret")
        self._url, self._http = URL(table.url), Http(self, table.ca_file, "apply.webhook")

    async def read(self, target: Target) -> None:
        return None

    async def change(self, target: Target, command: Command) -> None:
        if len(command.node_names) > 1:  # each node has an outcome of its own, so it needs a key of its own
            key = f"{command.command_id}.{command.node_names.index(target.node)}"
            command = msgspec.structs.replace(command, command_id=key, node_names=[target.node])
        body, now = msgspec.json.encode(command), str(int(time.time()))
        assert self._table.secret
        signature = hmac.new(self._table.secret.reveal().encode(), now.encode() + b"." + body, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": command.command_id,
            "Poolwarden-Timestamp": now,
            "Poolwarden-Signature": f"sha256={signature}",
        }
        reply = await self._http.request("POST", self._url, data=body, headers=headers)
        if not 200 <= reply.status < 300:
            problem = reply.problem("the webhook")
            problem.outcome = _OUTCOMES.get(reply.status, "failed")
            raise problem

    async def survey(self, listed: list[Target]) -> AsyncIterator[Finding | Problem]:
        """The receiver sends its inventories to the control topic itself."""
        nothing: tuple[Finding, ...] = ()
        for found in nothing:
            yield found

    async def check(self) -> str:
        url = self._url
        context = tls(self._table.ca_file, "apply.webhook") if url.scheme == "https" else None
        try:
            async with asyncio.timeout(self.timeout):
                _, writer = await asyncio.open_connection(url.host, url.port, ssl=context)
        except OSError as error:
            raise Problem("failed", f"no answer from {url.host}:{url.port}: {error or 'timed out'}") from None
        writer.close()
        return f"{url.host}:{url.port} takes connections; nothing was sent"
