"""python -m specs.generator [--release]"""

import argparse

from . import files, reference

parser = argparse.ArgumentParser(
    "python -m specs.generator",
    description="Rewrite specs/*.json and the blocks of docs/reference/.",
)
parser.add_argument("--release", action="store_true", help="Also move specs/released/ forward.")
is_release = parser.parse_args().release

surface = files.present()
files.publish(surface)
reference.publish(surface)
if is_release:
    try:
        files.release(surface)
    except files.Breaks as error:
        parser.exit(1, f"The baseline was not moved, since these changes break it:\n{error}\n")
