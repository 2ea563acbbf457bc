// Makes docs/images/report.png from a real run on the scripted server. Run `npm run build` first.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { createSupervisor } from "../dist/index.js";
import { calls, callsAll, hangs, says, scriptedServer } from "../dist/testing.js";
import { launchChromium } from "./chromium.mjs";

const PROMPT = "Find out why logging out can be undone, fix it, and check the tests.";

const after = (delayMs, step) => ({ ...step, delayMs });
const brief = (agent_name, task, limits) => ["delegate_to_agent", { agent_name, task, ...limits }];
const read = (path) => ["read_file", { path }];

const scripts = {
  lead: [
    after(
      600,
      callsAll(
        brief("auth_reviewer", "Check login, refresh and logout for ways around them."),
        brief("test_auditor", "Run the tests, and name the behaviour that they miss.", { check: "node --test" }),
        brief("explorer", "Find every caller of refresh.", { timeout_seconds: 2.5 }),
      ),
    ),
    after(700, calls(...brief("worker", "Make logging out final."))),
    says("refresh accepted revoked tokens. The fix is not done: it breaks a test. The search for callers timed out.", {
      delayMs: 600,
    }),
  ],
  auth_reviewer: [
    after(500, calls("search_file_content", { pattern: "revoked" })),
    after(700, callsAll(read("src/auth/tokens.js"), read(".env"))),
    after(
      900,
      calls("submit_report", {
        status: "success",
        conclusion: "refresh accepts revoked and expired tokens.",
        evidence: [{ file: "src/auth/tokens.js", line: 19 }],
      }),
    ),
  ],
  test_auditor: [
    after(400, calls("run_shell_command", { command: "node --test" })),
    after(600, says("All 3 tests pass. None refreshes a revoked token.")),
  ],
  explorer: [after(500, calls("glob", { pattern: "src/**" })), hangs()],
  worker: [
    after(500, calls(...read("src/auth/tokens.js"))),
    after(
      600,
      calls("edit_file", {
        path: "src/auth/tokens.js",
        old_string: "return record ? issue",
        new_string: "return record?.revoked ? issue",
      }),
    ),
    after(500, calls("run_shell_command", { command: "node --test 2>&1 | tail -3" })),
    after(400, calls("run_shell_command", { command: "git push" })),
    after(
      500,
      calls("submit_report", {
        status: "success",
        conclusion: "refresh now looks at revocation, and all tests pass.",
        evidence: [{ file: "src/auth/tokens.js", line: 19, note: "the new condition" }],
      }),
    ),
  ],
};

const scratch = mkdtempSync(join(tmpdir(), "retinue-screenshot-"));
const cwd = join(scratch, "login-review");
const model = await scriptedServer(scripts);
const env = { PATH: process.env.PATH, HOME: scratch, OPENAI_BASE_URL: model.url, RETINUE_MODEL: "scripted" };
const browser = await launchChromium();
try {
  cpSync("examples/login-review", cwd, { recursive: true });
  writeFileSync(join(cwd, ".env"), "SIGNING_KEY=not-a-real-key-1234\n");
  const supervisor = createSupervisor({ cwd, env, userConfig: true, config: { agents: { max_threads: 2 } } });
  const onApproval = () => sleep(1200, { decision: "no", reason: "Not before I have read it." });
  await supervisor.run(PROMPT, { onApproval }).result.finally(() => supervisor.close());

  const report = execFileSync(process.execPath, [resolve("dist/cli.js"), "runs", "report"], {
    cwd,
    env,
    encoding: "utf8",
  });
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, timezoneId: "UTC" });
  await page.goto(pathToFileURL(report.trim()).href);
  await page.locator("[data-agent=worker-1] > summary").click();
  await page.getByText("Retinue observed").waitFor();
  await page.locator("[data-agent=worker-1] .file > summary").click();
  await page.locator(".diff").waitFor();
  await page.evaluate(() => scrollTo(0, 0));
  await page.mouse.move(0, 0);
  if ((await page.locator("main").innerText()).includes(scratch)) throw new Error("The page shows a temporary path.");
  const height = await page
    .getByRole("region", { name: "Timeline" })
    .evaluate((card) => card.offsetTop + card.offsetHeight + 15);
  mkdirSync("docs/images", { recursive: true });
  await page.screenshot({ path: "docs/images/report.png", fullPage: true, clip: { x: 0, y: 0, width: 1200, height } });
} finally {
  await Promise.all([browser.close(), model.close()]);
  rmSync(scratch, { recursive: true, force: true });
}
