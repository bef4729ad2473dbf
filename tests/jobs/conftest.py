import pytest


@pytest.fixture
def shorter_rows(monkeypatch):
    """Fewer calls in a row for firmware that carries state."""
    monkeypatch.setattr("curverig_agents.jobs.carried._CALLS_IN_A_ROW", 48)
