import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { progressText } from "../../src/frontends/cli/batch-view.js";
import { batchOf, echoes } from "./support.js";

describe("retinue batch", () => {
  test("--dry-run shows the first tasks and the count, with no key, and writes nothing", async () => {
    const files = { "rows.csv": "Review list\n\nn\n1\x1b[2J\n2\n3\n4\n5\n6\n7\n" };
    const rig = await batchOf(7, echoes, { files, env: { OPENAI_API_KEY: "", RETINUE_MODEL: "" } });

    const { code, stdout, stderr } = await rig.cli(rig.args("--dry-run"));

    expect(code).toBe(0);
    expect(stdout).toMatch(/^- Row 1\n.*- Row 5\n… and 2 more\n.*7 rows, of which 7 would run/s);
    expect(stderr).toContain("line 3 is taken as the header");
    expect([readdirSync(rig.root).sort(), readdirSync(rig.home)]).toEqual([[".git", "rows.csv"], []]);
  });

  test("--json prints the summary, and a later dry run counts what is left", async () => {
    const rig = await batchOf(2);

    expect(JSON.parse((await rig.cli(rig.args("--json"))).stdout)).toMatchObject({ rows: 2, succeeded: 2, ran: 2 });
    expect(JSON.parse((await rig.cli(rig.args("--json", "--dry-run"))).stdout)).toMatchObject({ left: 0, tasks: [] });
  });

  test("exits with 2 without an agent or a model", async () => {
    const rig = await batchOf(2, echoes, { env: { RETINUE_MODEL: "" } });

    const [noAgent, noModel] = await Promise.all([rig.cli(rig.args().toSpliced(2, 2)), rig.cli(rig.args())]);

    expect(noAgent).toMatchObject({ code: 2, stderr: expect.stringContaining("--agent") });
    expect(noModel).toMatchObject({ code: 2, stderr: expect.stringContaining("model") });
  });

  test("bases its rate and the time left on the rows of this start alone", () => {
    const usage = { inputTokens: 12_000, outputTokens: 345 };

    expect(progressText({ rows: 800, left: 400, failed: 3, ran: 100, usage }, 50_000)).toBe(
      "[######......] 400/800, 3 failed, 2.0/s, 3 min 20 s left, 12,345 tokens",
    );
  });
});
