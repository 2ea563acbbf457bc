import type { Adapter } from "../settings-file.js";
import { hooksIn, serverList } from "./shared.js";

export const copilot: Adapter = (file) => {
  const isOfHooks = /\/hooks\/[^/]+$/.test(file.location.path);
  if (!isOfHooks && file.name.startsWith("mcp")) return serverList(file);
  const isOff = file.get("disableAllHooks") === true;
  // In a file of hooks, the switch is for that file alone.
  if (isOfHooks && isOff) return {};
  return { hooks: hooksIn(file, "copilot"), disablesHooks: isOff };
};
