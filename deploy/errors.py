"""What goes wrong in getting workers."""


class ClusterError(RuntimeError):
    """Workers cannot be had. The message says why."""


class Rejected(ClusterError):
    """The cluster refuses what the profile asks for, so trying again will not help."""
