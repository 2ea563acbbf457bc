import { join, resolve } from "node:path";
import { buildSync } from "esbuild";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { folder } from "../../support/files.js";
import { inTmux } from "../../support/tmux.js";
import { noTmux } from "./support.js";

/** Shows the next of `steps` at each key. */
function program(steps) {
  const outfile = join(folder(), "screen.cjs");
  const contents = `import { Screen } from "./src/frontends/terminal/screen.ts";
    const steps = ${JSON.stringify(steps)};
    let at = 0;
    const screen = new Screen(() => steps[at]);
    process.stdin.setRawMode(true).on("data", () => {
      screen.print(steps[++at].printed);
      screen.refresh(true);
    });
    screen.open();`;
  buildSync({ stdin: { contents, resolveDir: resolve(".") }, bundle: true, platform: "node", outfile });
  return outfile;
}

const row = fc.constantFrom("", "", "same", "same", "你好，世界", "x".repeat(39));
const step = fc
  .record({
    rest: fc.array(row, { minLength: 3, maxLength: 5 }),
    printed: fc.constantFrom(0, 0, 0, 0, 0, 1, 30),
    cursor: fc.option(fc.record({ x: fc.nat(39), y: fc.nat(3) }), { nil: undefined }),
  })
  .map(({ rest, printed, cursor }) => ({
    lines: ["top", ...rest],
    printed: Array.from({ length: printed }, (_, index) => `printed ${index}`),
    cursor,
  }));

describe.skipIf(noTmux)("in a terminal", () => {
  test.each([
    ["of 40 by 8", "true", 60],
    ["that does not know its size", "stty rows 0 cols 0", 5],
  ])("%s, any frame follows any other, under the whole scrollback and with its cursor", async (_, prepare, numRuns) => {
    const steps = [{ lines: ["ready"], printed: [] }, ...fc.sample(step, { seed: 1, numRuns })];
    const command = ["sh", "-c", `${prepare}; exec "$@"`, "sh", process.execPath, program(steps)];
    const term = await inTmux(command, { cwd: folder(), env: process.env, columns: 40, rows: 8 });
    const scrollback = [];
    for (const [index, { lines, printed, cursor }] of steps.entries()) {
      if (index > 0) await term.press("n");
      scrollback.push(...printed);
      await vi.waitFor(
        async () => {
          expect((await term.everything()).trimEnd()).toBe([...scrollback, ...lines].join("\n").trimEnd());
          const place = await term.state("#{cursor_flag} #{cursor_x} #{e|+:#{history_size},#{cursor_y}}");
          const { x, y } = cursor ?? { x: 0, y: lines.length };
          expect(place).toBe(`${cursor ? 1 : 0} ${x} ${scrollback.length + y}`);
        },
        { timeout: 20_000, interval: 10 },
      );
    }
  });
});
