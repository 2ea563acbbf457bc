// The page as one file: its style, its script and its data, under a policy that allows nothing else.
import { createHash, randomUUID } from "node:crypto";
import {
  closeSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, RetinueError } from "../../base/errors.js";
import { packageFile } from "../../base/paths.js";
import type { PageData } from "./data.js";
import { embedded } from "./size-budget.js";

/** How a page begins, and so how an earlier one is told from any other file. */
const SIGNATURE = "<!doctype html>\n<!-- A run's report, written by Retinue. -->\n";

const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** All that comes from the run is in the JSON, and the script only ever puts it into text nodes. */
export function htmlOf(data: PageData): string {
  const style = readFileSync(packageFile("dist/page/page.css"), "utf8");
  const script = readFileSync(packageFile("dist/page/page.js"), "utf8");
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
  return `${SIGNATURE}<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Retinue run</title>
<style>${style}</style>
</head>
<body>
<noscript>This page needs JavaScript. "retinue runs show" prints the same run as text.</noscript>
<script type="application/json" id="data">${embedded(data)}</script>
<script>${script}</script>
</body>
</html>
`;
}

function mayReplace(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return !stats;
  const start = Buffer.alloc(SIGNATURE.length);
  const fd = openSync(path, "r");
  try {
    return readSync(fd, start) === 0 || start.toString() === SIGNATURE;
  } finally {
    closeSync(fd);
  }
}

function replace(path: string, html: string): void {
  if (!mayReplace(path)) throw new Error("it exists and is not a report page, so it was left alone");
  const draft = join(dirname(path), `.${randomUUID()}.tmp`);
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(draft, html, { mode: 0o600, flag: "wx" });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Writes the page whole or not at all, and over nothing but an earlier page or an empty file. */
export function savePage(path: string, html: string): void {
  try {
    replace(path, html);
  } catch (cause) {
    const message = `Cannot write ${path}: ${messageOf(cause)}. Name another file with --out.`;
    throw new RetinueError("invalid_usage", message, { cause });
  }
}
