import os
import sys

os.execvp("node", ["node", "app.js", "from-python", *sys.argv[1:]])
