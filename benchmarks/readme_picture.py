"""Film the success in a run's report, as docs/driving.gif was from the run of notebooks/2_first_policy."""

import argparse
import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH_PX, EVERY_STEPS = 760, 3

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("gif", type=Path)
    args, frames = parser.parse_args(), []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.goto((args.run / "report.html").resolve().as_uri())
        page.locator(".player nav button").last.click()
        for step in range(30, int(page.get_attribute("#scrubber", "max")), EVERY_STEPS):
            page.fill("#scrubber", str(step))
            frame = Image.open(io.BytesIO(page.locator(".stage").screenshot())).convert("RGB")
            frames.append(
                frame.resize((WIDTH_PX, frame.height * WIDTH_PX // frame.width), Image.Resampling.BOX)
            )
    palette = frames[len(frames) // 2].quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=3)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(args.gif, save_all=True, append_images=rest, duration=50 * EVERY_STEPS, loop=0)
