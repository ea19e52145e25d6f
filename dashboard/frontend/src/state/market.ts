import { computed, signal } from "@preact/signals";
import { resource } from "../api/resource";
import type { MarketStatus } from "../api/types";

export const status = resource<MarketStatus>("/market/status");
export const tradingDate = computed(() => status.data.value?.trading_date);

export const connection = signal<"connecting" | "live" | "lost">("connecting");

/** The ticker's own sentences about late prices: for the whole feed, and for each instrument that has gone silent. */
export const feedDelay = signal<string | undefined>(undefined);
export const silences = signal<ReadonlyMap<number, string>>(new Map());

export const arePricesStale = computed(() => connection.value === "lost" || feedDelay.value !== undefined);

export const phaseOf = (exchange: string) => status.data.peek()?.venues[exchange]?.phase;
