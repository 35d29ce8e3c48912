// What the console's API answers. docs/reference/console.md and history.md describe it.

interface Viewer {
  name: string;
  is_operator: boolean;
  version: string;
  tiers: Record<string, string[]>;
  keeps_history: boolean;
}

/** What names a sandbox. The operator's own have the tenant "". */
interface Place {
  id: string;
  tenant: string;
}

interface Subject extends Place {
  name: string | null;
  tier: string;
  language: string;
}

interface Sandbox extends Subject {
  door: string;
  state: "running" | "waiting" | "paused";
  kept: boolean;
  created: string;
  cpu_ms: number;
  memory: number;
  memory_limit: number;
}

interface Listing {
  sandboxes: Sandbox[];
  counts: Record<Sandbox["state"], number>;
}

interface Ended extends Subject {
  updated: string;
}

interface Approval {
  call: string;
  tool: string;
  /** Each name and value, as exact text. */
  arguments: [string, string][];
  others: number;
  sandbox: Sandbox;
}

interface Inbox {
  approvals: Approval[];
  count: number;
  /** True while one of a server's replicas is away. */
  incomplete?: boolean;
}

interface Outcome {
  status?: string;
  wall_ms?: number;
  truncated?: boolean;
  stdout?: string;
  stderr?: string;
  text?: string | null;
  displays?: Record<string, unknown>[];
  error?: { name: string; message: string; traceback?: string } | null;
  hint?: string;
  files?: { path: string; change: string; size: number }[];
  pending?: { tool: string };
}

interface Entry extends Outcome {
  number: number;
  time: string;
  kind: string;
  language?: string;
  code?: string;
  inputs_text?: string;
  tool?: string;
  arguments_text?: string;
  result_text?: string;
  method?: string;
  url?: string;
  status_code?: number;
  approved?: boolean;
  by?: string | null;
  through?: string;
  reason?: string;
  records?: number;
}

interface HistoryPage {
  version: number;
  whole?: boolean;
  subject?: Omit<Subject, "tenant"> | null;
  /** Absent if the reader has this version already. */
  entries?: Entry[];
}

interface Folder {
  files: { name: string; type: string; size: number }[];
  count: number;
}

/** One page of the console. */
interface View {
  title: string;
  element: HTMLElement;
  /** Brings it up to date. It is called again and again, but never twice at once. */
  refresh?: (inbox: Inbox) => Promise<void>;
}
