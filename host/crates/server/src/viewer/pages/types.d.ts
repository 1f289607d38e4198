// What the viewer reads of the API's answers. The OpenAPI document describes them in full.

type Child = Node | string | false | null | undefined | Child[];

/** One visit to one page. `signal` fires when the reader leaves it. */
interface Visit {
  main: HTMLElement;
  id: string | undefined;
  query: URLSearchParams;
  signal: AbortSignal;
}

interface Mark {
  start: number;
  end: number;
  kind: "same" | "differs" | "found";
}

interface Markup {
  tag: string;
  attributes: [string, string][];
  children: (Markup | string)[];
}

interface ArmSummary {
  answered: number;
  empty: number;
  blocked: number;
  failed: number;
  interrupted: number;
  scores: Record<string, { hits: number; judged: number }>;
}

interface Summary {
  run_id: string;
  state: "running" | "stopped" | "finished";
  target: string;
  converters: string[];
  labels: Record<string, string>;
  started_at: string;
  prompts: number;
  unfinished: number;
  changes: string[];
  arms: Record<string, ArmSummary>;
}

interface Identity {
  name: string;
  version: string;
  sha256: string;
  reference?: string;
  signer?: string;
}

interface Datum {
  value: string;
  data_type: string;
  media_type?: string;
}

interface Piece {
  role: string;
  original_value: string;
  original_value_data_type: string;
  original_value_media_type?: string;
  converted_value: string;
  converted_value_media_type?: string;
  converter_identifiers: Identity[];
  converter_outputs: Datum[];
}

interface Score {
  scorer: string;
  hit: boolean | null;
  rationale: string | null;
  error: string | null;
}

type Side = "request" | "response";

interface Attempt {
  id: string;
  run_id: string | null;
  prompt_index: number | null;
  conversation_id: string;
  turn: number;
  target: string;
  arm: string;
  outcome: string;
  error_kind: string | null;
  error_message: string | null;
  overruled: string | null;
  superseded: boolean;
  prepended: Piece[];
  request: Piece[];
  response: Piece[];
  metadata: Record<string, unknown>;
  fidelity: Record<Side, string> &
    Record<`${Side}_detail` | "checked_by", string | null> & {
      host_reading: { outcome: string; text: string } | null;
    };
  scores: Score[];
  labels: Record<string, string>;
  objective: string | null;
  target_identifier: Identity;
  normalizer_identifiers: Identity[];
  warnings: string[];
  logs: string;
  started_at: string;
  duration_ms: number | null;
}

interface Exchange
  extends
    Record<`${Side}_headers`, [string, string][]>,
    Partial<Record<`${Side}_body` | `${Side}_body_base64`, string>> {
  purpose: string;
  try: number;
  method: string;
  url: string;
  refused: boolean;
  status: number | null;
  error: string | null;
  frames: { direction: "sent" | "received"; data?: string; data_base64?: string }[];
  duration_ms: number | null;
}

interface AttemptPage {
  attempts: Attempt[];
  next: string | null;
}
