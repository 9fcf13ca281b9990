"""Runs cells in IPython, compiled as a Jupyter kernel does. It ends when its input does."""
import sys

from ipykernel.compiler import XCachingCompiler
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

config = Config()
config.HistoryManager.hist_file = ":memory:"
shell = InteractiveShell.instance(config=config, compiler_class=XCachingCompiler)
for cell in [
    "import pyopencl as cl\ncontext = cl.create_some_context(False)\nkept = []",
    "def train(size):\n    kept.append(cl.Buffer(context, 1, size))",
    "train(7101)",
    "\n\n# édité ✓\ndef train(size):\n    kept.append(cl.Buffer(context, 1, size))\ntrain(7102)",
    "x = 1\nkept.append(cl.Buffer(context, 1, 7103))",
    "print('ready', flush=True)",
]:
    shell.run_cell(cell, store_history=True).raise_error()
sys.stdin.read()
