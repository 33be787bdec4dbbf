import json

from tests.support.brokers import ROOT

DASHBOARDS = {
    path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "deploy/grafana/dashboards").glob("*.json"))
}


def queries(dashboard, account="a", pool="p", interval="1m", span="1h"):
    """(title, query), with the variables filled in as Grafana would."""
    found = [(panel["title"], target["expr"]) for panel in dashboard["panels"] for target in panel["targets"]]
    found += [(one["name"], one["expr"]) for one in dashboard["annotations"]["list"]]
    found += [(one["name"], one["query"][13:].rpartition(",")[0]) for one in dashboard["templating"]["list"][1:]]
    for title, query in found:
        for name, value in {"account": account, "pool": pool, "__rate_interval": interval, "__range": span}.items():
            query = query.replace(f"${name}", value)
        yield title, query
