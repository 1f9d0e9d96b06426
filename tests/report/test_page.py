import base64
import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

from fusewise import InputError, Predictions, compare, report
from tests.evaluation.workloads import class_views, views

NAMES = ["<script>", "[bold]", "$x$", "_模型:smile:", "\x1b[2J", "long" * 30]
PLOTS = [name for name in report.__all__ if name.startswith("plot_") and "fitted" not in name]


@pytest.fixture(scope="module")
def comparison():
    scores, y = class_views(200, len(NAMES))
    classes = ["$\\bad{$ 1", "$\\bad{$ 2", "<b>$\\bad{$"]
    given = Predictions(scores, sources=NAMES, classes=classes)
    return compare(given, [classes[code] for code in y], methods={"<i>$m$": "mean"}, cv=3)


@pytest.fixture(scope="module")
def page(comparison):
    return report.to_html(comparison)


def pictures(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [ElementTree.fromstring(base64.b64decode(picture)) for picture in found]


def test_the_page_opens_with_the_verdict_and_needs_nothing_else(comparison, page):
    headline, reason = comparison.sentence.split(": ", 1)
    text = html.unescape(re.sub(r"<[^>]+>", " ", page.split("<body>")[1]))
    assert " ".join(text.split()).lower().startswith(f"{headline} {reason}".lower())
    assert len(pictures(page)) == page.count("src=") == 8
    assert not re.search(r"href=|url\(|@import|https?:", page)


def test_names_stay_text_in_the_page_and_its_plots(page):
    assert not re.search("<script|<b>|<i>|\x1b", page)
    assert "&lt;script&gt;" in page
    drawn = {text.text for text in pictures(page)[3].findall(".//{*}text")}
    assert drawn >= {*NAMES[:4], "\\x1b[2J"}


def test_names_stay_text_in_the_terminal(comparison):
    text = str(comparison)
    assert all(name in text for name in NAMES[:4])
    assert comparison.sentence in " ".join(text.split())
    assert "\x1b" not in text


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_draws_on_the_axes_given(comparison, name):
    if name == "plot_residuals":
        with pytest.raises(InputError, match="amounts or grades"):
            report.plot_residuals(comparison)
        amounts = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1)
        comparison = compare(amounts[:, 1:], amounts[:, 0], task="regression")
    ax = Figure().add_subplot()
    assert getattr(report, name)(comparison, ax=ax) is ax
    assert ax.has_data()


def test_the_plot_of_gains_shows_the_judged_interval(comparison):
    interval = report.plot_gains(comparison, Figure().add_subplot()).lines[0]
    assert list(interval.get_xdata()) == [comparison.gain.low, comparison.gain.high]


def test_without_details_the_notebook_shows_tables_and_plots_say_what_is_missing():
    bare = compare(*views(60), methods=["mean"], details=False, cv=2)
    frame = re.fullmatch(r'<iframe srcdoc="([^"]*)"[^<]*</iframe>', bare._repr_html_())
    assert html.unescape(frame[1]) == report.to_html(bare)
    assert pictures(report.to_html(bare)) == []
    with pytest.raises(InputError, match="details=True"):
        report.plot_roc(bare)


def test_one_source_gets_the_plots_that_apply():
    assert len(pictures(report.to_html(compare(*views(60, 1), methods=["mean"], cv=2)))) == 4


# Chromium's window cannot be as narrow as a phone, but a frame can.
_MEASURE = """<!DOCTYPE html><meta charset="utf-8"><script>
function measure(frame) {
  const page = frame.contentDocument;
  document.body.textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    drawn: [...page.images].filter(image => image.naturalWidth > 0).length,
    scripts: page.scripts.length,
    verdict: page.querySelector(".verdict").getBoundingClientRect().bottom,
  });
}
</script><body><iframe width="360" height="640" onload="measure(this)" srcdoc="PAGE"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_the_page_fits_a_phone(page, tmp_path):
    path = tmp_path / "phone.html"
    path.write_text(_MEASURE.replace("PAGE", html.escape(page)), encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *options, f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    found = json.loads(re.search(r"<body>(\{.*?\})", dom)[1])
    assert found.pop("verdict") < 640
    assert found == {"overflow": 0, "drawn": 8, "scripts": 0}
