"""Add the rules version of scorings, and mark the datasets of release 0.1"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    with op.batch_alter_table("scorings", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("rules_version", sa.Integer(), server_default="1", nullable=False)
        )
    with op.batch_alter_table("datasets", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("named_files_only", sa.Boolean(), server_default=sa.true(), nullable=False)
        )
