// What a request asks, with nothing left out.
import { isInside, shownPath } from "../../base/paths.js";
import type { ApprovalRequest, Project, Request } from "../../index.js";
import { diffRows, exposed } from "./diff.js";
import { chopped, wrap } from "./lines.js";
import { bold, dim } from "./style.js";

export type Place = Project["place"];

const shortened = (note: string, { cwd, home }: Place): string =>
  note.replace(/(?<=^|[ "])\/[^ "]*/g, (path) =>
    isInside(cwd, path) ? `./${shownPath(cwd, path)}` : isInside(home, path) ? `~/${shownPath(home, path)}` : path,
  );

/** The arguments that neither the subject nor the diff shows. */
function otherArguments({ arguments: given, subject, diff }: ApprovalRequest): string[] {
  if (diff || typeof given !== "object" || given === null) return [];
  return Object.entries(given)
    .filter(([, value]) => value !== subject && value !== undefined)
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
}

/** The question, or the command, URL or path. */
export function subjectOf(request: Request, { cwd }: Place): string {
  if (request.kind === "question") return request.question;
  return /^(read|write|edit)_file$/.test(request.tool) ? shownPath(cwd, request.subject) : request.subject;
}

export function bodyOf(request: Request, place: Place, columns: number): string[] {
  const subject = subjectOf(request, place);
  if (request.kind === "question") return wrap(exposed(subject), columns);
  const { diff, reason, rules } = request;
  const patterns = rules.map(({ key, pattern }) => `${key} ${JSON.stringify(pattern)}`).join(", ");
  // The bar sets what the agent wrote apart from what Retinue says about it.
  const quoted = [
    ...(subject ? chopped(exposed(subject), columns - 2, bold) : []),
    ...otherArguments(request).flatMap((line) => chopped(exposed(line), columns - 2)),
    // The subject names the file already.
    ...(diff ? diffRows(diff.replace(/^--- .*\n\+\+\+ .*\n/, ""), columns - 2) : []),
  ].map((row) => `${dim("│")} ${row}`);
  const notes = [reason.replace(/\s+/g, " "), ...(patterns ? [`a and s allow: ${patterns}`] : [])];
  return [...quoted, ...notes.flatMap((note) => wrap(exposed(shortened(note, place)), columns).map(dim))];
}
