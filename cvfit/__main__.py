"""`python -m cvfit`"""

from cvfit.cli import main

main()
