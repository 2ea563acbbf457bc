import { oneLine } from "../../base/text.js";

const MOST_LISTED = 50;

export function listOf(paths: string[]): string {
  const more = paths.length > MOST_LISTED ? `, and ${paths.length - MOST_LISTED} more` : "";
  return `${paths
    .slice(0, MOST_LISTED)
    .map((path) => oneLine(path, 300))
    .join(", ")}${more}`;
}
