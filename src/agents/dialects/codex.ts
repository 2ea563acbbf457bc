import { realpathSync } from "node:fs";
import { isTable, SyntaxFault } from "../../config/files.js";
import { type FileAccess, faultOf } from "../file-access.js";
import { type Field, lineOf, partsOf, textFor, tomlFields, writtenKey } from "../source.js";
import type { Declaration, Dialect } from "./dialect.js";

const SWITCH_TABLES = ["features", "sandboxworkspacewrite"];

/** Its switches that stand for a tool, by their place in the file. */
const TOOL_SWITCHES = new Map([
  ["features.shell_tool", "bash"],
  ["features.web_search", "websearch"],
  ["features.web_search_request", "websearch"],
  ["sandbox_workspace_write.network_access", "network"],
]);

/** Under a key that has no reader, a field is listed as having no effect. */
const withoutEffect = (field: Field): Field => ({ ...field, key: "" });

/** `[tools.web_search]` holds that tool's options, and no rules. */
function withoutToolOptions(tools: Field): Field[] {
  const options = partsOf(tools).filter(({ key, value }) => key === "websearch" && isTable(value));
  if (options.length === 0) return [tools];
  const switches = partsOf(tools).filter(({ key }) => key !== "websearch");
  const value = Object.fromEntries(switches.map((part) => [writtenKey(part), part.value]));
  return [{ ...tools, value }, ...options.map(withoutEffect)];
}

/** In TOML, a line that is added at the end of a file falls into its last table. */
function straySandboxModes(field: Field): Field[] {
  if (typeof field.value !== "object" || field.key === "profiles") return [];
  return [field.value]
    .flat()
    .flatMap((value) => partsOf({ ...field, value }))
    .flatMap((part) => (writtenKey(part) === "sandbox_mode" ? { ...part, misplaced: true } : straySandboxModes(part)));
}

function adapt(fields: Field[]): Field[] {
  const isPlain = ({ key, value }: Field) => typeof value !== "object" && key !== "modelprovider";
  if (fields.every(isPlain)) return fields;
  const provider = textFor(fields, "modelprovider");
  const adapted = fields.flatMap((field) => {
    if (field.key === "modelprovider" && textFor(fields, "model")) return [];
    if (field.key === "model" && provider && provider !== "openai" && field.value) {
      return { ...field, value: `${provider}/${field.value}` };
    }
    // As a table, it picks the prompts that are refused unasked.
    if (field.key === "approvalpolicy" && isTable(field.value)) return withoutEffect(field);
    if (field.key === "tools") return withoutToolOptions(field);
    if (!SWITCH_TABLES.includes(field.key)) return field;
    return partsOf(field).map((part) => {
      const tool = part.value === false && TOOL_SWITCHES.get(part.trail.slice(-2).join("."));
      return tool ? { ...part, key: "permission", value: { [tool]: "deny" } } : withoutEffect(part);
    });
  });
  return [...adapted, ...fields.flatMap(straySandboxModes)];
}

export const codex: Dialect = { name: "codex", requires: ["name", "description", "prompt"], adapt };

async function roleOf(role: Field, access: FileAccess): Promise<Declaration | undefined> {
  const name = writtenKey(role);
  const own = partsOf(role);
  const fields = [{ ...role, key: "name", value: name }, ...own.filter(({ key }) => key !== "configfile")];
  const declared = { fallbackName: name, dialect: codex, partial: true };
  const pointer = own.find(({ key }) => key === "configfile");
  if (!pointer) return { ...declared, fields, file: role.file, line: lineOf(role) };

  const path = access.pathFrom(role.file, String(pointer.value));
  try {
    const file = access.readFor(role.file, path, `the role ${name}`, lineOf(pointer));
    if (!file) return undefined;
    access.firstVisit(realpathSync.native(path));
    return { ...declared, fields: [...fields, ...(await tomlFields(file))], file };
  } catch (error) {
    if (error instanceof SyntaxFault) access.refuse(path, error);
    else access.report(pointer, `The role ${name} is not loaded from ${pointer.value}: ${faultOf(error)}.`);
    return undefined;
  }
}

/** The roles of a `config.toml`. Each takes in the file that it points at, which is then not loaded by itself. */
export async function codexRoles(config: Field[], access: FileAccess): Promise<Declaration[]> {
  const tables = config
    .filter(({ key }) => key === "agents")
    .flatMap(partsOf)
    .filter(({ value }) => isTable(value));
  const roles: (Declaration | undefined)[] = [];
  for (const table of tables) roles.push(await roleOf(table, access));
  return roles.filter((role) => role !== undefined);
}

/** Puts the settings of the profile that a role names before its own. An unknown profile stays, and is reported. */
export function withProfile(fields: Field[], configs: Field[]): Field[] {
  const name = textFor(fields, "profile");
  if (!name) return fields;
  const profile = configs
    .filter(({ key }) => key === "profiles")
    .flatMap(partsOf)
    .find((candidate) => writtenKey(candidate) === name);
  return profile ? [...partsOf(profile), ...fields.filter(({ key }) => key !== "profile")] : fields;
}
