import { type Command, Option } from "commander";
import { shownPath } from "../../../base/paths.js";
import { plural, visible } from "../../../base/text.js";
import type { Widening } from "../../../config/trust.js";
import { acceptPending, revokeTrust } from "../../../index.js";
import { agrees } from "../agrees.js";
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

async function review(command: Command): Promise<number> {
  const { check, yes, personal } = optionsOf<{ check?: boolean; personal?: boolean }>(command);
  const project = await projectOf(command);
  // Nested instructions and commands are read only when they are needed, and may need trust too.
  await project.status();
  const { place } = project;
  const trust = {
    ...project.trust,
    pending: project.trust.pending.filter((widening) => !personal || widening.personal),
  };
  if (trust.pending.length === 0) {
    const why = trust.accepted.length > 0 ? "all that its files widen is trusted" : "its files widen nothing";
    console.log(personal ? "Nothing of your own is waiting." : `Nothing to accept in ${line(place.root)}: ${why}.`);
    return EXIT.done;
  }
  const show = (title: string, pending: Widening[]) =>
    pending.length > 0 && console.log(`${title}:\n\n${listing(place.root, pending)}\n`);
  show(
    `These settings in ${line(place.root)} widen what agents may do`,
    trust.pending.filter(({ personal }) => !personal),
  );
  show(
    "These are your own, from other tools. Once accepted, they start in every project",
    trust.pending.filter(({ personal }) => personal),
  );
  if (check || !(yes || (process.stdin.isTTY && (await agrees("Accept all of this?"))))) {
    const how = check || process.stdin.isTTY ? "" : " With no terminal to ask at, it needs --yes.";
    console.log(`They stay ignored until \`retinue trust\` accepts them.${how}`);
    return EXIT.failed;
  }
  acceptPending(place, trust);
  const files = plural(new Set(trust.pending.map(({ path }) => path)).size, "file");
  const undo = `retinue trust --revoke${trust.pending.every(({ personal }) => personal) ? " --personal" : ""}`;
  console.log(`Accepted ${files}. A change to these settings needs trust again. To undo: ${undo}`);
  return EXIT.done;
}

function revoke(personal?: boolean): void {
  const wasTrusted = revokeTrust({ cwd: process.cwd(), env: process.env, personal });
  if (personal) console.log(`Other tools' hooks and servers ${wasTrusted ? "are no longer" : "were not"} accepted.`);
  else console.log(`This workspace ${wasTrusted ? "is no longer" : "was not"} trusted.`);
}

export function register(program: Command): void {
  program
    .command("trust")
    .description("accept what this project's config and agent files widen")
    .addOption(new Option("--check", "only show it; the exit code is 1 if anything is waiting").conflicts("revoke"))
    .option("--revoke", "forget all that was accepted for this workspace")
    .option("--personal", "only your own hooks and MCP servers from other tools, which hold for every project")
    .action(async (options: { revoke?: boolean; personal?: boolean }, command: Command) => {
      if (options.revoke) revoke(options.personal);
      else process.exitCode = await review(command);
    });
}
