"""The study as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape

from pipeline.study.thesis.charts import Chart, Row, as_csv
from pipeline.study.thesis.claims import TOLERANCE
from pipeline.study.thesis.sweeps import ALPHA, Effort

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
section { display: flex; flex-wrap: wrap; gap: 2rem }
figure { margin: 0; flex: 0 1 35rem }
figure.wide { flex-basis: 100% }
img { max-width: 100% }
figcaption { color: #444; font-size: 0.9rem }
table { border-collapse: collapse }
th, td { padding: 0.2rem 0.8rem; border-bottom: 1px solid #ddd; text-align: left }
"""


def page(
    sections: Mapping[str, Sequence[Chart]],
    pictures: Mapping[str, bytes],
    claims: Sequence[Row],
    effort: Effort,
) -> bytes:
    body = "".join(
        f"<h2>{escape(title)}</h2>\n<section>\n"
        + "".join(_figure(chart, pictures[chart.name]) for chart in charts)
        + "</section>\n"
        for title, charts in sections.items()
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Online testing with corrupted data</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>Online testing with corrupted data</h1>
<p>The figures of Alves, <cite>Online Large-Scale Hypothesis Testing with Corrupted Data</cite>
(Naval Postgraduate School, 2024), simulated again by bluewatch with seed {effort.seed}. Unless a
figure says otherwise, a stream has 1,000 tests, 10% of them alternatives of mean 3. The dashed
line is alpha = {ALPHA}, and bars are 95% confidence intervals. Power counts stolen alternatives as
missed.</p>
<h2>The thesis's numbers and ours</h2>
<p>They agree if they are within {TOLERANCE}.</p>
{_table(claims)}
{body}</body>
</html>
""".encode()


def _table(rows: Sequence[Row]) -> str:
    lines = ["".join(f"<th>{escape(key)}</th>" for key in rows[0])]
    lines += ["".join(f"<td>{escape(str(cell))}</td>" for cell in row.values()) for row in rows]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _figure(chart: Chart, picture: bytes) -> str:
    kind = "wide" if len(chart.panels) > 1 else "narrow"
    numbers = f"data:text/csv;base64,{b64encode(as_csv(chart.rows)).decode()}"
    source = f"data:image/png;base64,{b64encode(picture).decode()}"
    return (
        f'<figure id="{chart.name}" class="{kind}">'
        f'<img alt="{escape(chart.title)}" src="{source}">'
        f"<figcaption>{escape(chart.caption)} "
        f'<a download="{chart.name}.csv" href="{numbers}">Numbers</a></figcaption></figure>\n'
    )
