/// <reference lib="esnext.disposable" preserve="true" />
import { asSchema, jsonSchema, type Tool as AiTool, type ToolExecutionOptions, type ToolSet } from "ai";

import { ClocheError } from "./errors.js";
import { Session } from "./session.js";
import type { JsonSchema, Tool } from "./tools.js";
import type { Duration, Pending, Result, SessionOptions } from "./types.js";

export interface ApprovalRequest {
  toolName: string;
  input: unknown;
}

export interface CodeModeOptions extends Omit<SessionOptions, "tools"> {
  /** Decides on each call of a tool that has `needsApproval`. The code is paused meanwhile. */
  approve?: (request: ApprovalRequest) => boolean | PromiseLike<boolean>;
}

/** `await using` closes its session. */
export type CodeModeTool = AiTool<{ code: string }, string> & AsyncDisposable & { readonly session: Session };

type Call = ToolExecutionOptions<unknown>;
type Inner = AiTool<unknown, unknown, unknown>;

const CODE = jsonSchema<{ code: string }>({
  type: "object",
  properties: { code: { type: "string", description: "The code to run." } },
  required: ["code"],
  additionalProperties: false,
});
/** `maxOutput` protects the host's memory, and this protects the model's context. */
const MOST_CHARACTERS = 20_000;

function shortened(text: string): string {
  const [over, half] = [text.length - MOST_CHARACTERS, MOST_CHARACTERS / 2];
  return over > 0 ? `${text.slice(0, half)}\n[... ${over} characters left out ...]\n${text.slice(-half)}` : text;
}

function report({ status, state, error, stdout, stderr, text }: Result): string {
  const ending = error ? [error.traceback || `${error.name}: ${error.message}`, error.hint] : [text];
  if (status !== "ok" && status !== "error") ending.push(`[${status}]`);
  if (state !== "kept") ending.push(`[The variables were ${state.replace("_", " ")}.]`);
  const parts = [stdout, stderr, ...ending].flatMap((part) => (part ? [shortened(part.trimEnd())] : []));
  return parts.join("\n") || "[no output]";
}

async function validated(tool: Inner, input: unknown): Promise<unknown> {
  const checked = (await asSchema(tool.inputSchema).validate?.(input)) ?? { success: true, value: input };
  if (!checked.success) throw new Error(`invalid arguments: ${checked.error.message}`);
  return checked.value;
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.addEventListener("abort", reject);
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", reject));
  });
}

/** A tool that streams gives its result last. */
async function finalOutput(output: unknown): Promise<unknown> {
  if (typeof output !== "object" || output === null || !(Symbol.asyncIterator in output)) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}

async function forGuest(name: string, tool: Inner, current: () => Call): Promise<Tool> {
  const { execute, description, outputSchema } = tool;
  if (!execute) throw new ClocheError(`the tool ${name} has no \`execute\`, so code cannot call it`);
  return {
    name,
    description: typeof description === "function" ? description({ context: undefined }) : description,
    schema: (await asSchema(tool.inputSchema).jsonSchema) as JsonSchema,
    resultSchema: outputSchema && ((await asSchema(outputSchema).jsonSchema) as JsonSchema),
    approval: Boolean(tool.needsApproval),
    async handler(input, { signal }) {
      current().abortSignal?.throwIfAborted();
      return finalOutput(await execute.call(tool, await validated(tool, input), { ...current(), abortSignal: signal }));
    },
  };
}

/**
 * A tool whose code calls `tools` as functions, by default in TypeScript. It has one session, so
 * variables last from call to call: make one for each conversation.
 */
export async function codeModeTool(tools: ToolSet = {}, options: CodeModeOptions = {}): Promise<CodeModeTool> {
  const { approve, ...settings } = options;
  const inner = new Map(Object.entries(tools as Record<string, Inner>));
  for (const [name, tool] of inner) {
    if (tool.needsApproval && !approve) throw new ClocheError(`the tool ${name} needs approval: give \`approve\``);
  }
  let current: Call;
  const session = await Session.open({
    tier: "wasm", // A server's own default is the jail.
    language: "typescript",
    ...settings,
    tools: await Promise.all(Array.from(inner, ([name, tool]) => forGuest(name, tool, () => current))),
  });

  /** Why the call may not go ahead, if it may not. */
  async function objection({ tool: toolName, arguments: given }: Pending): Promise<string | undefined> {
    const tool = inner.get(toolName) as Inner;
    const input = await validated(tool, given);
    const asks = typeof tool.needsApproval === "function" ? await tool.needsApproval(input, current) : true;
    return !asks || (await approve?.({ toolName, input })) === true ? undefined : "the call was denied";
  }

  async function run(code: string, call: Call): Promise<string> {
    // An abort may have left code paused, and the session takes no more until that has ended.
    for (let timeout: Duration | undefined = "100ms"; await session.pending(); timeout = undefined) {
      await session.resume({ approve: false, reason: "the call was aborted", timeout });
    }
    current = call;
    let result = await session.run(code, { signal: call.abortSignal });
    while (result.pending && !call.abortSignal?.aborted) {
      const reason = await unlessAborted(objection(result.pending), call.abortSignal).catch(String);
      if (call.abortSignal?.aborted) break;
      const answer = { approve: reason === undefined, call: result.pending.id, reason };
      result = await session.resume({ ...answer, signal: call.abortSignal });
    }
    call.abortSignal?.throwIfAborted();
    if (result.status !== "ok") throw new Error(report(result));
    return report(result);
  }

  let queue: Promise<unknown> = Promise.resolve();
  return {
    description: `Runs code in a sandbox, and returns its output and its last expression.\n\n${await session.describe()}`,
    inputSchema: CODE,
    execute({ code }: { code: string }, call: Call) {
      const done = queue.then(() => run(code, call));
      queue = done.catch(() => {});
      return done;
    },
    session,
    [Symbol.asyncDispose]: () => session.close(),
  };
}
