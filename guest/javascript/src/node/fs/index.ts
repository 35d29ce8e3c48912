// `fs`. Every operation is done at once; the asynchronous forms only report later.
import { type Callback, checkFunction, unavailableFunctions } from "../../errors";
import promises from "./promises";
import { constants, Dirent, Stats } from "./stats";
import { ReadStream, type StreamOptions, WriteStream } from "./streams";
import { operations, runAsync } from "./sync";

function withCallback(name: string, operation: Callback) {
  return (...args: unknown[]) => {
    const callback = args.length === 1 && name === "close" ? () => undefined : args.pop();
    checkFunction(callback, "cb");
    runAsync(operation, args, (error, result) => {
      if (name === "exists") callback(result);
      else if (name === "read" || name === "write") callback(error, result, args[1]);
      else if (result === undefined) callback(error);
      else callback(error, result);
    });
  };
}

const fs: Record<string, unknown> = {
  constants,
  promises,
  Dirent,
  Stats,
  ReadStream,
  WriteStream,
  createReadStream: (path: unknown, options?: StreamOptions) => new ReadStream(path, options),
  createWriteStream: (path: unknown, options?: StreamOptions) => new WriteStream(path, options),
  ...unavailableFunctions("fs", "watch watchFile unwatchFile chown chownSync"),
};

for (const [name, operation] of Object.entries(operations)) {
  fs[`${name}Sync`] = operation;
  fs[name] = withCallback(name, operation);
}
for (const name of ["realpath", "realpathSync"])
  Object.assign(fs[name] as object, { native: fs[name] });

export default fs;
