import { personalPath } from "../../base/paths.js";
import { oneLine } from "../../base/text.js";
import type { Project, SetupStatus, StatusEntry } from "../../index.js";

const HEADINGS: Record<StatusEntry["kind"], string> = {
  settings: "Settings",
  instructions: "Instructions",
  restriction: "Restrictions",
  agent: "Agents",
  skill: "Skills",
  command: "Commands",
  hook: "Hooks",
  mcp: "MCP servers",
  plugin: "Plugins",
};

const WIDEST_NAME = 32;

export function statusText({ place }: Project, { entries, notices }: SetupStatus): string {
  const whereOf = ({ path, line }: { path?: string; line?: number }): string =>
    path ? oneLine(personalPath(place, path), 500) + (line ? `:${line}` : "") : "";
  const rowsOf = (listed: StatusEntry[], labelOf = (entry: StatusEntry) => entry.name): string[] => {
    const width = Math.min(
      WIDEST_NAME,
      listed.reduce((most, entry) => Math.max(most, labelOf(entry).length), 0),
    );
    return listed.map((entry) => {
      const where = whereOf(entry) === entry.name ? "" : whereOf(entry);
      const why = entry.notLoaded ?? entry.detail;
      return [oneLine(labelOf(entry), 300).padEnd(width), where, why && `(${oneLine(why, 500)})`]
        .filter(Boolean)
        .join("  ")
        .trimEnd();
    });
  };
  const sections: [string, string[]][] = [
    ...Object.entries(HEADINGS).map(([kind, heading]): [string, string[]] => [
      heading,
      rowsOf(entries.filter((entry) => entry.kind === kind && !entry.notLoaded)),
    ]),
    [
      "Not loaded",
      rowsOf(
        entries.filter(({ notLoaded }) => notLoaded),
        ({ kind, name }) => `${kind} ${name}`,
      ),
    ],
    ["Notes", notices.map((notice) => [whereOf(notice), oneLine(notice.message, 1000)].filter(Boolean).join(": "))],
  ];
  const shown = sections
    .filter(([, rows]) => rows.length > 0)
    .map(([heading, rows]) => [heading, ...rows].join("\n  "));
  return (
    shown.join("\n\n") || "No settings, instructions, agents, skills, commands, hooks, servers or plugins were found."
  );
}
