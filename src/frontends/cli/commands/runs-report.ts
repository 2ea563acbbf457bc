import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { messageOf } from "../../../base/errors.js";
import { inert, plural } from "../../../base/text.js";
import { RetinueError } from "../../../index.js";
import { optionsOf, projectOf } from "../common.js";

function placeOf(out: string, name: string): string {
  if (out === "-") throw new RetinueError("invalid_usage", "--out takes the path of a file, not standard output.");
  const isFolder = out.endsWith("/") || (existsSync(out) && statSync(out).isDirectory());
  return resolve(isFolder ? join(out, name) : out);
}

async function report(named: string | undefined, command: Command): Promise<void> {
  const { out, json } = optionsOf<{ out?: string; json?: boolean }>(command);
  const [{ runs }, { buildPageData }, { htmlOf, savePage }] = await Promise.all([
    projectOf(command),
    import("../../page/build.js"),
    import("../../page/file.js"),
  ]);
  const { run, path: journal, live } = runs.locate(named);
  const path = placeOf(out || dirname(journal), `${run}.html`);
  const changes = await runs.changes(run, { all: true }).catch((error) => {
    console.error(`The page has no diffs. ${inert(messageOf(error))}`);
    return [];
  });
  const data = buildPageData({ run, live, events: () => runs.events(run), changes });
  const html = htmlOf(data);
  savePage(path, html);
  const { state, subagents, agentsLeftOut: leftOut, shortened } = data;
  if (json) {
    const { failed, flagged } = data.batch
      ? { failed: data.batch.failed, flagged: data.batch.unsupported }
      : data.standings;
    console.log(
      JSON.stringify({
        run,
        path,
        bytes: Buffer.byteLength(html),
        state,
        subagents,
        failed,
        flagged,
        leftOut,
        shortened,
      }),
    );
    return;
  }
  console.log(inert(path));
  const cuts = [leftOut > 0 && `leaves out ${plural(leftOut, "subagent")}`, shortened && "shortens long texts"];
  if (cuts.some(Boolean))
    console.error(
      `The page ${cuts.filter(Boolean).join(" and ")}. For all of it: retinue runs show ${run} [--agent ID]`,
    );
}

export function register(runs: Command): void {
  runs
    .command("report")
    .description("write a run as one HTML page, and print its path")
    .argument("[run]", "a run's id, or a part of it; by default the latest in this workspace")
    .option("--out <file>", "where to write it; by default beside the run's journal")
    .option("--json", "print JSON")
    .action((run: string | undefined, _, command: Command) => report(run, command));
}
