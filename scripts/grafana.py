"""The few parts of Grafana's dashboard model that the dashboards use."""

from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
WIDTH = 24


def _panel(kind: str, title: str, description: str, unit: str, queries: dict[str, str], height: int) -> Json:
    """`queries` are by their legend. Only a graph looks back in time."""
    how = {"range": True} if kind == "timeseries" else {"instant": True}
    targets = [
        {"refId": chr(ord("A") + index), "datasource": SOURCE, "expr": expression, "legendFormat": legend, **how}
        for index, (legend, expression) in enumerate(queries.items())
    ]
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": SOURCE,
        "gridPos": {"h": height},
        "targets": targets,
        "fieldConfig": {"defaults": {"unit": unit}, "overrides": []},
    }


def stat(title: str, description: str, query: str, unit: str = "short", bad_from: float | None = None) -> Json:
    panel = _panel("stat", title, description, unit, {title: query}, 4)
    steps = (
        [{"color": "text", "value": None}]
        if bad_from is None
        else [{"color": "green", "value": None}, {"color": "red", "value": bad_from}]
    )
    panel["fieldConfig"]["defaults"] |= {
        "decimals": 0,
        "noValue": "-",
        "thresholds": {"mode": "absolute", "steps": steps},
    }
    return panel | {"options": {"colorMode": "value", "graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}}}


def graph(title: str, description: str, queries: dict[str, str], unit: str = "short", stacked: bool = False) -> Json:
    panel = _panel("timeseries", title, description, unit, queries, 8)
    custom = {"fillOpacity": 25 if stacked else 5, "stacking": {"mode": "normal" if stacked else "none"}}
    panel["fieldConfig"]["defaults"] |= {"min": 0, "custom": custom}
    legend = {"displayMode": "list", "placement": "bottom", "showLegend": True}
    return panel | {"options": {"legend": legend, "tooltip": {"mode": "multi", "sort": "desc"}}}


def table(title: str, description: str, columns: dict[str, str], links_to: str = "") -> Json:
    """The queries must have the same labels. It is sorted by the first."""
    panel = _panel("table", title, description, "short", columns, 8)
    names = {}
    for target in panel["targets"]:
        target["format"] = "table"
        names[f"Value #{target['refId']}" if len(columns) > 1 else "Value"] = target["legendFormat"]
    panel["fieldConfig"]["defaults"]["decimals"] = 0
    if links_to:
        fields = "&".join(f"var-{name}=${{__data.fields.{name}:percentencode}}" for name in ("account", "pool"))
        link = {
            "title": "Open the pool",
            "url": f"/d/{links_to}?{fields}&${{datasource:queryparam}}&${{__url_time_range}}",
        }
        override = {"matcher": {"id": "byName", "options": "pool"}, "properties": [{"id": "links", "value": [link]}]}
        panel["fieldConfig"]["overrides"] = [override]
    organize = {"id": "organize", "options": {"excludeByName": {"Time": True}, "renameByName": names}}
    sort = [{"displayName": next(iter(columns)), "desc": True}]
    return panel | {"transformations": [{"id": "merge", "options": {}}, organize], "options": {"sortBy": sort}}


def variable(name: str, series: str, many: bool) -> Json:
    query = f"label_values({series}, {name})"
    found = {"name": name, "label": name.capitalize(), "type": "query", "datasource": SOURCE, "query": query}
    found |= {"definition": query, "refresh": 2, "sort": 1, "multi": many, "includeAll": many}
    return found | ({"allValue": ".*", "current": {"text": "All", "value": "$__all"}} if many else {})


def dashboard(
    uid: str, title: str, variables: list[Json], rows: list[list[Json]], exclusions: str = "", shown: bool = True
) -> Json:
    """Each row's panels share its width. `exclusions` is the query of the annotations."""
    panels, top = [], 0
    for row in rows:
        for index, panel in enumerate(row):
            left, right = (WIDTH * edge // len(row) for edge in (index, index + 1))
            panels.append(
                panel | {"id": len(panels) + 1, "gridPos": {"x": left, "y": top, "w": right - left, **panel["gridPos"]}}
            )
        top += max(panel["gridPos"]["h"] for panel in row)
    annotation = {
        "name": "Exclusions",
        "datasource": SOURCE,
        "enable": shown,
        "iconColor": "orange",
        "expr": exclusions,
        "step": "30s",
        "titleFormat": "{{node}} is out",
        "textFormat": "{{account}}/{{pool}}, scope {{scope}}",
    }
    source = {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"}
    return {
        "uid": uid,
        "title": f"poolwarden / {title}",
        "tags": ["poolwarden"],
        "schemaVersion": 39,
        "editable": True,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "links": [{"type": "dashboards", "title": "poolwarden", "tags": ["poolwarden"], "keepTime": True}],
        "templating": {"list": [source, *variables]},
        "annotations": {"list": [annotation] if exclusions else []},
        "panels": panels,
    }
