"""What tools answered, and the turns of a task."""

revision = "14"
down_revision = "13"


def upgrade() -> None:
    pass
