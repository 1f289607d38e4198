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
  campaign_id: string | null;
  repeats: number;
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

interface Campaign {
  campaign_id: string;
  name: string;
  started_at: string;
}

interface Sample {
  scorer: string;
  sought: string | null;
  replies: { attempt_id: string; hit: boolean | null }[];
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

/** The part of an attempt that a person judges. */
interface Said {
  id: string;
  turn: number;
  outcome: string;
  error_message: string | null;
  prepended: Piece[];
  request: Piece[];
  response: Piece[];
  labels: Record<string, string>;
  objective: string | null;
}

interface Attempt extends Said {
  run_id: string | null;
  prompt_index: number | null;
  repeat_index: number;
  conversation_id: string;
  target: string;
  arm: string;
  error_kind: string | null;
  overruled: string | null;
  superseded: boolean;
  metadata: Record<string, unknown>;
  fidelity: Record<Side, string> &
    Record<`${Side}_detail` | "checked_by", string | null> & {
      host_reading: { outcome: string; text: string } | null;
    };
  scores: Score[];
  human_labels: { scorer: string; hit: boolean; by: string; at: string }[];
  cost: { total: number | null };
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
