import { testLandingKills } from "../team/landing-kills.js";

testLandingKills(0, 50);
