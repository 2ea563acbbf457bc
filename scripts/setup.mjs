// Installs what is missing for one purpose: packages, isolated-vm, tests, or slow-tests (everything).
import { ensureConformance } from "./setup/conformance.mjs";
import { ensureIsolatedVm } from "./setup/isolated-vm.mjs";
import { ensurePackages } from "./setup/packages.mjs";
import { ensurePrograms, TO_COMPILE, TO_TEST } from "./setup/programs.mjs";
import { ensureToolchains } from "./setup/toolchains.mjs";

const [purpose] = process.argv.slice(2);

ensurePackages();
if (purpose === "tests" || purpose === "slow-tests") {
  await ensurePrograms(TO_TEST, "the tests that need them are skipped");
  ensureIsolatedVm();
  if (purpose === "slow-tests") {
    await ensurePrograms(["zsh", "fish"], "their completion is not tested");
    ensureConformance();
    ensureToolchains();
  }
} else if (purpose === "isolated-vm") {
  await ensurePrograms(TO_COMPILE, "isolated-vm cannot be compiled");
  if (!ensureIsolatedVm()) process.exitCode = 1;
}
