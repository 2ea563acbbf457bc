import { expect, test } from "vitest";
import { calls, says } from "../../../src/testing/index.js";
import { delegation } from "../../support/harness.js";
import { conversation } from "../../support/tmux.js";
import { read } from "../../workspace/setup.js";
import { noShell } from "./support.js";

test.skipIf(noShell)("the person sets a check, is told of work left in a worktree, reads it and lands it", async () => {
  const { term, root } = await conversation({
    lead: [calls(...delegation("worker", "Go.", { worktree: true })), says("Done.")],
    worker: [calls("write_file", { path: "a", content: "new words\n" }), says("Written.")],
  });
  await term.send("/check true");
  await term.shows("accepted only if this passes: true");
  await term.send("Go.");
  await term.shows(/the check "true" passed.*Not landed.*worker-1/s);
  await term.send("/work diff worker-1");
  await term.shows("+new words");
  await term.send("/work land worker-1");
  await term.shows("passed on each combined tree");
  expect(read(root, "a")).toBe("new words\n");
});
