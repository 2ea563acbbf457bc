import { basename } from "node:path";
import { isSecretFile, isSensitiveFile } from "./names.js";
import { passwordsOfConfig, type Secret, secretsOfFile } from "./values.js";

/** A file's two header lines, after any line number that a tool puts first. */
const HEADER = /^(?:\s*\d+\t)?--- "?([^\t\r\n"]+).*\r?\n(?:\s*\d+\t)?\+\+\+ "?([^\t\r\n"]+).*/gm;
const BODY_LINE = /^(?:\s*\d+\t)?[-+ ](.*)/gm;

/** The secrets that a unified diff shows of files for which `isKept` holds. They may exist nowhere else. */
export function secretsOfDiff(text: string, isKept: (path: string) => boolean): Secret[] {
  if (!text.includes("+++ ")) return [];
  const headers = [...text.matchAll(HEADER)];
  return headers.flatMap(({ 0: header, 1: from = "", 2: to = "", index }, at) => {
    const path = [from, to].map((name) => name.replace(/^[ab]\//, "")).find(isKept);
    if (!path) return [];
    const [section = ""] = text.slice(index + header.length, headers[at + 1]?.index).split(/^(?:diff|commit) /m, 1);
    const lines = Array.from(section.matchAll(BODY_LINE), ([, line]) => line).join("\n");
    return (isSecretFile(path) || isSensitiveFile(path) ? secretsOfFile : passwordsOfConfig)(basename(path), lines);
  });
}
