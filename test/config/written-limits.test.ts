import { expect, test } from "vitest";
import { calls, fails, inTurn, says } from "../../src/testing/index.js";
import { delegatesTo, harness } from "../support/harness.js";
import { OWN } from "./support.js";

const GREEDY = {
  ".gemini/agents/greedy.md":
    "---\nname: greedy\ndescription: Works long\nmax_turns: 5000\ntimeout_mins: 600\n---\nWork.",
};
const AT_DEFAULTS = "[agents]\njob_max_runtime_seconds = 1800\nmax_turns = 200\n";

test.each([
  ["nothing is written", {}, 5000, 36_000],
  ["another limit is written", { homeFiles: { [OWN]: "[agents]\nmax_threads = 6" } }, 5000, 36_000],
  ["the user's config has the defaults", { homeFiles: { [OWN]: AT_DEFAULTS } }, 200, 1800],
  ["the project's config has them", { files: { [OWN]: AT_DEFAULTS } }, 200, 1800],
  ["the program has them", { config: { agents: { max_turns: 200, job_max_runtime_seconds: 1800 } } }, 200, 1800],
  ["the program leaves one out", { config: { agents: { max_turns: undefined } } }, 5000, 36_000],
  [
    "Codex's config has one",
    { homeFiles: { ".codex/config.toml": "[agents]\njob_max_runtime_seconds = 1800" } },
    5000,
    1800,
  ],
  ["a higher limit is written", { homeFiles: { [OWN]: "[agents]\nmax_turns = 9000" } }, 5000, 36_000],
  [
    "an untrusted project's config raises the user's",
    { homeFiles: { [OWN]: AT_DEFAULTS }, files: { [OWN]: "[agents]\nmax_turns = 9000" } },
    200,
    1800,
  ],
])("an agent's file asks for more than the defaults, and %s", async (_, options, maxTurns, timeoutSeconds) => {
  const { supervisor } = await harness({}, { ...options, files: { ...GREEDY, ...options.files } });
  expect((await supervisor.project()).rights("greedy")).toMatchObject({ maxTurns, timeoutSeconds });
});

test("--timeout holds against an agent's file when it equals the default", async () => {
  const { cli } = await harness({}, { files: GREEDY });
  expect((await cli(["agents", "info", "greedy", "--timeout", "1800"])).stdout).toContain("5000 turns, 1800 s");
});

test("a written limit that equals the default ends the subagent, also in a resumed run", async () => {
  const { run, supervisor, model } = await harness(
    {
      lead: [inTurn(fails(400, "down"), delegatesTo("greedy")[0]), says("Done.")],
      greedy: ({ turn, tools }) =>
        tools.length > 0 && turn < 210 ? calls("list_directory", { path: `missing-${turn}` }) : says("So far."),
    },
    { files: GREEDY },
  );
  await run("Go.", { config: { agents: { max_turns: 200 } } });
  expect((await supervisor.resume().result).reports).toMatchObject([{ outcome: "turn_limit" }]);
  expect(model.requestCount("greedy")).toBe(200);
});
