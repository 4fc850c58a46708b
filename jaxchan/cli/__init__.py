"""The command line: arguments in, one workflow call, a table out."""
