import { clone, sparse, testIn, withSubmodule } from "../sandbox/checkouts.js";

testIn([
  ["a shallow clone", () => clone("--depth=1")],
  ["a sparse, partial clone", () => sparse()],
  ["a clone with a sparse index", () => sparse("--sparse-index")],
  ["a repository with a submodule", withSubmodule],
]);
