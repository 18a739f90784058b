#!/usr/bin/env node
import { CommanderError } from "commander";
import { tuneOwnProcess } from "../core/own-process.js";
import { exit, guardProcess, printFailure } from "./process.js";
import { createProgram } from "./program.js";

tuneOwnProcess();
guardProcess();
try {
  await createProgram().parseAsync();
} catch (error) {
  // Commander has already printed its own errors, the help and the version.
  if (!(error instanceof CommanderError)) printFailure(error);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
}
await exit(Number(process.exitCode ?? 0));
