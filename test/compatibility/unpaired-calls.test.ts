import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { afterUpgrade, RUNS } from "./release.js";

// The scripted server refuses a request in which a call has no result, as real ones do.
test.each(["unpaired", "unpairedAndRefused"])("the run that 0.1.0 left %s resumes", async (name) => {
  const { supervisor, model, text } = await afterUpgrade({ lead: says("Done.") });

  expect(await supervisor.resume(RUNS[name]).result).toMatchObject({ outcome: "completed", answer: "Done." });

  expect(model.requests()).toMatchObject([{ task: "Run the long command.", results: [{ name: "run_shell_command" }] }]);
  expect(["unpaired.log", "unpaired-refused.log"].map(text)).toEqual(["ran\n", "ran\n"]);
});

test.each(["unpaired", "unpairedAndRefused"])("the run that 0.1.0 left %s takes further prompts", async (name) => {
  const { open, text } = await afterUpgrade({ lead: says("Done."), "*": says("A summary.") });

  for (const prompt of ["Once.", "Twice."]) {
    const run = await open({ resume: RUNS[name] });
    expect(await run.prompt(prompt)).toMatchObject({ outcome: "completed", answer: "Done." });
    await run.compact();
    await run.close();
  }

  expect(["unpaired.log", "unpaired-refused.log"].map(text)).toEqual(["ran\n", "ran\n"]);
});
