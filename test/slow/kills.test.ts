import { testKills } from "../journal/kill-trial.js";

testKills(100, [8, 1, 8, 2]);
