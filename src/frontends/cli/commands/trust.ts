import { createInterface } from "node:readline/promises";
import { type Command, Option } from "commander";
import { shownPath } from "../../../base/paths.js";
import { plural, visible } from "../../../base/text.js";
import type { Widening } from "../../../config/trust.js";
import { acceptPending, revokeTrust } from "../../../index.js";
import { EXIT, optionsOf, projectOf } from "../common.js";

/** Nothing is cut, and nothing in a file can hide or forge a line: the person is about to vouch for all of it. */
const line = (text: string): string => visible(text).replaceAll("\n", "\\n");

function listing(root: string, pending: Widening[]): string {
  const files = [...new Set(pending.map(({ path }) => path))];
  const linesOf = (file: string) =>
    pending
      .filter(({ path }) => path === file)
      .flatMap(({ fields }) => Object.entries(fields))
      .map(([name, value]) => `  ${name} = ${JSON.stringify(value)}`);
  return files.map((file) => [shownPath(root, file), ...linesOf(file)].map(line).join("\n")).join("\n\n");
}

async function agrees(): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const ended = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([ended, terminal.question("Accept all of this? [y/N] ")]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

async function review(command: Command): Promise<number> {
  const { check, yes } = optionsOf<{ check?: boolean }>(command);
  const { place, trust } = await projectOf(command);
  if (trust.pending.length === 0) {
    const why = trust.accepted.length > 0 ? "all that its files widen is trusted" : "its files widen nothing";
    console.log(`Nothing to accept in ${line(place.root)}: ${why}.`);
    return EXIT.done;
  }
  console.log(
    `These settings in ${line(place.root)} widen what agents may do:\n\n${listing(place.root, trust.pending)}\n`,
  );
  if (check || (process.stdin.isTTY && !yes && !(await agrees()))) {
    console.log("They stay ignored until `retinue trust` accepts them.");
    return EXIT.failed;
  }
  acceptPending(place, trust);
  const files = plural(new Set(trust.pending.map(({ path }) => path)).size, "file");
  console.log(`Accepted ${files}. A change to these settings needs trust again. To undo: retinue trust --revoke`);
  return EXIT.done;
}

function revoke(): void {
  const wasTrusted = revokeTrust({ cwd: process.cwd(), env: process.env });
  console.log(`This workspace ${wasTrusted ? "is no longer" : "was not"} trusted.`);
}

export function register(program: Command): void {
  program
    .command("trust")
    .description("accept what this project's config and agent files widen")
    .addOption(new Option("--check", "only show it; the exit code is 1 if anything is waiting").conflicts("revoke"))
    .option("--revoke", "forget all that was accepted for this workspace")
    .action(async (options: { revoke?: boolean }, command: Command) => {
      if (options.revoke) revoke();
      else process.exitCode = await review(command);
    });
}
