"""Alembic runs this with the connection that `Store.migrate` opened."""

from alembic import context

from spanwatch_cloud.store.tables import Row

context.configure(connection=context.config.attributes["connection"], target_metadata=Row.metadata)
context.run_migrations()
