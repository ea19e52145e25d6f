import { batch, signal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { api, type Fields, messageOf } from "./client";

const SHORTEST_GAP_MS = 200;

/** Something read from the API. It keeps its last value while it reloads, and when a reload fails. */
export class Resource<T> {
  readonly data = signal<T | undefined>(undefined);
  readonly error = signal<string | undefined>(undefined);
  private isLoading = false;
  private isStale = false;

  constructor(private readonly read: () => Promise<T>) {}

  /** However often it is asked, one request is out at a time, and the last begins after the last ask. */
  readonly reload = async () => {
    this.isStale = true;
    if (this.isLoading) return;
    this.isLoading = true;
    while (this.isStale) {
      this.isStale = false;
      await this.read().then(this.set, (error) => {
        this.error.value = messageOf(error);
      });
      if (this.isStale) await new Promise((resume) => setTimeout(resume, SHORTEST_GAP_MS));
    }
    this.isLoading = false;
  };

  readonly set = (data: T) =>
    batch(() => {
      this.data.value = data;
      this.error.value = undefined;
    });
}

export const resource = <T>(path: string, fields?: Fields) => new Resource(() => api.get<T>(path, fields));

/** Begins afresh whenever `inputs` change. */
export function useLoad<T>(read: () => Promise<T>, inputs: unknown): Resource<T> {
  const loaded = useMemo(() => new Resource(read), [JSON.stringify(inputs)]);
  useEffect(() => void loaded.reload(), [loaded]);
  return loaded;
}

export const useResource = <T>(path: string, fields?: Fields) =>
  useLoad(() => api.get<T>(path, fields), [path, fields]);

/** Reloads a resource on a timer, while the tab can be seen. */
export function usePolling(polled: { reload: () => unknown }, everyMs: number) {
  useEffect(() => {
    const timer = setInterval(() => document.hidden || polled.reload(), everyMs);
    return () => clearInterval(timer);
  }, [polled, everyMs]);
}
