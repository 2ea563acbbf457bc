import { expect, test } from "vitest";
import { says } from "../../../src/testing/index.js";
import { SERVER, shell } from "../../jobs/support.js";
import { conversation } from "../../support/tmux.js";

test("a command shows its last lines; one key stops it, another makes a job of it, and /jobs manages that", async () => {
  const lead = [shell("seq 100 120; sleep 600"), shell("node server.cjs hello"), says("It serves.")];
  const { term } = await conversation({ lead }, { files: SERVER });
  await term.send("Go");
  expect(await term.shows(/│ 116\n(.*\n){3}.*│ 120\n/)).toContain("Ctrl-X");
  await term.press("C-x");
  await term.shows("The person stopped it");
  await term.shows("│ ready to serve");
  await term.press("C-b");
  await term.shows("It serves.");
  const [, url] = /port 3000 is at (\S+)/.exec(await term.printed("port 3000 is at"));
  expect(await (await fetch(url)).text()).toBe("hello");
  await term.send("/jobs 1");
  await term.shows(/job-1 lead · running for .*node server.cjs hello\n.*port 3000.*\n.*ready to serve/);
  await term.send("/jobs stop job-1");
  await term.shows("job-1 of lead has ended");
  await term.send("/jobs job-7");
  await term.shows('There is no job "job-7"');
});
