import signal


def heed_ctrl_c():
    """A job that was started in the background ignores it, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
