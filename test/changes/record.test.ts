import { testRecord } from "./record-trial.js";

testRecord(1, 13);
