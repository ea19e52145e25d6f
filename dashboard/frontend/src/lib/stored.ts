import { effect, type Signal, signal } from "@preact/signals";

/** A signal that outlives a reload. Each change is written before the line that made it ends. */
export function stored<T>(name: string, initial: T, storage: Storage = localStorage): Signal<T> {
  const text = storage.getItem(name);
  const value = signal<T>(text === null ? initial : JSON.parse(text));
  effect(() => storage.setItem(name, JSON.stringify(value.value)));
  return value;
}
