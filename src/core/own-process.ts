import { subscribe, unsubscribe } from "node:diagnostics_channel";
import module, { createRequire } from "node:module";

export const BEFORE_CONNECT = "undici:client:beforeConnect";
/** These are on by default. With all of them off, V8 compiles WebAssembly once, with its quick compiler. */
const OPTIMISING_FLAGS = ["wasm-dynamic-tiering", "wasm-tier-up", "wasm-lazy-compilation"];

const require = createRequire(import.meta.url);
/** V8 reuses its code for the same bytes only while a module of them is alive. */
const compiledModules: unknown[] = [];

/** Makes a process start and end sooner. The settings hold for the whole process, so a library call must not do this. */
export function tuneOwnProcess(): void {
  // Node 22 and later can keep what they compile for the next start. Node's own variables move that, or turn it off.
  if ("enableCompileCache" in module && typeof module.enableCompileCache === "function") module.enableCompileCache();
  const hasOwnFlags = process.execArgv.some((flag) => /wasm|liftoff/.test(flag));
  if (process.versions.node.startsWith("20.") && !hasOwnFlags) subscribe(BEFORE_CONNECT, compileHttpParserOnce);
}

/** Loads `node:v8` only now, so that a process which sets no flag does not wait for it. */
export function setV8Flag(flag: string): void {
  const { setFlagsFromString }: typeof import("node:v8") = require("node:v8");
  setFlagsFromString(flag);
}

/**
 * Node 20 starts to optimise undici's HTTP parser after the first reply. That takes 150 ms and 40 MiB, saves a
 * microsecond on each reply, and holds up the exit until it is done. So the parser is compiled here, just before undici
 * would do it. The flags are set back at once, and an environment's own WebAssembly is optimised as usual.
 */
function compileHttpParserOnce(): void {
  unsubscribe(BEFORE_CONNECT, compileHttpParserOnce);
  for (const flag of OPTIMISING_FLAGS) setV8Flag(`--no-${flag}`);
  try {
    const { Module } = Reflect.get(globalThis, "WebAssembly");
    compiledModules.push(new Module(require("undici/lib/llhttp/llhttp_simd-wasm.js")));
  } catch {
    // This processor or this undici has another parser, which undici compiles in the usual way.
  } finally {
    for (const flag of OPTIMISING_FLAGS) setV8Flag(`--${flag}`);
  }
}
