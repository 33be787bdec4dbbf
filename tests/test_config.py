import pytest
from click.testing import CliRunner

from stream import Policy
from stream.cli import main
from stream.config import SettingsError, load


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "settings.toml").write_text(text, encoding)
        return path

    return write


def test_flags_override_variables_which_override_the_file(file):
    path = file('prefix = "file"\nlisten = "127.0.0.1:1"\nbootstrap = "file:1"\n[topics]\nevents = "hub"', "utf-8-sig")
    environ = {"POOLWARDEN_PREFIX": "variable", "POOLWARDEN_BOOTSTRAP": "variable:1", "POOLWARDEN_PORT": "tcp://x"}
    environ |= {"POOLWARDEN_POLICY_SCOPES": "pool", "POOLWARDEN_TOPICS_CREATE": "false"}
    settings = load(path, {"bootstrap": "flag:1", "prefix": None}, environ)
    assert (settings.bootstrap, settings.prefix, settings.listen) == ("flag:1", "variable", "127.0.0.1:1")
    assert (settings.topic("events"), settings.topic("dead_letters")) == ("hub", "variable.dead-letters")
    assert (settings.policy.scopes, settings.topics.create) == (["pool"], False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("bootstap = 'x:1'", "unknown key 'bootstap'; did you mean 'bootstrap'?"),
        ("[policy]\nscope = []", "did you mean 'policy.scopes'?"),
        ("mode = 'observe'", "did you mean 'policy.mode'?"),
        ("[policy]\nmode = 'watch'", "policy.mode: Invalid enum value 'watch'; use 'enforce' or 'observe'"),
        ("[policy]\nmax_excluded_percent = 120", "max_excluded_percent must be from 0 to 100"),
        ("[policy]\nluck_hours = nan", "luck_hours must be from"),
        ("[policy]\nmin_failures = '5'", "policy.min_failures: Expected `int`, got `str`"),
        (
            "[[policy.overrides]]\npools = 'a*'\nmod = 'observe'",
            "overrides[0]: unknown key 'mod'; did you mean 'mode'?",
        ),
        ("bootstrap = 'kafka'", "bootstrap must be HOST:PORT"),
        ("[topics]\nevents = 'poolwarden.control'", "topics.events and topics.control are both"),
        ("[kafka]\nsasl = 'PLAIN'", "needs username and password"),
        ("[kafka]\npassword_file = 'nowhere'", "kafka.password_file: cannot read the secret"),
        ("prefix = ", "is not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(file, text, words):
    result = CliRunner().invoke(main, ["replay", "-", "--config", str(file(text))])
    assert result.exit_code == 2 and words in result.stderr and result.stderr.count("\n") == 1


def test_an_unknown_variable_is_named():
    with pytest.raises(SettingsError, match="did you mean 'POOLWARDEN_POLICY_MODE'"):
        load(environ={"POOLWARDEN_POLICY_MOD": "observe"})


def test_secrets_come_from_files_or_variables_and_never_print(file, tmp_path):
    (tmp_path / "pw").write_text("from-file\n")
    path = file("[kafka]\nsasl = 'PLAIN'\nusername = 'u'\npassword_file = 'pw'")
    settings = load(path, environ={"POOLWARDEN_KAFKA_KEY_PASSWORD": "from-variable"})
    assert (settings.kafka.password.reveal(), settings.kafka.key_password.reveal()) == ("from-file", "from-variable")
    assert "from-" not in repr(settings)


def test_the_first_matching_override_wins():
    policy = Policy(overrides=[{"pools": "lab/GPU-*", "min_failures": 9}, {"pools": "gpu-*", "mode": "observe"}])
    found = [policy.for_pool(key) for key in ("lab/gpu-1", "prod/gpu-1", "lab/cpu")]
    assert [(one.min_failures, one.mode) for one in found] == [(9, "enforce"), (3, "observe"), (3, "enforce")]
