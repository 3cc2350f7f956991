"""The two commands: flags, output files and exit status."""
