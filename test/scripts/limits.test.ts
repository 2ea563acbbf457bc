import { expect, vi } from "vitest";
import { gate, harness } from "../support/harness.js";
import { hostsOf, hostTool, isAlive, runs, script, scriptTest as test } from "./support.js";

const PATIENTLY = { timeout: 30_000 };

test("a script that fills its memory is stopped, and the next one runs", async () => {
  const { run, model } = await harness({
    lead: runs("const all = []; for (;;) all.push(new Uint8Array(1e7).fill(1));", "return 2"),
  });
  await run();
  expect(model.toolResults("lead")).toEqual([expect.stringMatching(/allocation failed|memory/), "2"]);
});

test("sixteen calls are at work at once, and the rest wait their turn", async () => {
  const { open, opened } = gate();
  let atWork = 0;
  let peak = 0;
  const count = async () => {
    peak = Math.max(peak, ++atWork);
    if (atWork === 16) setTimeout(open, 50);
    await opened;
    atWork--;
  };
  const { text } = await script("return (await Promise.all(Array.from({ length: 100 }, () => tools.count()))).length", {
    tools: [hostTool("count", count)],
  });
  expect([text, peak]).toEqual(["100", 16]);
});

test("calls, arguments, logs and results are bounded", async () => {
  const { run, model, eventsOf } = await harness({
    lead: runs(
      "for (let i = 0; i < 20000; i++) tools.list_directory()",
      'const path = "x".repeat(1e6); for (let i = 0; i < 100; i++) tools.read_file({ path })',
      'return tools.write_file({ path: "a", content: "x".repeat(3e6) }).catch((error) => error.code)',
      'for (let i = 0; i < 1e5; i++) console.log("line", i)',
      'return "x".repeat(2e7)',
    ),
  });
  await run();
  const [many, much, large, logs, result] = model.toolResults("lead");
  expect([many, much]).toEqual(Array(2).fill(expect.stringContaining("may make 10000 calls")));
  expect(large).toBe("too_large");
  expect(logs).toMatch(/^The script returned nothing.\n\nLogs:\nline 0\n.{15000,16100}the rest is cut]$/s);
  expect(result).toContain("Return less.");
  expect(eventsOf("tool_started").filter(({ tool }) => tool !== "run_script")).toEqual([]);
});

test("stopping an agent ends its script at once", async () => {
  const { supervisor } = await harness({ lead: runs("for (;;) await 0;") });
  const handle = supervisor.run("Go.");
  await vi.waitFor(() => expect(hostsOf()).toHaveLength(1), PATIENTLY);
  await handle.stop();
  expect(hostsOf()).toEqual([]);
  expect((await handle.result).outcome).toBe("stopped");
});

test("a script whose process is killed fails, and the next one runs", async () => {
  const kill = async () => {
    const [pid] = hostsOf();
    process.kill(pid, "SIGKILL");
    await vi.waitFor(() => expect(isAlive(pid)).toBe(false), PATIENTLY);
  };
  const { run, model } = await harness(
    { lead: runs("await tools.kill()", "return 2") },
    { tools: [hostTool("kill", kill)] },
  );
  await run();
  expect(model.toolResults("lead")).toEqual([expect.stringContaining("ended unexpectedly"), "2"]);
});

test("a spinning script does not outlive a Retinue that is killed", async () => {
  const { start } = await harness({ lead: runs("await tools.list_directory(); for (;;);") });
  const { child, output } = start(["run", "Go.", "--json"]);
  await vi.waitFor(() => expect(output.stdout).toContain('"tool_ended"'), PATIENTLY);
  const [pid] = hostsOf(child.pid);
  expect(isAlive(pid)).toBe(true);
  child.kill("SIGKILL");
  await vi.waitFor(() => expect(isAlive(pid)).toBe(false), PATIENTLY);
});
