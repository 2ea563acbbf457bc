import { availableParallelism } from "node:os";
import { configDefaults, defineConfig } from "vitest/config";

export const shared = {
  setupFiles: "test/support/setup.ts",
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 30_000 } },
  // Its ES modules import without file extensions, which only a bundler resolves.
  server: { deps: { inline: ["jsonc-parser"] } },
};

/** These count their process's threads, children or handles, or keep a browser. Others need not load the source anew. */
const ALONE = ["actor/faults", "scripts/*", "stress/invariants", "frontends/page/browser"].map(
  (name) => `test/${name}.test.ts`,
);

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    // Tests wait for a fifth of their time, so one more worker keeps the cores busy.
    maxWorkers: availableParallelism() + 1,
    projects: [
      { test: { ...shared, name: "alone", include: ALONE } },
      {
        test: {
          ...shared,
          name: "together",
          include: ["test/**/*.test.ts"],
          exclude: [...configDefaults.exclude, "test/slow/**", ...ALONE],
          isolate: false,
        },
      },
    ],
  },
});
