import os
import sys

from explorer.cli import main

# `python -m` searches the working directory first, where a user's search.py or analysis.py would hide our packages.
if sys.path[0] == os.getcwd() != os.path.dirname(os.path.dirname(__file__)):
    del sys.path[0]
main()
