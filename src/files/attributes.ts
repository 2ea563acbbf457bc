import { createRequire } from "node:module";
import type * as Xattr from "@napi-rs/xattr";

/** These vouch for a file's content, so the kernel too drops them when it is written. */
const OF_CONTENT = /^security\.(capability|ima|evm)$/;
const OF_SYSTEM = /^(security\.|com\.apple\.provenance$)/;
const ACL = "system.posix_acl_access";

let loaded: typeof Xattr | undefined;
const xattr = (): typeof Xattr => (loaded ??= createRequire(import.meta.url)("@napi-rs/xattr"));

/** None where there is no file, or the file system has no attributes. */
function namesOf(path: string): string[] {
  try {
    return xattr().listAttributesSync(path);
  } catch {
    return [];
  }
}

/** A file's extended attributes and ACL, by name, in base64. */
export type Attributes = Record<string, string>;

export function attributesOf(path: string): Attributes {
  const attributes: Attributes = {};
  for (const name of namesOf(path)) {
    const value = OF_CONTENT.test(name) ? undefined : xattr().getAttributeSync(path, name);
    if (value) attributes[name] = value.toString("base64");
  }
  return attributes;
}

const withoutSystem = (attributes: Attributes): Attributes =>
  Object.fromEntries(Object.entries(attributes).filter(([name]) => !OF_SYSTEM.test(name)));

/** Those that a new file would not get by itself. */
export const ownAttributesOf = (path: string): Attributes => withoutSystem(attributesOf(path));

/** Whether a folder gives each new file an ACL. */
export const hasDefaultAcl = (folder: string): boolean => namesOf(folder).includes("system.posix_acl_default");

/** Returns the errors of those that could not be set, by name. */
function give(path: string, wanted: Attributes): Map<string, unknown> {
  const given = attributesOf(path);
  const errors = new Map<string, unknown>();
  const others = Object.keys({ ...withoutSystem(given), ...wanted }).filter((name) => name !== ACL);
  // The ACL comes last, since it may take away the right to write.
  for (const name of [...others, ACL]) {
    const value = wanted[name];
    if (given[name] === value) continue;
    try {
      // A folder's default ACL would open the file to more people than before.
      if (value === undefined) xattr().removeAttributeSync(path, name);
      else xattr().setAttributeSync(path, name, Buffer.from(value, "base64"));
    } catch (error) {
      errors.set(name, error);
    }
  }
  return errors;
}

/** Gives a draft the extended attributes and the ACL of the file that it is to replace. Set its mode afterwards. */
export function copyAttributes(path: string, draft: string): void {
  for (const error of give(draft, attributesOf(path)).values()) throw error;
}

/** Gives a path these and no others, as far as it can. Returns the mode to set. */
export function restoreAttributes(path: string, attributes: Attributes, mode: number): number {
  // The group's bits stood for those whom the ACL named.
  return give(path, attributes).has(ACL) ? mode & ~0o070 : mode;
}
