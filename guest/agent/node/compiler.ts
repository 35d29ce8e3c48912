// The TypeScript compiler, which takes a while to load. This is bundled apart.
export { transpile } from "../../javascript/src/loader/compiler";
