"""A child process for the tests of those."""

import os
import re
import subprocess
import sys
import time

from turnout_base.children import time_limit


def limited(seconds, work):
    with time_limit(seconds):
        return work()


def obey(parent):
    """Answer each Python expression with its value."""
    names = {"os": os, "re": re, "subprocess": subprocess, "sys": sys, "time": time, "limited": limited}
    parent.send("ready")
    while True:
        parent.send(eval(parent.receive(), names))
