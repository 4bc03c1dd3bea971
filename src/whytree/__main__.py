"""`python -m whytree` is the command."""

from whytree.cli import main

main()
