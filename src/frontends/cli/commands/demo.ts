import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import type { Command } from "commander";
import { packageFile } from "../../../base/paths.js";
import { createSupervisor } from "../../../index.js";
import { optionsOf } from "../common.js";
import { follow } from "../headless.js";

/** Slow enough to watch the two reviewers take turns. */
const LATENCY_MS = 150;

export async function runDemo({ json, debug }: { json?: boolean; debug?: boolean } = {}): Promise<void> {
  const [{ scriptedServer }, { DEMO_PROMPT, DEMO_SCRIPTS }] = await Promise.all([
    import("../../../testing/index.js"),
    import("../demo-script.js"),
  ]);
  const scratch = mkdtempSync(join(tmpdir(), "retinue-demo-"));
  const cwd = join(scratch, "login-review");
  const model = await scriptedServer(DEMO_SCRIPTS, { latencyMs: LATENCY_MS });
  const PATH = dirname(process.execPath) + delimiter + process.env.PATH;
  const env = { PATH, HOME: process.env.HOME, OPENAI_BASE_URL: model.url };
  const supervisor = createSupervisor({ cwd, env, home: join(scratch, "home"), config: { model: "scripted" } });
  try {
    cpSync(dirname(packageFile("examples/login-review/package.json")), cwd, { recursive: true });
    writeFileSync(join(cwd, ".env"), "SIGNING_KEY=not-a-real-key-1234\n");
    console.error("The model in this demo is scripted. The threads, tools, sandbox and policy are real.");
    console.error(`In a temporary copy of a sample project:\n> ${DEMO_PROMPT}\n`);
    await follow(({ signal }) => supervisor.run(DEMO_PROMPT, { signal }), { json, debug, resumable: false });
  } finally {
    await Promise.all([supervisor.close(), model.close()]);
    rmSync(scratch, { recursive: true, force: true });
  }
}

export function register(program: Command): void {
  program
    .command("demo")
    .description("watch subagents review and mend a sample change; the model is scripted, so it needs no key")
    .option("--json", "print one event a line")
    .action((_, command: Command) => runDemo(optionsOf(command)));
}
