#!/usr/bin/env node
// The package's command `cloche`, which hands over to the program.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { isatty } from "node:tty";

import { cureForNoProgram, findProgram } from "./program.js";

function fail(cause: string): never {
  console.error(`cloche: cannot start Cloche (${cause}); ${cureForNoProgram()}`);
  process.exit(125);
}

// PATH is not searched, since it may lead back here.
const child = spawn(findProgram() ?? fail("it is not installed"), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(error.message));
child.on("exit", (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : (status ?? 1)));
for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
// A terminal sends these to the program itself, to which a second Ctrl-C means more than the first.
const hasTerminal = [0, 1, 2].some((descriptor) => isatty(descriptor));
for (const signal of ["SIGINT", "SIGQUIT"] as const) process.on(signal, () => hasTerminal || child.kill(signal));
