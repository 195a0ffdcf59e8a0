"""Makes explorer.png. From the project's folder: `python -m docs.images.explorer`."""

import io
from pathlib import Path

from PIL import Image

import paribus as pb
from tests.browsing import open_browser, settled

MODEL = """
param n = 900
param steps = 100
param risk = 0.17 ~ Uniform(0, 0.3)
param recovery = 0.1 ~ Uniform(0, 0.5)
param efficacy = 0.8 ~ Uniform(0, 1)

side = sqrt(n)
x[0] ~ Uniform(0, side)
y[0] ~ Uniform(0, side)
heading[t] ~ Uniform(0, 2*pi)
x[t] = clip(x[t-1] + cos(heading[t]), 0, side)
y[t] = clip(y[t-1] + sin(heading[t]), 0, side)
contacts near = Nearby(x[t], y[t], radius=1)

vaccinated ~ Bernoulli(0)
exposures[t] = count(state[t-1] == "I", over=near)
state[0] = "I" if abs(x[0] - side/2) < 3 and abs(y[0] - side/2) < 3 else "S"
state: S -> I with probability 1 - (1 - risk*(1 - efficacy*vaccinated)) ** exposures[t]
state: I -> R with probability recovery
outcome infected = ever(state[t] == "I")
"""

if __name__ == "__main__":
    model, do = pb.Model(MODEL), "vaccinated ~ Bernoulli(0.4)"
    browser = open_browser(1400, 880, scale=1.2)
    with browser, pb.explore(model, do, title="epidemic", seed=1, replicates=400, browser=False) as explorer:
        browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        browser.get(f"{explorer.url}#step=30")
        settled(browser)
        browser.find_element("id", "find-lower").click()
        settled(browser)
        browser.execute_script("document.activeElement.blur(); document.querySelector('footer').hidden = true")
        picture = Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB")
    picture.quantize(200, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(
        Path(__file__).with_suffix(".png"), optimize=True
    )
