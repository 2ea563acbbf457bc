import { testLandingKills } from "../team/landing-kills.js";

testLandingKills(100);
