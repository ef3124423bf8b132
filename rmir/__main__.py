"""`python -m rmir` is the same as `rmir`."""

from rmir.cli.main import main

main()
