import type { Adapter } from "../settings-file.js";
import { hooksIn, layersOf, listedRules, serverList } from "./shared.js";

/** `Shell(git)` names a command with any arguments, and `Mcp(server:tool)` a server's tool. */
function inClaudeWords(name: string, specifier = "*"): string[] {
  if (/^shell$/i.test(name))
    return [`Bash(${specifier.includes("*") ? specifier.replace(":", " ") : `${specifier} *`})`];
  if (/^mcp$/i.test(name)) return [`mcp__${specifier.replace(":", "__")}`];
  return [`${name}(${/^webfetch$/i.test(name) && specifier !== "*" ? "domain:" : ""}${specifier})`];
}

export const cursor: Adapter = (file) =>
  file.name === "mcp.json"
    ? serverList(file)
    : {
        hooks: hooksIn(file, "cursor"),
        layers: layersOf(listedRules(file, "permissions.deny", "deny", inClaudeWords)),
      };
