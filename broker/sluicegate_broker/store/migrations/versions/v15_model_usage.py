"""What each task has used of the models."""

revision = "15"
down_revision = "14"


def upgrade() -> None:
    pass
