"""The two ways in which a command ends badly."""

from littlebang.runners.model import ModelInputError as InputError

__all__ = ["CampaignError", "InputError"]


class CampaignError(RuntimeError):
    """The work failed or is incomplete: exit status 1. An `InputError` is refused input: exit status 2."""
