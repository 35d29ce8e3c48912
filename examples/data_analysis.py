"""Read a mounted CSV with pandas, draw a chart, interrupt a long loop, and go on.

The first run installs IPython, pandas and matplotlib, which takes a minute.
"""

import base64
import tempfile
import threading
from pathlib import Path

import cloche

LOAD = """
import pandas as pd
visits = pd.read_csv("/data/visits.csv")
totals = visits.groupby("city").visitors.sum()
totals.to_dict()
"""

RESAMPLE = """
means = []
while True:
    means.append(visits.visitors.sample(frac=1, replace=True).mean())
"""


def main() -> None:
    with cloche.Session(
        tier="jail",
        packages=["pandas==2.3.3", "matplotlib==3.10.7"],
        mounts=[(Path(__file__).parent / "data", "/data")],
        timeout="2m",
    ) as session:
        print("visitors:", session.run(LOAD).value)

        (figure,) = session.run("totals.plot.bar(title='Visitors');").displays
        with tempfile.NamedTemporaryFile(prefix="visitors-", suffix=".png", delete=False) as file:
            file.write(base64.b64decode(figure["image/png"]))
        print("the chart is in", file.name)

        threading.Timer(1, session.interrupt).start()
        stopped = session.run(RESAMPLE)
        print(f"the loop was {stopped.status}, and its variables were {stopped.state}")
        print("resamples so far:", session.run("len(means)").value)


if __name__ == "__main__":
    main()
