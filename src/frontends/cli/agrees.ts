import { createInterface } from "node:readline/promises";

/** Asks at the terminal. Anything but a yes is a no. */
export async function agrees(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const ended = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([ended, terminal.question(`${question} [y/N] `)]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
