import io
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from PIL import Image

from cvfit.overlay.report import write_report

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "<img src=x onerror=alert(1)>&amp;<script>.png"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="no chromium on PATH"),
]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=BROWSER).new_page(), []
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        yield page
        assert not problems


def wait_for(page, expression):
    """Playwright's own wait needs eval, which the page forbids."""
    for _ in range(600):
        if page.evaluate(expression):
            return
        page.wait_for_timeout(50)
    pytest.fail(expression)


def names(page):
    return page.locator(".card span").all_inner_texts()


def orange_pixels(page):
    wait_for(page, "document.getElementById('picture').complete")
    shot = np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())), int)
    return np.sum(shot[..., 0] - shot[..., 2] > 150)


def test_looking_through_a_report(cli, here, rng, page):
    Path("in").mkdir()
    for name, degrees, noise in (("a.png", 10, 2), ("b.png", 30, 9), (HOSTILE, 12, 4)):
        cv2.imwrite(f"in/{name}", scenes.edge(rng, degrees=degrees, noise=noise)[0])
    Path("in/empty.png").touch()
    cli("fit", "in", "--out", "out", "--report")
    page.goto((here / "out/report.html").as_uri())
    assert names(page) == [f"in/{HOSTILE}", "in/a.png", "in/b.png", "in/empty.png"]
    wait_for(page, "[...document.querySelectorAll('.card img')].every(i => i.naturalWidth == 240)")
    page.select_option("#status", "error")
    assert "the file is empty" in page.inner_text("#cards")
    page.select_option("#status", "")
    page.select_option("#sort", "-rms")
    assert names(page)[0] == "in/b.png"
    page.fill("#angle-high", "11")
    assert names(page) == ["in/a.png"]

    page.click(".card")
    wait_for(page, "document.getElementById('picture').style.width")
    assert orange_pixels(page) > 500
    page.uncheck("[name=lines]")
    page.uncheck("[name=residuals]")
    page.uncheck("[name=legend]")
    assert orange_pixels(page) == 0
    before = page.locator("#picture").bounding_box()
    page.mouse.move(600, 400)
    page.mouse.wheel(0, -400)
    wait_for(page, f"document.getElementById('picture').width > {2 * before['width']}")
    before = page.locator("#picture").bounding_box()
    page.mouse.down()
    page.mouse.move(650, 400)
    assert page.locator("#picture").bounding_box()["x"] == pytest.approx(before["x"] + 50, abs=2)


def test_ten_thousand_rows_show_a_page_at_a_time(tmp_path, page):
    rows = [[f"</script>{k}.png", 0, None, "ok", "", 1, 89.9 if k % 2 else -89.9, 0.01, 0.1] for k in range(10_000)]
    rows[7777][6] = 80.0
    write_report(tmp_path / "report.html", rows)
    page.goto((tmp_path / "report.html").as_uri())
    page.select_option("#sort", "-odd")
    assert (page.inner_text("#shown"), names(page)[0]) == ("10000 of 10000", "</script>7777.png")
    assert len(names(page)) < 500
