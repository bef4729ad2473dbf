import os
from zoneinfo import ZoneInfo

import pytest

from curverig_common.errors import InputError
from curverig_server.settings import Settings


@pytest.fixture
def export(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CURVERIG_")]:
        monkeypatch.delenv(name)

    def export(**variables):
        for name, value in ({"DATABASE_URL": "postgresql://", "STORAGE": "exported"} | variables).items():
            monkeypatch.setenv(f"CURVERIG_{name}", value)

    return export


def test_variables_beat_defaults_and_lose_to_what_is_given(export):
    export(MAX_ATTEMPTS="5", OPEN_PAGES="yes", S3_REGION="", TOKEN="not the server's")
    defaults = {"storage": "default", "s3_region": "default"}
    assert Settings.from_environment(defaults, max_attempts=7, open_pages=None) == Settings(
        database_url="postgresql://", storage="exported", s3_region="default", max_attempts=7, open_pages=True
    )


def test_values_are_not_read_as_json(export):
    export(
        TIME_ZONE="Asia/Tokyo", WEBHOOK_URL="http://127.0.0.1/a", WEBHOOK_SECRET="null", S3_SECRET_KEY="[1]"
    )
    settings = Settings.from_environment()
    assert (settings.time_zone, str(settings.webhook_url)) == (ZoneInfo("Asia/Tokyo"), "http://127.0.0.1/a")
    assert (settings.webhook_secret, settings.s3_secret_key) == ("null", "[1]")


def test_settings_made_directly_ignore_the_environment(export):
    export(OPEN_PAGES="1")
    assert not Settings(database_url="postgresql://", storage="folder").open_pages


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("STORAGE", "", "must be set"),
        ("LEASE_SECONDS", "nan", "finite"),
        ("TIME_ZONE", "Mars/Olympus", "invalid timezone"),
        ("WEBHOOK_URL", "{", "valid URL"),
    ],
)
def test_an_error_names_the_variable(export, name, value, cause):
    export(**{name: value})
    with pytest.raises(InputError, match=f"^CURVERIG_{name}: .*{cause}"):
        Settings.from_environment()
