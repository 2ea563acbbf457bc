import { testLandingKills } from "../team/landing-kills.js";

testLandingKills(50, 100);
