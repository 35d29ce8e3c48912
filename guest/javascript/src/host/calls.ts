// Calls to the host's services, any number at once.
import { Queue } from "./queue";

/** How a service fails. */
export interface Refusal {
  name: string;
  message: string;
  hint?: string | null;
}

export interface Call {
  /** Whether the event loop waits for the answer. */
  awaited: boolean;
  cancel(): void;
}

interface Pending extends Call {
  id: number;
  request: [string, unknown] | undefined;
  onAnswer: (ok: boolean, value: unknown) => void;
}

const open = new Map<number, Pending>();
/** Calls that wait for fewer to be open. */
const backlog = new Queue<Pending>();

function send(call: Pending): void {
  if (!call.request) return;
  call.id = native.startCall(call.request);
  if (call.id === 0) {
    backlog.push(call);
  } else {
    call.request = undefined;
    open.set(call.id, call);
  }
}

/** Throws if the argument cannot be sent. */
export function startCall(service: string, argument: unknown, onAnswer: Pending["onAnswer"]): Call {
  const call: Pending = {
    id: 0,
    request: [service, argument],
    onAnswer,
    awaited: true,
    cancel() {
      call.request = undefined;
      if (open.delete(call.id)) native.cancelCall(call.id);
    },
  };
  native.markBusy();
  send(call);
  return call;
}

export const hasOpenCalls = (): boolean => open.size > 0;

export function hasAwaitedCalls(): boolean {
  if (open.size === 0) return false;
  for (const call of open.values()) if (call.awaited) return true;
  return false;
}

export function deliverAnswers(afterEach: () => void): void {
  for (let answer = native.takeAnswer(); answer; answer = native.takeAnswer()) {
    const call = open.get(answer[0]);
    open.delete(answer[0]);
    const next = backlog.shift();
    if (next) send(next);
    call?.onAnswer(answer[1], answer[2]);
    afterEach();
  }
}

export function dropCalls(): void {
  if (open.size === 0) return;
  backlog.clear();
  for (const call of open.values()) call.cancel();
}
