// Run beside an installed package. Uses the parts that load late, where a missing dependency would otherwise not show.
import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createSupervisor, previewBatch, runBatch, startWorker } from "retinue";

const dist = new URL(".", import.meta.resolve("retinue"));
for (const chunk of readdirSync(new URL("chunks", dist))) await import(new URL(`chunks/${chunk}`, dist));
assert.ok((await import(new URL("sandbox-runtime.js", dist))).SandboxManager);

const cwd = mkdtempSync("first-use-");
writeFileSync(join(cwd, "rows.csv"), Buffer.from("n\n\xe9\n", "latin1"));
writeFileSync(join(cwd, ".editorconfig"), "[*.csv]\ncharset = latin1\n");
const supervisor = createSupervisor({ cwd });
const spec = { file: "rows.csv", agent: "explorer", task: "{n}", out: "out.xlsx" };
await runBatch(supervisor, { ...spec, signal: AbortSignal.abort() });
assert.deepEqual((await previewBatch(supervisor, { ...spec, file: "out.xlsx", out: "next.csv" })).tasks, ["é"]);

const notRedis = createServer((socket) => socket.destroy());
await new Promise((resolve) => notRedis.listen(0, "127.0.0.1", resolve));
const queue = `redis://127.0.0.1:${notRedis.address().port}`;
await assert.rejects(startWorker(supervisor, { queue }), { code: "queue_unavailable" });
notRedis.close();
await supervisor.close();
