"""User-facing exceptions. Each message states the cause and the next step."""


class RmirError(Exception):
    """Base class of all rmir exceptions."""


class InputError(RmirError):
    """A story, or its input file, cannot be read."""


class StoreError(RmirError):
    """The store cannot be opened, read or written."""


class MissingStoreError(StoreError):
    """The store does not exist, because no stories have been added yet."""


class BusyStoreError(StoreError):
    """Another writer holds the store's lock."""


class UnknownIdError(RmirError):
    """No story, event or topic has this id."""


class UsageError(RmirError):
    """An option or argument has an invalid value."""
