/** Requests to the API, on the page's own origin and with its cookie. */

type Value = string | number | boolean | null | undefined;
export type Fields = Record<string, Value | Value[]>;

const TIMEOUT_MS = 10_000;
const RETRY_PAUSES_MS = [300, 1200];

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }

  /** Whether the request may have taken effect all the same. Only a refusal in the API's own words proves not. */
  get isInDoubt() {
    return this.code === "NO_ANSWER" || (this.status >= 500 && this.status !== 503);
  }

  /** A 400 is about the request itself, so an earlier copy of it was refused too. A 403, 429 or 503 is only about now. */
  provesRefusal(hasUnansweredCopy: boolean) {
    return !this.isInDoubt && (!hasUnansweredCopy || this.status === 400);
  }
}

export const messageOf = (error: unknown) =>
  (error instanceof Error ? error.message : String(error)).replaceAll("`", "");

/** The session fills these in. */
export const credentials = { csrfToken: "", onExpired: () => {}, renew: async () => {} };

/** An idempotency key. `randomUUID` would need HTTPS. */
export const newKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export function encode(fields: Fields | object): URLSearchParams {
  const pairs = Object.entries(fields).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null ? [] : [[name, String(value)]])),
  );
  return new URLSearchParams(pairs);
}

async function once<T>(url: string, init: RequestInit, headers: Record<string, string>): Promise<T> {
  let status: number;
  let reply: { status: string; data: T; code: string; message: string };
  try {
    const response = await fetch(url, {
      ...init,
      headers: { ...headers, "X-CSRF-Token": credentials.csrfToken },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    status = response.status;
    reply = await response.json();
  } catch {
    throw new ApiError(0, "NO_ANSWER", "The broker did not answer. Check your connection.");
  }
  if (reply.status === "success") return reply.data;
  if (reply.code === "INVALID_TOKEN") credentials.onExpired();
  throw new ApiError(status, reply.code, reply.message);
}

async function request<T>(url: string, init: RequestInit, headers: Record<string, string> = {}): Promise<T> {
  const isRepeatable = init.method === "GET" || "Idempotency-Key" in headers;
  let doubt: ApiError | undefined;
  for (let attempt = 0; ; attempt++) {
    try {
      return await once<T>(url, init, headers);
    } catch (caught) {
      const error = caught as ApiError;
      const pause = RETRY_PAUSES_MS[attempt];
      if (error.isInDoubt) doubt = error;
      if (error.code === "CSRF_FAILED" && attempt === 0) await credentials.renew();
      else if (error.isInDoubt && isRepeatable && pause) await new Promise((resume) => setTimeout(resume, pause));
      // That a later attempt was turned away says nothing of an earlier one that went unanswered.
      else throw doubt ?? error;
    }
  }
}

function withQuery(path: string, fields: Fields | object): string {
  const query = String(encode(fields));
  return query ? `${path}?${query}` : path;
}

const keyed = (key?: string): Record<string, string> => (key ? { "Idempotency-Key": key } : {});

/** A write that is given a key is sent again, under that key, when its answer is lost. */
export const api = {
  get: <T>(path: string, fields: Fields = {}) => request<T>(withQuery(path, fields), { method: "GET" }),
  post: <T>(path: string, fields: object = {}, key?: string) =>
    request<T>(path, { method: "POST", body: encode(fields) }, keyed(key)),
  put: <T>(path: string, fields: object, key?: string) =>
    request<T>(path, { method: "PUT", body: encode(fields) }, keyed(key)),
  delete: <T>(path: string, fields: object = {}, key?: string) =>
    request<T>(withQuery(path, fields), { method: "DELETE" }, keyed(key)),
  calculate: <T>(path: string, orders: object[]) =>
    request<T>(path, { method: "POST", body: JSON.stringify(orders) }, { "Content-Type": "application/json" }),
};

/** Saves a file. A plain link would leave the terminal for a page of JSON if the API refused. */
export async function download(path: string, fields: Fields = {}) {
  const response = await fetch(withQuery(path, fields));
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).message ?? "The broker did not answer.");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = /filename="(.+?)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "";
  link.click();
  URL.revokeObjectURL(link.href);
}
