import { defineConfig } from "vitest/config";
import { shared } from "./vitest.config.js";

export default defineConfig({
  test: { ...shared, maxWorkers: "100%", globalSetup: "test/support/build.ts", include: ["test/slow/**/*.test.ts"] },
});
