// The work that every product does: a lead delegates in one turn, and each subagent reads its files, one a turn.
// With `writes`, a command copies each file and prints its last line.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ScriptedReply, type ScriptedRequest, says } from "../../src/testing/index.js";
import { times, writeFiles } from "../rig.js";
import type { Call, Product } from "./products.js";

export const PROMPT = "Share the reading out among subagents.";
export const ANSWER = "All the reading is done.";

const FILLER = "Sixty lines like this one bring each file to about four kilobytes.\n".repeat(60);

const asks = (list: Call[]): ScriptedReply => ({
  kind: "answer",
  ending: "end",
  calls: list.map(({ args, ...call }) => ({ ...call, arguments: JSON.stringify(args) })),
});

export class Work {
  requests = 0;
  requestBytes = 0;
  firstRequestAt = Number.NaN;
  /** New for each run, so that nothing remembered from an earlier one can pass. */
  readonly #salt = randomUUID().slice(0, 8);
  readonly #unread = new Set<string>();
  readonly #copies: string[] = [];
  #unheard: number[];

  constructor(
    private readonly product: Product,
    private readonly cwd: string,
    subagents: number,
    private readonly steps: number,
    private readonly writes: boolean,
  ) {
    this.#unheard = times(subagents, (agent) => agent);
    for (const agent of this.#unheard) {
      const names = times(steps, (step) => `notes/${agent}-${step}.txt`);
      for (const name of names) this.#unread.add(name);
      if (writes) this.#copies.push(...names.map((name) => join(cwd, `${name}.copy`)));
      // The proof is on the last line, so that a read that was cut does not count.
      writeFiles(
        cwd,
        names.map((name) => [name, `${FILLER}${this.#proofOf(name)}\n`]),
      );
    }
  }

  /** What a product that says it has finished did not do. */
  get omissions(): string[] {
    const uncopied = this.#copies.filter((path) => !existsSync(path)).length;
    return [
      ...(uncopied > 0 ? [`${uncopied} files were not copied`] : []),
      ...(this.#unread.size > 0 ? [`${this.#unread.size} files never reached the model`] : []),
      ...(this.#unheard.length > 0 ? [`${this.#unheard.length} answers never reached the lead`] : []),
    ];
  }

  readonly reply = (request: ScriptedRequest): ScriptedReply => {
    if (this.requests++ === 0) this.firstRequestAt = performance.now();
    this.requestBytes += request.bytes;
    // Such as a request for a title.
    if (request.tools.length === 0) return says("Reading");
    const said = request.userTexts.join("\n");
    if (said.includes(PROMPT)) return this.#lead(request, said);
    return this.#subagent(request, Number(/Reading task (\d+)/.exec(said)?.[1]));
  };

  #proofOf(what: string | number): string {
    return `proof-${this.#salt}-${what}-end`;
  }

  #lead({ results }: ScriptedRequest, said: string): ScriptedReply {
    const { delegate, waitFor } = this.product;
    if (results.length === 0)
      return asks(this.#unheard.map((agent) => delegate(`Reading task ${agent}: read and report.`, this.writes)));
    const heard = [said, ...results.map(({ text }) => text)].join("\n");
    this.#unheard = this.#unheard.filter((agent) => !heard.includes(this.#proofOf(agent)));
    const waits = (this.#unheard.length > 0 && waitFor?.(results)) || [];
    return waits.length > 0 ? asks(waits) : says(ANSWER);
  }

  #subagent({ results }: ScriptedRequest, agent: number): ScriptedReply {
    const step = results.length;
    const previous = `notes/${agent}-${step - 1}.txt`;
    if (results.at(-1)?.text.includes(this.#proofOf(previous))) this.#unread.delete(previous);
    if (step >= this.steps) return says(this.#proofOf(agent));
    const name = `notes/${agent}-${step}.txt`;
    const { read, run } = this.product;
    return asks([
      this.writes && run ? run(`cp ${name} ${name}.copy && tail -n 1 ${name}.copy`) : read(join(this.cwd, name)),
    ]);
  }
}
