import { expect, test } from "vitest";
import { commandsPage, MEANINGS, pathOf, SCHEMAS, settingsPage } from "../../scripts/reference.mjs";

test("scripts/reference.mjs describes every setting, and no other", () => {
  const described = Object.entries(MEANINGS).flatMap(([table, keys]) =>
    Object.keys(keys).map((key) => pathOf(table, key)),
  );
  expect(described.sort()).toEqual([...SCHEMAS.keys()].sort());
});

test("docs/settings.md is current (npm run docs writes it)", async () => {
  await expect(settingsPage()).toMatchFileSnapshot("../../docs/settings.md");
});

test("docs/cli.md is current (npm run docs writes it)", async () => {
  await expect(await commandsPage()).toMatchFileSnapshot("../../docs/cli.md");
});
