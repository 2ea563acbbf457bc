import { join } from "node:path";
import { expect } from "vitest";
import { buildPageData } from "../../../src/frontends/page/build.js";
import { htmlOf, savePage } from "../../../src/frontends/page/file.js";
import { calls, callsAll, says } from "../../../src/testing/index.js";
import { folder } from "../../support/files.js";
import { delegation, harness } from "../../support/harness.js";
import { batchEvents } from "./support.js";

export const poll = (read) => expect.poll(read, { timeout: 20_000 });
export const rows = (page) => page.locator(".agent .id").allTextContents();
export const focused = (page) => page.evaluate(() => document.activeElement.closest(".agent")?.dataset.agent);
export const reportOf = async ({ cli }) => (await cli(["runs", "report"])).stdout.trim();

export async function smallRun() {
  const rig = await harness(
    {
      lead: [callsAll(delegation("explorer", "Look."), delegation("worker", "Mend.")), says("All done.")],
      explorer: [calls("read_file", { path: "notes" }), says("See gone.ts:3.")],
      worker: [
        calls("read_file", { path: ".env" }),
        calls("submit_report", { status: "failed", conclusion: "I was refused." }),
      ],
    },
    { files: { notes: `a needle (here)${"x".repeat(500)}`, ".env": "A=1" } },
  );
  const { usage } = await rig.run();
  return { path: await reportOf(rig), usage };
}

export function batchPage(rowCount, options) {
  const path = join(folder(), "batch.html");
  savePage(path, htmlOf(buildPageData({ run: "batch", live: false, events: () => batchEvents(rowCount, options) })));
  return path;
}

export async function openEverything(page) {
  const openMore = () => {
    const closed = document.querySelectorAll("details:not([open])");
    for (const details of closed) details.open = true;
    return new Promise((settle) => setTimeout(() => requestAnimationFrame(() => settle(closed.length))));
  };
  await poll(() => page.evaluate(openMore)).toBe(0);
}
