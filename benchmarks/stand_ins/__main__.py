"""How often a tool is let stand in for another, rightly and wrongly: `make bench-stand_ins`."""

import argparse
from pathlib import Path

from benchmarks.stand_ins.pairs import parts
from turnout.routing.stand_ins import stands_in


def report(part, name, pairs, mistakes):
    """Each pair is judged both ways round."""
    judged = [(*tools, same, stands_in(*tools)) for a, b, same in pairs for tools in ((a, b), (b, a))]
    cells = []
    for label in (True, False):
        verdicts = [verdict for *_, same, verdict in judged if same == label]
        cells.append(f"{sum(verdicts):,} of {len(verdicts):,}" if verdicts else "")
    print(f"| {part} | {name} | {cells[0]} | {cells[1]} |")
    for other, wanted, same, verdict in judged if mistakes else ():
        if verdict != same:
            print(f"    {other.id} {'stands' if verdict else 'does not stand'} in for {wanted.id}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/ and catalogs/")
    parser.add_argument("--mistakes", action="store_true", help="list the dev pairs that are judged wrongly")
    options = parser.parse_args()
    print("| part | pairs | stands in, for the same job | for another job |\n| --- | --- | --- | --- |")
    for part, sets in parts(options.shared).items():
        for name, pairs in sets.items():
            report(part, name, pairs, options.mistakes and part == "dev")
