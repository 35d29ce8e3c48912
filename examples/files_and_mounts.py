"""Move files in and out, and show the guest one read-only and one writable folder."""

import tempfile
from pathlib import Path

import cloche

CODE = """
import collections, csv, json, pathlib

totals = collections.Counter()
for row in csv.DictReader(open("/data/visits.csv")):
    totals[row["city"]] += int(row["visitors"])
top = totals.most_common(json.load(open("settings.json"))["top"])

pathlib.Path("/out/top.json").write_text(json.dumps(dict(top)))
pathlib.Path("notes.txt").write_text(f"{len(totals)} cities")
"""


def main() -> None:
    data = Path(__file__).parent / "data"
    with (
        tempfile.TemporaryDirectory() as out,
        cloche.Session(mounts=[(data, "/data"), (out, "/out", "rw")]) as session,
    ):
        session.files.write("settings.json", '{"top": 2}')
        session.run(CODE)
        print("on the host:", Path(out, "top.json").read_text())
        print("in the sandbox:", [entry.name for entry in session.files.list(".")])
        print("notes.txt:", session.files.read("notes.txt").decode())

        refused = session.run("open('/data/visits.csv', 'w')")
        print("writing to /data:", refused.error and refused.error.message)


if __name__ == "__main__":
    main()
