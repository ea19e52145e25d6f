import assert from "node:assert/strict";
import { test } from "node:test";
import { type ApiError, api } from "./client";
import { readFrame } from "./packets";
import { pauseMs } from "./socket";

function frame(...packets: number[][]): ArrayBuffer {
  const bytes = packets.flatMap((fields) => [
    0,
    4 * fields.length,
    ...fields.flatMap((field) => [field >> 24, field >> 16, field >> 8, field]),
  ]);
  return Uint8Array.from([0, packets.length, ...bytes]).buffer;
}

test("a frame holds packets of any kind, each at its segment's scale", () => {
  const depth = Array.from({ length: 10 }, (_, level) => [level + 1, 900_000_000 + 25_000 * level, 3 << 16]).flat();
  const [index, currency] = readFrame(
    frame(
      [256265, 2500050, 4, 3, 2, 1, 0],
      [259, 900_025_000, 1, 0, 77, 0, 0, 0, 0, 0, 0, 1234, 55, 0, 0, 0, ...depth],
    ),
  );
  assert.deepEqual(index, {
    token: 256265,
    last: 25000.5,
    high: 0.04,
    low: 0.03,
    open: 0.02,
    close: 0.01,
    time: undefined,
  });
  assert.deepEqual([currency?.last, currency?.volume, currency?.time, currency?.openInterest], [90.0025, 77, 1234, 55]);
  assert.deepEqual(currency?.asks?.[0], { quantity: 6, price: 90.0125, orders: 3 });
});

test("a heartbeat holds none", () => assert.deepEqual(readFrame(new ArrayBuffer(1)), []));

test("pauses between connections double up to a ceiling, and are spread out", () => {
  assert.deepEqual(
    [0, 1, 2, 2000].map((failures) => pauseMs(failures, 1)),
    [500, 1000, 2000, 15_000],
  );
  assert.equal(pauseMs(2, 0), 500);
});

const refusal = (status: number, code: string) => Response.json({ status: "error", code, message: code }, { status });

async function attempts(key: string | undefined, ...replies: (Response | Error)[]) {
  const keys: (string | null)[] = [];
  globalThis.fetch = async (_, init) => {
    keys.push(new Headers(init?.headers).get("Idempotency-Key"));
    const reply = replies.shift();
    if (reply instanceof Response) return reply;
    throw reply;
  };
  const outcome = await api
    .post("/orders/regular", {}, key)
    .catch((error: ApiError) => (error.isInDoubt ? "in doubt" : error.code));
  return { keys, outcome };
}

test("a write whose answer is lost goes again under its key", async () => {
  const success = Response.json({ status: "success", data: 7 });
  assert.deepEqual(await attempts("k", new Error(), success), { keys: ["k", "k"], outcome: 7 });
});

test("one with no key is never sent twice", async () => {
  assert.deepEqual(await attempts(undefined, refusal(504, "OUTCOME_UNKNOWN")), { keys: [null], outcome: "in doubt" });
});

test("a refusal is certain only if nothing went unanswered before it", async () => {
  assert.equal((await attempts("k", refusal(503, "OVERLOADED"))).outcome, "OVERLOADED");
  assert.equal(
    (await attempts("k", new Response("Bad gateway", { status: 503 }), refusal(503, "OVERLOADED"))).outcome,
    "in doubt",
  );
});
