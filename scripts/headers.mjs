// Takes the place of the global Headers in the bundles. The openai package needs one, and Node's own loads all of fetch.
export { Headers } from "headers-polyfill";
