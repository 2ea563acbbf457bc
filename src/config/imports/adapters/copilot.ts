import { dirname } from "node:path";
import type { Adapter } from "../settings-file.js";
import { askFirst, layersOf, serverList } from "./shared.js";

export const copilot: Adapter = (file) => {
  if (!dirname(file.location.path).endsWith("/hooks")) return serverList(file);
  const guards = file.list("hooks.preToolUse").length > 0;
  const effect = guards ? " One of them guards tools, so each edit and command asks." : "";
  file.report(["hooks"], `Copilot's hooks are not run.${effect}`);
  return {
    layers: layersOf(guards ? askFirst(`A hook in ${file.location.path}, which is not run, guards this.`) : []),
  };
};
