"""Stand-ins for Azure Batch, HPC Pack and a webhook's receiver. Each behaves as its vendor's documents say.

To try an applier by hand: python -m tests.support.schedulers
"""

import asyncio
import base64
import hmac
import json
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from urllib.parse import unquote

from aiohttp import web

from tests.support.http import serving

KEY = base64.b64encode(b"a stand-in's shared key").decode()
SECRET = "a stand-in's secret"
LOST = "lost"  # the request takes effect, and the connection is cut before the reply
HANG = "hang"


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


class StandIn:
    """`faults[name]` is what the next changes of that node meet, one each."""

    def __init__(self, authority=None):
        self.requests, self.changes, self.faults = [], [], {}
        self._authority, self._stack = authority, ExitStack()

    def __enter__(self):
        self.url = self._stack.enter_context(serving(self._handle, self._authority))
        return self

    def __exit__(self, *_):
        self._stack.close()

    async def _handle(self, request):
        self.requests.append(request.raw_path)
        path = [unquote(part) for part in request.raw_path.partition("?")[0].split("/")[1:]]
        return await self.answer(request, path, await request.read())

    async def change(self, request, node, make):
        fault = self.faults[node].pop(0) if self.faults.get(node) else None
        if fault == HANG:
            await asyncio.sleep(3600)
        if isinstance(fault, tuple):
            return self.error(*fault)
        reply = make()
        if fault == LOST:
            request.transport.abort()
        return reply

    def error(self, status, text="", headers=None):
        return web.Response(status=status, text=text, headers=headers)


class Batch(StandIn):
    PAGE = 4

    def __init__(self, authority=None, pools=(("pool-01", 10),)):
        super().__init__(authority)
        self.pools, self.preparations = {name: {} for name, _ in pools}, {}
        for name, size in pools:
            for number in range(size):
                self.allocate(f"node-{number:02}", name, at=0)

    @property
    def settings(self):
        table = {"account": "lab", "endpoint": self.url, "key": KEY}
        return {f"apply.azure_batch.{key}": value for key, value in table.items()} | {"policy.scopes": "pool"}

    def allocate(self, node, pool="pool-01", at=None, state="enabled"):
        born = iso(time.time() if at is None else at)
        self.pools[pool][node] = {"id": node, "state": "idle", "schedulingState": state, "allocationTime": born}

    def out(self, pool="pool-01"):
        return [name for name, node in list(self.pools[pool].items()) if node["schedulingState"] == "disabled"]

    def error(self, status, code="", headers=None):
        body = {"code": code, "message": {"lang": "en-US", "value": "No."}, "values": []}
        return web.json_response(body, status=status, headers=headers) if code else super().error(status)

    async def answer(self, request, path, body):
        signed = request.headers.get("Authorization", "")
        if not ((signed.startswith("SharedKey lab:") and "ocp-date" in request.headers) or signed.startswith("Bearer")):
            return self.error(403, "AuthenticationFailed")
        match path:
            case ["pools"]:
                return self._page(request, [{"id": name, "taskSlotsPerNode": 4} for name in self.pools])
            case ["jobs"]:
                jobs = [{"id": job, "jobPreparationTask": {"commandLine": "x"}} for job in self.preparations]
                return self._page(request, [*jobs, {"id": "with-no-preparation"}])
            case ["jobs", job, "jobpreparationandreleasetaskstatus"]:
                found = self.preparations.get(job)
                return self._page(request, found) if found else self.error(409, "JobPreparationTaskNotSpecified")
            case ["pools", pool, *_] if pool not in self.pools:
                return self.error(404, "PoolNotFound")
            case ["pools", pool, "nodes"]:
                return self._page(request, list(self.pools[pool].values()))
            case ["pools", pool, "nodes", node, *_] if node not in self.pools[pool]:
                return self.error(404, "NodeNotFound")
            case ["pools", pool, "nodes", node]:
                return web.json_response(self.pools[pool][node])
            case ["pools", pool, "nodes", node, "disablescheduling" | "enablescheduling" as verb]:
                return await self.change(request, node, lambda: self._schedule(self.pools[pool][node], verb, body))
        return self.error(400, "InvalidUri")

    def _schedule(self, node, verb, body):
        state = verb.replace("scheduling", "d")
        if node["schedulingState"] == state:
            return self.error(409, "NodeAlreadyInTargetSchedulingState")
        node["schedulingState"] = state
        self.changes.append((node["id"], state, json.loads(body or "{}").get("nodeDisableSchedulingOption")))
        return web.Response()

    def _page(self, request, items):
        start = int(request.query.get("$skiptoken", 0))
        page = {"value": items[start : start + self.PAGE]}
        if start + self.PAGE < len(items):
            page["odata.nextLink"] = f"{self.url}{request.rel_url.update_query({'$skiptoken': start + self.PAGE})}"
        return web.json_response(page)


_JOB_PROGRAM = """#!{python}
import json, sys, urllib.request
direct = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
status, text = json.load(direct.open("{url}/job-program", json.dumps(sys.argv[1:]).encode()))
print(text)
sys.exit(status)
"""


class HpcPack(StandIn):
    """Its `job` program passes its arguments to this server, which holds the cluster."""

    def __init__(self, folder):
        super().__init__()
        self.nodes = {f"NODE-{number:02}": "Online" for number in range(10)}
        self.jobs = {
            "42": {"State": "Running", "UnitType": "Node", "MinNodes": "2", "RequiredNodes": "", "ExcludedNodes": ""}
        }
        self.program, self.calls, self.rest_tells_the_list = folder / "job", [], True
        self._accepted = {}

    def __enter__(self):
        super().__enter__()
        self.program.write_text(_JOB_PROGRAM.format(python=sys.executable, url=self.url))
        self.program.chmod(0o755)
        return self

    @property
    def settings(self):
        table = {"url": f"{self.url}/hpc", "username": "admin", "password": SECRET, "head_node": "head"}
        return {f"apply.hpcpack.{key}": value for key, value in table.items()}

    def out(self, job=None):
        if job:
            return list(filter(None, self.jobs[job]["ExcludedNodes"].split(",")))
        return [name for name, state in self.nodes.items() if state != "Online"]

    async def answer(self, request, path, body):
        if path == ["job-program"]:
            self.calls.append(json.loads(body))
            return web.json_response(self._run(*self.calls[-1]))
        if request.headers.get("Authorization") != "Basic " + base64.b64encode(f"admin:{SECRET}".encode()).decode():
            return self.error(401)
        match [part.upper() if index == 3 else part for index, part in enumerate(path)]:
            case ["hpc", "jobs", job] if job in self.jobs:
                wanted = set(request.query["properties"].split(",")) - {
                    "" if self.rest_tells_the_list else "ExcludedNodes"
                }
                return web.json_response([{"Name": k, "Value": v} for k, v in self.jobs[job].items() if k in wanted])
            case ["hpc", "cluster", "nodes"]:
                start = int(request.query.get("queryId", 0))
                more = {"x-ms-continuation-queryId": str(start + 4)} if start + 4 < len(self.nodes) else {}
                return web.json_response([{"Name": name} for name in list(self.nodes)[start : start + 4]], headers=more)
            case ["hpc", "cluster", "nodes", node] if node in self.nodes:
                before = self.nodes[node]
                self.nodes[node] = self._accepted.pop(node, before)  # what was accepted shows a moment later
                return web.json_response({"Name": node, "State": before})
            case ["hpc", "cluster", "nodes", node, "operations", verb] if node in self.nodes:
                return await self.change(request, node, lambda: self._accept(node, verb))
        return self.error(404)

    def _accept(self, node, verb):
        self._accepted[node] = {"takeOffline": "Draining", "bringOnline": "Online"}[verb]
        return web.Response(status=202)

    def _run(self, verb, number, *options):
        if number not in self.jobs:
            return 1, "Usage: job modify ..."
        job, listed = self.jobs[number], self.out(number)
        if verb == "view":
            return 0, f"Id            : {number}\r\nExcludedNodes : {job['ExcludedNodes']}\r\nState : Running"
        option, _, node = options[0].upper().partition(":")
        if node not in self.nodes:
            return 1, "Der Knoten ist nicht vorhanden."
        if option == "/ADDEXCLUDEDNODES" and node in job["RequiredNodes"].split(","):
            return 1, "Der Knoten wird benötigt."
        listed = [name for name in listed if name != node] + [node] * (option == "/ADDEXCLUDEDNODES")
        job["ExcludedNodes"] = ",".join(listed)
        return 0, ""


class Receiver(StandIn):
    def __init__(self):
        super().__init__()
        self.done, self.listed = {}, {}

    @property
    def settings(self):
        return {"apply.webhook.url": f"{self.url}/hook?token=in-the-url", "apply.webhook.secret": SECRET}

    def out(self):
        return list(self.listed)

    async def answer(self, request, path, body):
        signed = request.headers["Poolwarden-Timestamp"].encode() + b"." + body
        if (
            request.headers["Poolwarden-Signature"]
            != "sha256=" + hmac.new(SECRET.encode(), signed, "sha256").hexdigest()
        ):
            return self.error(401)
        command = json.loads(body)
        (node,) = command["nodeNames"]
        return await self.change(request, node, lambda: self._obey(request.headers["Idempotency-Key"], command, node))

    def _obey(self, key, command, node):
        if self.done.setdefault(key, command) is command and key == command["commandId"]:
            self.listed.pop(node, None)
            self.listed |= {node: None} if command["type"] == "AddExcludedNodes" else {}
        return web.Response(status=204)


if __name__ == "__main__":
    with Batch(pools=[("render", 20)]) as batch:
        print('[policy]\nscopes = ["pool"]\n')
        print(f'[apply.azure_batch]\naccount = "lab"\nendpoint = "{batch.url}"\nkey = "{KEY}"', flush=True)
        while True:
            time.sleep(0.5)
            while batch.changes:
                print("# {} is {}".format(*batch.changes.pop(0)), file=sys.stderr, flush=True)
