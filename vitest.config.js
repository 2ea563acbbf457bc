import { configDefaults, defineConfig } from "vitest/config";

export const shared = {
  setupFiles: "test/support/setup.ts",
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 30_000 } },
  // Its ES modules import without file extensions, which only a bundler resolves.
  server: { deps: { inline: ["jsonc-parser"] } },
  maxWorkers: "100%",
};

/** These count their process's threads, children or handles, or keep a browser. Others need not load the source anew. */
const ALONE = ["test/{actor,scripts,stress}/**/*.test.ts", "test/frontends/{page/*,one-account}.test.ts"];

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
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
