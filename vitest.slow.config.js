import { defineConfig } from "vitest/config";
import { shared } from "./vitest.config.js";

export default defineConfig({
  test: { ...shared, globalSetup: "test/support/build.ts", include: ["test/slow/**/*.test.ts"] },
});
