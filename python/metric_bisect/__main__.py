"""`python -m metric_bisect` is the program itself."""
import os
import sys

from . import Error, program

try:
    path = program()
except Error as error:
    sys.exit(f"metric-bisect: {error}")
os.execv(path, [path, *sys.argv[1:]])
