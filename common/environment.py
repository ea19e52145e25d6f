"""The environment that this process was given, before Django's and a running demo's settings were added to it."""

import os

AT_START = dict(os.environ)
