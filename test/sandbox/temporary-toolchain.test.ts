import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";
import { harness } from "../support/harness.js";
import { has } from "../support/programs.js";

test.skipIf(!has("bwrap"))("a toolchain in a temporary folder has its libraries, and nothing else there", async () => {
  const toolchain = folder({
    "bin/tool": '#!/bin/sh\ncd "$(dirname "$0")/.." && cat lib/part.txt notes.txt\n',
    "lib/part.txt": "from the library\n",
    "notes.txt": "private\n",
  });
  chmodSync(join(toolchain, "bin/tool"), 0o755);
  const lead = [calls("run_shell_command", { command: "tool" }), says("Done.")];
  const { run, model } = await harness({ lead }, { env: { PATH: `${toolchain}/bin:${process.env.PATH}` } });

  await run();

  expect(model.toolResults("lead")[0]).toContain("from the library");
  expect(model.toolResults("lead")[0]).not.toContain("private\n");
});
