import { configDefaults, defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.{ts,tsx}"],
    exclude: [...configDefaults.exclude, "test/slow/**"],
    globalSetup: "test/support/build.ts",
    setupFiles: "test/support/setup.ts",
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000 } },
    // Its ES modules import without file extensions, which only a bundler resolves.
    server: { deps: { inline: ["jsonc-parser"] } },
    maxWorkers: "100%",
  },
});
