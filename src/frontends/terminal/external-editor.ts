import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { decodeText } from "../../base/encoding.js";
import { inert } from "../../base/text.js";
import { type CommandContext, misuse } from "./commands/context.js";

/** Has the person change a text in their own editor. */
export async function editExternally(context: Pick<CommandContext, "withoutScreen">, text: string): Promise<string> {
  const editor = process.env.VISUAL || process.env.EDITOR || "vi";
  const folder = mkdtempSync(join(tmpdir(), "retinue-"));
  const file = join(folder, "message.md");
  try {
    writeFileSync(file, text);
    await context.withoutScreen(async () => {
      // The variable may hold arguments, as in `code --wait`.
      const [code] = await once(spawn("sh", ["-c", `${editor} "$1"`, "sh", file], { stdio: "inherit" }), "exit");
      if (code !== 0) throw misuse(`The editor (${editor}) failed, so the text is as it was. EDITOR names another.`);
    });
    return inert(decodeText(readFileSync(file)).replace(/\r\n?/g, "\n")).trimEnd();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
