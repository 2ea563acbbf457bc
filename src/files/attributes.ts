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
type Attributes = Record<string, string>;

function attributesOf(path: string): Attributes {
  const attributes: Attributes = {};
  for (const name of namesOf(path)) {
    const value = OF_CONTENT.test(name) ? undefined : xattr().getAttributeSync(path, name);
    if (value) attributes[name] = value.toString("base64");
  }
  return attributes;
}

/** Those that a new file would not get by itself. */
export const ownAttributesOf = (path: string): Attributes =>
  Object.fromEntries(Object.entries(attributesOf(path)).filter(([name]) => !OF_SYSTEM.test(name)));

/**
 * Gives a draft the extended attributes and the ACL of the file that it is to replace, beside those that it once had.
 * Set its mode afterwards.
 */
export function copyAttributes(path: string, draft: string, earlier: Attributes = {}): void {
  const { [ACL]: acl, ...others } = { ...earlier, ...attributesOf(path) };
  const given = attributesOf(draft);
  for (const [name, value] of Object.entries(others))
    if (given[name] !== value) xattr().setAttributeSync(draft, name, Buffer.from(value, "base64"));
  // Last, since it may take away the right to write.
  if (acl) xattr().setAttributeSync(draft, ACL, Buffer.from(acl, "base64"));
  // A folder's default ACL would open the file to more people than before.
  else if (given[ACL]) xattr().removeAttributeSync(draft, ACL);
}
