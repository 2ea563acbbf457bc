import { configDefaults, defineConfig } from "vitest/config";
import quick from "./vitest.config.js";

export default defineConfig({
  test: { ...quick.test, include: ["test/slow/**/*.test.ts"], exclude: configDefaults.exclude },
});
