"""`make bench`: runs each module's `measure()`, and ends with all the figures as one line of JSON."""

import importlib
import json
import sys
from pathlib import Path

from curverig_common.errors import unknown_name

modules = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
for name in set(sys.argv[1:]) - set(modules):
    sys.exit(str(unknown_name("benchmark", name, modules)))

figures = {}
for name in sys.argv[1:] or modules:
    module = importlib.import_module(f"tests.bench.{name}")
    print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
    for key, value in module.measure().items():
        figures[key] = round(value, 2)
        print(f"  {key:56}{value:12,.2f}", flush=True)
print(json.dumps(figures))
