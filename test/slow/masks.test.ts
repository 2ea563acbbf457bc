import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { project } from "../sandbox/rig.js";
import { folder } from "../support/files.js";
import { has } from "../support/programs.js";

describe.skipIf(!has("bwrap"))("masks", { timeout: 180_000 }, () => {
  test("reach a file that lies beyond the first 20,000 folders", async () => {
    const root = folder({ "deploy/eu/west/prod.env": "DB_PASS=plum42\n" });
    for (let n = 0; n < 20_100; n++) mkdirSync(join(root, `data/${n}`), { recursive: true });
    const { sh, lead, workspace } = await project(root);
    await workspace.secrets.redact("A file tool's result comes first.", lead, {});
    const { text } = await sh("cat deploy/eu/west/prod.env");
    expect(text).toMatch(/^# \[retinue-redacted:DB_PASS\]\n/);
  });

  test("cover the secrets of 400 services", async () => {
    const services = Array.from({ length: 400 }, (_, n) => [`services/${n}/prod.env`, `PORT=1\nDB_PASS=plum${n}!\n`]);
    const { sh } = await project(folder(Object.fromEntries(services)));
    expect((await sh("cat services/*/prod.env | sort -u")).text).toMatch(/^# \[retinue-redacted:DB_PASS\]\nPORT=1\n\[/);
  });
});
