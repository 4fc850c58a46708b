"""Failures that a user can mend. The command line prints these without a traceback."""


class JaxchanError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


class InputError(JaxchanError, ValueError):
    """A file, array, option or config that cannot be used as given."""


class DivergenceError(JaxchanError, ArithmeticError):
    """Training reached a loss or a parameter that is not finite."""
