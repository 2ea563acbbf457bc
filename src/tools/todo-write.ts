import * as z from "zod/mini";
import { oneLine } from "../base/text.js";
import { filledText } from "./arguments.js";
import { defineTool } from "./tool.js";

const MAX_TODOS = 100;

const BOXES = { pending: "[ ]", in_progress: "[>]", completed: "[x]" };

/** Each call carries the whole list, so it needs no store and survives a resume. */
export const todoWrite = defineTool({
  name: "todo_write",
  description: "Set your whole task list.",
  input: z.object({
    todos: z
      .array(z.object({ content: filledText, status: z.enum(["pending", "in_progress", "completed"]) }))
      .check(z.refine(({ length }) => length <= MAX_TODOS, `must hold at most ${MAX_TODOS} tasks`)),
  }),
  sideEffects: false,
  access: ({ todos }) => [
    { key: "todo_write", subject: todos.find(({ status }) => status === "in_progress")?.content ?? "" },
  ],
  run({ todos }, { observe }) {
    observe({ todos });
    const done = todos.filter(({ status }) => status === "completed").length;
    const rows = todos.map(({ content, status }) => `${BOXES[status]} ${oneLine(content, 200)}`);
    return { text: [`${done} of ${todos.length} done.`, ...rows].join("\n"), topic: "your task list" };
  },
});
