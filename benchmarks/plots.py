"""Draws the bar charts of docs/benchmarks.md from that page's own tables: python -m benchmarks.plots"""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
# For each file: the first heading of its table, the heading of the column that it shows, and its title.
CHARTS = {
    "errors.svg": ("`search`, at default settings", "Errors", "Errors in finding about 225 edited copies"),
    "skimming.svg": ("Case", "Ratio", "How many times faster than vPDQ unindexed files are searched"),
}
LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 370, 280, 24


def column(page: str, first_heading: str, heading: str) -> dict[str, str]:
    table = re.search(rf"(?m)^\| {re.escape(first_heading)} \|.*\n(\|.*\n)+", page)[0]
    headings, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    return {row[0].replace("`", ""): row[headings.index(heading)] for row in rows}


def bar_chart(title: str, values: dict[str, str]) -> str:
    scale = BAR_WIDTH / max(map(float, values.values()))
    parts = [f'<text x="10" y="20" font-weight="bold">{escape(title)}</text>']
    for row, (label, value) in enumerate(values.items()):
        top, length = 34 + row * ROW_HEIGHT, round(float(value) * scale, 1)
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{top + 13}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length}" height="17" fill="#1560bd"/>',
            f'<text x="{LABEL_WIDTH + length + 6}" y="{top + 13}">{value}</text>',
        ]
    size = f'width="{LABEL_WIDTH + BAR_WIDTH + 50}" height="{42 + len(values) * ROW_HEIGHT}"'
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([frame, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def charts() -> dict[Path, str]:
    page = (DOCS / "benchmarks.md").read_text()
    return {
        DOCS / name: bar_chart(title, column(page, first_heading, heading))
        for name, (first_heading, heading, title) in CHARTS.items()
    }


if __name__ == "__main__":
    for path, chart in charts().items():
        path.write_text(chart)
