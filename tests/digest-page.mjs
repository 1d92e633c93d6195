// Opens the digest's page in Chromium, in light and in dark, and leaves a picture of each.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, file, markup, pictures] = process.argv.slice(2);
const address = pathToFileURL(file).href;

// Runs in the page. The brightness of its background, and the lowest WCAG contrast of any text.
function colours() {
  const luminance = (colour) => {
    const channels = colour.match(/[\d.]+/g).map((value) => value / 255);
    const [r, g, b] = channels.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : luminance(colour);
  };
  let contrast = Infinity;
  for (const element of document.querySelectorAll("h1, h2, nav a, bdi, span, dt, dd, i, p, text")) {
    const style = getComputedStyle(element);
    const pair = [luminance(element.tagName === "text" ? style.fill : style.color), behind(element)];
    contrast = Math.min(contrast, (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05));
  }
  return { brightness: behind(document.body), contrast };
}

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  for (const colorScheme of ["light", "dark"]) {
    const page = await browser.newPage({ colorScheme, offline: true, viewport: { width: 1100, height: 800 } });
    const surprises = [];
    page.on("request", (request) => request.url() === address || surprises.push(request.url()));
    page.on("console", (message) => surprises.push(message.text()));
    await page.goto(address);
    await page.screenshot({ path: `${pictures}/${colorScheme}.png`, fullPage: true });

    const { brightness, contrast } = await page.evaluate(colours);
    assert.equal(brightness > 0.5, colorScheme === "light");
    assert.ok(contrast >= 4.5, `the lowest contrast in ${colorScheme} is ${contrast}`);

    const risk = page.locator(".grave dd").first();
    assert.equal(await risk.textContent(), `BREAKING: ${markup}`);
    assert.ok((await risk.boundingBox()).y < 300, "the gravest risk is at the top");
    assert.equal(await page.locator(".marked span").first().textContent(), markup);
    assert.equal(await page.locator("script, img").count(), 0);
    assert.equal(await page.locator('.marked[title="untested"]:visible').count(), 3);

    assert.equal(await page.locator("svg rect").count(), 24);
    assert.ok((await page.locator("svg .edge").count()) > 10);
    await page.locator("svg a", { hasText: "WP-24" }).click();
    const chosen = page.locator(":target");
    assert.equal(await chosen.locator("summary b").textContent(), "WP-24");
    assert.equal(await chosen.locator("dl").isVisible(), false);
    await chosen.locator("summary").first().click();
    assert.match(await chosen.locator("dl").innerText(), /A row with no date is refused/);

    await page.setViewportSize({ width: 400, height: 800 });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it fits a phone");
    assert.deepEqual(surprises, []);
  }
} finally {
  await browser.close();
}
