import { createRequire } from "node:module";
import type * as Xattr from "@napi-rs/xattr";

/** These vouch for a file's content, so the kernel too drops them when it is written. */
const OF_CONTENT = /^security\.(capability|ima|evm)$/;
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

/** Gives a draft the extended attributes and the ACL of the file that it is to replace. Set its mode afterwards. */
export function copyAttributes(path: string, draft: string): void {
  const names = namesOf(path).filter((name) => !OF_CONTENT.test(name));
  // A folder's default ACL would open the file to more people than before.
  if (!names.includes(ACL) && namesOf(draft).includes(ACL)) xattr().removeAttributeSync(draft, ACL);
  for (const name of names) {
    const value = xattr().getAttributeSync(path, name);
    if (value && !xattr().getAttributeSync(draft, name)?.equals(value)) xattr().setAttributeSync(draft, name, value);
  }
}
