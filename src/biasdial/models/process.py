"""Whether this process is biasdial's own. In anyone else's, loading a model changes no setting of the process."""

is_own = False


def claim_process() -> None:
    """For a command or a job. Loading a model will then tune the allocator, and take over transformers' messages."""
    global is_own
    is_own = True
