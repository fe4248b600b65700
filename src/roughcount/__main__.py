"""`python -m roughcount`, which is also how `accelerate launch -m roughcount` starts it."""

from roughcount.cli.main import main

main()
