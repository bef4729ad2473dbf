"""What every request and chore works with."""

from contextlib import AbstractContextManager

from sqlalchemy import Engine
from sqlalchemy.orm import Session, sessionmaker

from curverig_server.settings import Settings
from curverig_server.storage.objects import Storage


class Service:
    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.settings = settings
        self.storage = Storage(settings)
        self.storage.check_writable()
        self._sessions = sessionmaker(engine, expire_on_commit=False)

    def transaction(self) -> AbstractContextManager[Session]:
        """Commits at the end of the block, or rolls back if it raises."""
        return self._sessions.begin()
