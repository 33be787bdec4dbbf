"""`kafka.event_hubs`, on a real Kafka that has been given the limits of an Event Hubs namespace."""

import secrets

import pytest

from stream.config import load
from stream.kafka.profile import Profile
from tests.support import events, http, secured
from tests.support.deployment import Deployment, eventually
from tests.support.secured import CONNECTION_STRING, PASSWORD

pytestmark = pytest.mark.xdist_group("event-hubs")
LIMIT = 1_046_528


def test_one_setting_chooses_address_sign_in_and_timeouts():
    profile = Profile.of(load(environ={"POOLWARDEN_KAFKA_EVENT_HUBS": CONNECTION_STRING}))
    options = profile.client_options()
    assert (profile.bootstrap, profile.session_timeout) == ("lab.servicebus.windows.net:9093", 30)
    assert (options["security_protocol"], options["sasl_plain_username"]) == ("SASL_SSL", "$ConnectionString")
    assert (options["request_timeout_ms"], options["connections_max_idle_ms"]) == (60_000, 180_000)
    assert options["metadata_max_age_ms"] <= 180_000


def test_a_backlog_within_the_limits_of_a_hub(tmp_path):
    authority = http.Authority(tmp_path / "authority")
    limits = {"socket_request_max_bytes": LIMIT, "message_max_bytes": LIMIT, "group_min_session_timeout_ms": 30_000}
    with (
        secured.broker(tmp_path / "hub", authority, log_message_timestamp_type="LogAppendTime", **limits) as at,
        Deployment(at["PLAINTEXT"], "hub", tmp_path) as kafka,
        http.entra(authority) as (entra, scopes),
    ):
        kafka.settings = {"bootstrap": at["BOTH"], "prefix": "hub", "kafka.ca_file": authority.file}
        kafka.settings["kafka.event_hubs"] = CONNECTION_STRING
        refused = kafka.cli("run")
        assert "on Event Hubs they are made beforehand" in refused.stderr and not kafka.partitions("journal")
        for role in ("events", "control", "commands", "dead_letters", "journal"):
            kafka.create(role, 4)
        kafka.create("state", 4, cleanup_policy="compact")
        kafka.create("claims", cleanup_policy="compact")

        # Long ids make the journal's records, and the checkpoints, as large as they get.
        wide = [
            events.body(pool=f"p{n % 20}", job=secrets.token_hex(128), task=secrets.token_hex(128))
            for n in range(20_000)
        ]
        kafka.send(
            [*({"records": wide[n : n + 200]} for n in range(0, len(wide), 200)), *events.sick()], batch_num_messages=1
        )
        service = kafka.run()
        eventually(lambda: service.metric("schedule_retries_total") == 20_005 and kafka.read("commands"))
        assert service.stop() == 0
        assert "ERROR" not in service.log() and "WARNING" not in service.log().replace("WARNING hint", "")
        assert PASSWORD not in service.log() + refused.stderr

        pools = kafka.status(entra | {"kafka.event_hubs": "lab"})
        assert sum(pool["retries"] for pool in pools.values()) == 20_005
        assert set(scopes) == {"https://lab.servicebus.windows.net/.default"}
