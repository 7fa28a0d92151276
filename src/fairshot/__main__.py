"""`python -m fairshot`."""

from fairshot.cli.main import main

main()
