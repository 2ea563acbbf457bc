import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { PromptHistory } from "../../src/frontends/terminal/history.js";
import { says } from "../../src/testing/index.js";
import { afterUpgrade, RUNS } from "./release.js";

test.each([
  ["its own command", ["batch", "rows.csv", "--agent", "explorer", "--task", "Row {n}", "--out", "out.csv"]],
  ["runs resume", ["runs", "resume", RUNS.batch]],
])("a batch that 0.1.0 left unfinished runs only its other rows, as the same run, by %s", async (_, args) => {
  const { cli, model, text, supervisor } = await afterUpgrade({ explorer: ({ task }) => says(`New ${task[4]}`) });
  const { runs } = await supervisor.project();
  const batches = () => runs.list().filter(({ batch }) => batch);
  expect(batches()).toMatchObject([{ run: RUNS.batch, state: "unfinished", batch: { succeeded: 2, left: 2 } }]);

  expect(await cli(args)).toMatchObject({ code: 0, stdout: expect.stringContaining("2 had finished before") });

  expect(model.requestCount()).toBe(2);
  const rows = parse(text("out.csv"), { columns: true });
  expect(rows.map(({ result }) => result)).toEqual(["Stored 1", "New 2", "Stored 3", "New 4"]);
  expect(batches()).toMatchObject([{ run: RUNS.batch, state: "completed", batch: { succeeded: 4, left: 0 } }]);
  expect([...runs.events(RUNS.batch)].filter(({ type }) => type === "agent_queued")).toHaveLength(4);
});

test("a fact that 0.1.0 saved reaches a new run", async () => {
  const { run, model } = await afterUpgrade({ lead: says("Done.") });
  await run();
  expect(JSON.stringify(model.requests("lead")[0].body)).toContain("The tests run with make check.");
});

test("a config and an agent file that were trusted under 0.1.0 still are", async () => {
  const { supervisor, cli } = await afterUpgrade();
  const { config, agents } = await supervisor.project();
  expect(config.tools.command_timeout_seconds).toBe(900);
  expect(JSON.stringify(agents.find(({ name }) => name === "scout"))).toContain("docs-server");
  expect((await cli(["trust", "--check"])).code).toBe(0);
});

test("prompts that were typed in 0.1.0 can be recalled", async () => {
  const { place } = await (await afterUpgrade()).supervisor.project();
  expect(new PromptHistory(place).entries).toEqual(["Remember how the tests run."]);
});
