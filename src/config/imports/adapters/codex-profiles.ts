// Codex's permission profiles: `[permissions.NAME.filesystem]` gives each path `read`, `write` or `deny`.
import { isInside, withHome } from "../../../base/paths.js";
import type { Rule } from "../../../policy/rules.js";
import { isTable } from "../../files.js";
import { dotted } from "../../schema.js";
import { type SettingsFile, wordOf } from "../settings-file.js";

const WORKSPACE = /^:(workspace_roots|project_roots|cwd)$/;
const WRITING_PROFILE = /^:(workspace|danger-full-access)$/;

/** By path pattern, where `.` is the workspace. One that cannot be found writes nothing. */
function accessIn(file: SettingsFile, name: string, seen: string[] = []): Map<string, string> {
  if (name.startsWith(":")) return new Map([[".", WRITING_PROFILE.test(name) ? "write" : "read"]]);
  const profile = seen.includes(name) ? undefined : file.table(dotted(["permissions", name]));
  if (!profile)
    file.report(["default_permissions"], "Its permission profile is not in this file, so it counts as read-only.");
  const access = accessIn(file, String(profile?.extends ?? ":read-only"), [...seen, name]);
  const { root, home } = file.place;
  for (const [top, value] of Object.entries(isTable(profile?.filesystem) ? profile.filesystem : {})) {
    const start = WORKSPACE.test(top) || withHome(top, home) === root ? "." : top.replace(/^:root$/, "/");
    if (!/^[./~]/.test(start)) continue;
    for (const [below, word] of Object.entries(isTable(value) ? value : { ".": value })) {
      const path = below === "." ? start : `${start}/${below}`;
      access.set(path, wordOf(word));
      if (wordOf(word) === "write" && isInside(withHome(path, home), root)) access.set(".", "write");
    }
  }
  return access;
}

/** One layer, since in both the narrower path wins. */
export function permissionProfile(file: SettingsFile, name: string): { rules: Rule[]; isReadOnly: boolean } {
  const access = [...accessIn(file, name)];
  const isReadOnly = !access.some(([path, word]) => path.startsWith(".") && word === "write");
  const rules = access.flatMap(([pattern, word]): Rule[] => {
    const reads = word === "read" || word === "write";
    // Elsewhere the defaults refuse writes already, and git's own commands must go on working.
    const isCovered = reads && (isReadOnly || !pattern.startsWith(".") || pattern === "./.git");
    const edit: Rule[] = isCovered ? [] : [{ key: "edit", pattern, action: word === "write" ? "allow" : "deny" }];
    return [{ key: "read", pattern, action: reads ? "allow" : "deny" }, ...edit];
  });
  return { rules, isReadOnly };
}
