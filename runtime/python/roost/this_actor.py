"""For an actor's methods. Each takes effect once the running call has been answered."""

from roost import _core


def stop() -> None:
    """End this actor normally. Its `restart` option decides whether it is started again."""
    _core.stop_actor()


def checkpoint() -> None:
    """Take a checkpoint."""
    _core.checkpoint_actor()
