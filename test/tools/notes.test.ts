import { readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { appendMemory, memoryFile, readMemory } from "../../src/tools/memory.js";
import { folder } from "../support/files.js";
import { puppets } from "./puppets.js";

test("facts saved at once are each in a later run's prompt, once", async () => {
  const first = await puppets();
  const save = (fact) => ["save_memory", { fact }];
  await first.together(save("Tests need\n# Redis"), save("Use pnpm"), save("Use pnpm"));
  expect((await first.call(...save("x".repeat(501)))).text).toContain("at most 500");
  const sent = await (await first.nextRun()).everythingSent();
  expect(sent).toContain("- Tests need # Redis");
  expect(sent.match(/Use pnpm/g)).toHaveLength(1);
});

test("memory is private, and the newest facts are recalled within a bound", () => {
  const stateDir = folder();
  expect(readMemory(stateDir)).toBe("");
  for (let index = 0; index < 100; index++) appendMemory(stateDir, `${"word ".repeat(20)}${index}`);
  expect(statSync(memoryFile(stateDir)).mode & 0o777).toBe(0o600);
  expect(readMemory(stateDir)).toMatch(/^\[\d+ facts left out.\]\n.* 98\n[^\n]* 99$/s);
  expect(readMemory(stateDir).length).toBeLessThan(4200);
  expect(readFileSync(memoryFile(stateDir), "utf8")).toContain("word 0\n");
});

test("memory that a person has edited is still read and added to", () => {
  const stateDir = folder({ "memory.md": "\ufeff- one\r\n\r\n- two" });
  appendMemory(stateDir, "three");
  expect(readMemory(stateDir)).toBe("- one\n- two\n- three");
});

test("the task list and thoughts are acknowledged", async () => {
  const { call, text } = await puppets();
  const todos = [
    { content: "Read", status: "completed" },
    { content: "Fix", status: "in_progress" },
  ];
  expect(await text("todo_write", { todos })).toBe("1 of 2 done.\n[x] Read\n[>] Fix");
  expect(await call("todo_write", { todos: [{ content: "x", status: "later" }] })).toMatchObject({
    error: "invalid_arguments",
  });
  expect(await text("sequential_thinking", { thought: "First the parser.", thoughtNumber: 1 })).toMatch(/^Noted/);
});

test("a question reaches the person, and without one the agent is told to decide", async () => {
  const asked = { question: "Which database?", options: ["SQLite", "Postgres"] };
  const attended = await puppets({}, { onQuestion: ({ options }) => options[1] });
  expect(await attended.text("ask_user", asked)).toBe("The user answered: Postgres");
  expect(await (await puppets()).text("ask_user", asked)).toContain("say what you assumed");
});
