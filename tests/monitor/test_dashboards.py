"""There is no Grafana here, so the JSON is held to what Grafana's documents say of its model."""

import re
from itertools import combinations

import jsonschema
import promql_parser
import pytest

from stream.monitor.families import ALL, POOL
from tests.support.grafana import DASHBOARDS, queries


def having(**properties):
    return {"type": "object", "required": list(properties), "properties": properties}


def list_of(item, least=0):
    return {"type": "array", "items": item, "minItems": least}


TEXT, WHOLE = {"type": "string", "minLength": 1}, {"type": "integer", "minimum": 0}
SOURCE = {"const": {"type": "prometheus", "uid": "${datasource}"}}
PANEL = having(
    id=WHOLE,
    type={"enum": ["stat", "table", "timeseries"]},
    title=TEXT,
    description=TEXT,
    datasource=SOURCE,
    gridPos=having(x=WHOLE, y=WHOLE, w=WHOLE | {"minimum": 3}, h=WHOLE | {"minimum": 3}),
    targets=list_of(having(refId=TEXT, expr=TEXT, datasource=SOURCE), 1),
    options={"type": "object"},
    fieldConfig=having(
        defaults=having(unit={"enum": ["short", "s", "bytes", "ops", "percent", "percentunit"]}),
        overrides=list_of(having(matcher=having(id=TEXT), properties=list_of(having(id=TEXT)))),
    ),
)
MODEL = having(
    uid=TEXT | {"maxLength": 40},
    title=TEXT,
    tags=list_of(TEXT),
    schemaVersion=WHOLE,
    graphTooltip={"enum": [0, 1, 2]},
    time=having(**{"from": TEXT, "to": TEXT}),
    templating=having(list=list_of(having(name=TEXT, type={"enum": ["datasource", "query"]}, query=TEXT), 1)),
    annotations=having(list=list_of(having(name=TEXT, enable={"type": "boolean"}, iconColor=TEXT, datasource=SOURCE))),
    panels=list_of(PANEL, 1),
)


@pytest.fixture(params=DASHBOARDS)
def dashboard(request):
    return DASHBOARDS[request.param]


def test_it_fits_the_model_and_no_panels_overlap(dashboard):
    jsonschema.validate(dashboard, MODEL)
    for one, other in combinations(dashboard["panels"], 2):
        a, b = one["gridPos"], other["gridPos"]
        apart = any(p[at] + p[size] <= q[at] for p, q in ((a, b), (b, a)) for at, size in ("xw", "yh"))
        assert apart and one["id"] != other["id"] and b["x"] + b["w"] <= 24


def test_every_query_parses_and_names_what_is_exported(dashboard):
    for _, query in queries(dashboard):
        promql_parser.parse(query)
        for recorded, name in re.findall(r"(pool:)?poolwarden_(\w+)", query):
            assert name.removesuffix("_bucket") in ALL and bool(recorded) == (name in POOL)


def test_variables_are_declared_and_links_lead_somewhere(dashboard):
    declared = {one["name"] for one in dashboard["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]\w*)", str(dashboard))) <= declared
    links = set(re.findall(r"/d/([\w-]+)", str(dashboard)))
    assert links == ({DASHBOARDS["pool"]["uid"]} if dashboard is DASHBOARDS["fleet"] else set())
