import { type Quote, readFrame } from "./packets";
import type { Notification, Order } from "./types";

export type Message =
  | { type: "order"; data: Order }
  | {
      type: "message" | "error";
      data: string;
      code?: string;
      since?: string | null;
      instrument_tokens?: number[] | null;
      notification?: Notification;
    };

export interface Listener {
  /** `isResumed` means that the order updates missed since the last connection are on their way. */
  opened(isResumed: boolean): void;
  closed(): void;
  quotes(quotes: Quote[]): void;
  message(message: Message): void;
}

// The ticker sends a heartbeat after each idle second, so this much silence is a dead connection.
const SILENCE_MS = 6000;
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 15_000;

/** Random, so that a restarted ticker is not met by every client at once. */
export const pauseMs = (failures: number, chance = Math.random()) =>
  Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures) * (0.25 + 0.75 * chance);

/** A connection to the ticker that comes back by itself, and asks for the order updates that it missed. */
export class Ticker {
  private socket?: WebSocket;
  private sequence?: number;
  private failures = 0;
  private timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly listener: Listener) {}

  connect() {
    this.hangUp();
    const isResumed = this.sequence !== undefined;
    const query = isResumed ? `?since=${this.sequence}` : "";
    this.socket = new WebSocket(`${location.origin.replace("http", "ws")}/${query}`);
    this.socket.binaryType = "arraybuffer";
    this.socket.onopen = () => this.listener.opened(isResumed);
    this.socket.onmessage = ({ data }) => this.receive(data);
    this.socket.onclose = () => this.lost();
    this.after(SILENCE_MS, () => this.lost());
  }

  send(action: "subscribe" | "unsubscribe" | "mode", value: unknown) {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify({ a: action, v: value }));
  }

  private receive(data: ArrayBuffer | string) {
    this.after(SILENCE_MS, () => this.lost());
    if (typeof data === "string") {
      const message: Message = JSON.parse(data);
      if (message.type === "order") this.sequence = message.data.sequence;
      this.listener.message(message);
    } else {
      // A refusal can be an opening, a text and a close, so only a binary frame shows that all is well.
      this.failures = 0;
      this.listener.quotes(readFrame(data));
    }
  }

  private lost() {
    this.hangUp();
    this.after(pauseMs(this.failures++), () => this.connect());
    this.listener.closed();
  }

  private hangUp() {
    if (!this.socket) return;
    this.socket.onopen = this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
  }

  private after(ms: number, act: () => void) {
    clearTimeout(this.timer);
    this.timer = setTimeout(act, ms);
  }
}
