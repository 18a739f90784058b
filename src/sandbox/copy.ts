export { copyIn } from "./copy-in.js";
export { copyOut } from "./copy-out.js";
