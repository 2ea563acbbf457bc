// Changed files, each of which opens to its diff.
import { type FileView, itemsOf, type PageAgent, type PageData } from "../data.js";
import { type Child, folded, h, paged, pill, section, set } from "./dom.js";
import { count, counted } from "./format.js";
import { linkTo } from "./links.js";

const STATUSES = { added: "created", modified: "changed", deleted: "deleted" };

const ABSENCES = {
  unlanded: ["not landed", "warn"],
  patch: ["taken as a patch", "plain"],
  undone: ["undone", "plain"],
  reverted: ["changed back", "plain"],
  kept: ["kept on its branch", "plain"],
  discarded: ["discarded", "plain"],
} as const;

/** Git's own lines before a hunk, which say nothing that the file's row does not. */
const PREAMBLE = /^(?:diff --git|index|---|\+\+\+|new file mode|deleted file mode) /;

function diffLines(diff: string): HTMLElement[] {
  let numbers: [old: number, now: number] | undefined;
  const row = (kind: string, text: string, old?: number, now?: number): HTMLElement => {
    const made = h("div", `line ${kind}`, h("span", "", text));
    Object.assign(made.dataset, { old: old ?? "", now: now ?? "" });
    return made;
  };
  return diff
    .replace(/\n$/, "")
    .split("\n")
    .flatMap((line) => {
      const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
      if (hunk) numbers = [Number(hunk[1]), Number(hunk[2])];
      // After a cut, the numbers are not known until the next hunk.
      else if (!/^[ +\\-]/.test(line))
        numbers = line.startsWith("diff ") || !numbers ? undefined : [Number.NaN, Number.NaN];
      if (!numbers) return PREAMBLE.test(line) ? [] : row("remark", line);
      if (line[0] === "+") return row("added", line, undefined, numbers[1]++ || undefined);
      if (line[0] === "-") return row("removed", line, numbers[0]++ || undefined);
      return line[0] === " "
        ? row("", line, numbers[0]++ || undefined, numbers[1]++ || undefined)
        : row("remark", line);
    });
}

function diffOf({ diff, status, absent }: FileView): HTMLElement {
  if (absent === "patch")
    return h("p", "muted", "Its diff is in the row's patch. To land the patches: retinue runs land");
  const lines = diff ? diffLines(diff) : [];
  if (lines.length > 0) return set(h("div", "diff", lines), { tabIndex: 0 });
  if (status) return h("p", "muted", diff ? "The file is empty." : "Its lines are not shown.");
  if (absent === "reverted") return h("p", "muted", "It is as it was before the run.");
  return h("p", "muted", "No diff is on record: it was changed back, or the run's checkpoints or worktree are gone.");
}

export function fileRow(file: FileView, withAuthor = false): HTMLDetailsElement {
  const { path, agent, status, absent, added, removed } = file;
  const summary = h(
    "summary",
    "heading",
    h("code", "subject", path),
    status && pill(STATUSES[status], status === "modified" ? "plain" : "busy"),
    absent && pill(ABSENCES[absent][0], ABSENCES[absent][1]),
    withAuthor && (agent ? linkTo(agent) : h("span", "hint", "while several commands or a job ran")),
    h(
      "span",
      "figures",
      added > 0 && h("ins", "", `+${count(added)}`),
      " ",
      removed > 0 && h("del", "", `−${count(removed)}`),
    ),
  );
  return folded(`step call file ${absent ? "absent" : ""}`, summary, () => diffOf(file));
}

const byAuthor = new WeakMap<PageData, Map<string | undefined, FileView[]>>();

/** Without an agent, the files that the record credits to nobody. */
export function filesBy(data: PageData, agent?: PageAgent): FileView[] {
  if (!byAuthor.has(data))
    byAuthor.set(
      data,
      Map.groupBy(itemsOf(data.files), (file) => file.agent),
    );
  return byAuthor.get(data)?.get(agent?.id) ?? [];
}

export function changes({ files, run }: PageData): Child {
  const all = itemsOf(files);
  const group = (title: string, listed: FileView[]): Child =>
    listed.length > 0 && [
      h("h3", "hint", `${title}: ${counted(new Set(listed.map(({ path }) => path)).size, "file")}`),
      paged(listed, (file) => fileRow(file, true), 20),
    ];
  return (
    all.length > 0 &&
    section(
      "Files",
      group(
        "Changed in the checkout",
        all.filter(({ absent }) => !absent),
      ),
      group(
        "Not in the checkout",
        all.filter(({ absent }) => absent),
      ),
      files.leftOut > 0 &&
        h("p", "gap", `${count(files.leftOut)} left out. For all: `, h("code", "", `retinue runs diff ${run}`)),
    )
  );
}
