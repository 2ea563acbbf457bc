import { describe, expect, test } from "vitest";
import { batchPage, focused, openEverything, poll, rows, smallRun } from "../frontends/page/browser-rig.js";
import { hasBrowser, openPage } from "../support/browser.js";

describe.skipIf(!hasBrowser)("in a browser", () => {
  test("it fits a narrow screen, and follows the dark scheme", async () => {
    const { page } = await openPage((await smallRun()).path, { viewport: { width: 340, height: 700 } });
    await openEverything(page);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(340);
    const brightness = () =>
      page.evaluate(() => +getComputedStyle(document.documentElement).backgroundColor.match(/\d+/));
    expect(await brightness()).toBeGreaterThan(200);
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await brightness()).toBeLessThan(50);
  });

  test("of 1,000 subagents, any can be found, linked to and opened", async () => {
    const path = batchPage(1000, { steps: 5, fails: (row) => row === 900 });
    const { page, mishaps } = await openPage(path);
    expect(await rows(page)).toHaveLength(100);
    expect((await rows(page))[0]).toBe("worker-900");
    await page.getByRole("searchbox").fill("Row 777.");
    await poll(() => rows(page)).toEqual(["worker-777"]);
    await page.evaluate(() => (location.hash = "agent=worker-1000"));
    await page.locator("[data-agent=worker-1000] .observed").getByText("Commands that passed (5)").waitFor();
    expect([(await rows(page)).length, await focused(page), mishaps]).toEqual([1000, "worker-1000", []]);
  });

  test("it says what it left out, and how to get it", async () => {
    const { page } = await openPage(batchPage(2100));
    expect(await page.locator(".banner").innerText()).toMatch(
      /leaves out 100 subagents.*retinue runs show batch --json/,
    );
  });

  test("the address follows the open agent, a zoom keeps it in view, and j goes past the first hundred", async () => {
    const { page, mishaps } = await openPage(batchPage(150));
    await page.locator("[data-agent=worker-100] > summary").focus();
    for (const key of ["j", "j", "Enter"]) await page.keyboard.press(key);
    await poll(() => page.url()).toMatch(/#agent=worker-102$/);
    for (let zooms = 0; zooms < 12; zooms++) await page.keyboard.press("+");
    const [from, , ms] = (await page.locator(".lane").first().getAttribute("viewBox")).split(" ").map(Number);
    // Each row takes 42 ms.
    expect([from >= 101 * 42, from + ms <= 102 * 42]).toEqual([true, true]);
    await page.reload();
    await page.locator("[data-agent=worker-102] .claims").waitFor();
    await page.keyboard.press("Escape");
    await poll(() => page.url()).toMatch(/html$/);
    await page.getByRole("searchbox").fill("step  ROW 77.");
    await poll(() => rows(page)).toEqual(["worker-77"]);
    expect(mishaps).toEqual([]);
  });

  test("a long transcript opens at its end, and its start is a click away", async () => {
    const { page } = await openPage(batchPage(1, { steps: 300 }), { hash: "#agent=worker-1" });
    await page.getByText("Transcript, 603 steps").click();
    await poll(() =>
      page.locator(".scroller").evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight),
    ).toBeLessThan(2);
    const shown = () =>
      Promise.all(["step 1", "step 300"].map((text) => page.getByText(text, { exact: true }).count()));
    expect(await shown()).toEqual([0, 1]);
    await page.getByRole("button", { name: "Show all 603" }).click();
    expect(await shown()).toEqual([1, 1]);
  });
});
