import os

os.abort()
