import { expect, test } from "vitest";
import { project } from "../sandbox/rig.js";
import { folder } from "../support/files.js";
import { has } from "../support/programs.js";

test.skipIf(!has("bwrap"))("a gigabyte of output gives its start, its end and a count, in bounded memory", async () => {
  const { sh } = await project(folder());
  const before = process.memoryUsage.rss();
  const { text } = await sh("echo first; head -c 1000000000 /dev/zero; printf '\\nlast\\n'; exit 3");
  expect(text).toMatch(/^first\n\[… 100000000\d bytes left out.*\]\nlast\n\[Exit code 3\]$/);
  expect(process.resourceUsage().maxRSS * 1024 - before).toBeLessThan(250e6);
});
