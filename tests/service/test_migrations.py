from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from curverig_migrations.upgrade import upgrade
from curverig_server.storage.database import connect
from curverig_server.storage.models import Base
from tests.support.service import empty_database

INDEXES = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename != 'alembic_version'"


def test_the_revisions_give_the_models(cluster):
    with empty_database(cluster) as migrated_url, empty_database(cluster) as modelled_url:
        migrated, modelled = connect(migrated_url), connect(modelled_url)
        upgrade(migrated)
        Base.metadata.create_all(modelled)
        with migrated.connect() as one, modelled.connect() as other:
            context = MigrationContext.configure(one, opts={"compare_server_default": True})
            assert compare_metadata(context, Base.metadata) == []
            # Alembic overlooks the conditions of partial indexes.
            assert sorted(one.exec_driver_sql(INDEXES)) == sorted(other.exec_driver_sql(INDEXES))
