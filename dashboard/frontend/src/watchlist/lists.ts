import { computed } from "@preact/signals";
import { api } from "../api/client";
import { Resource } from "../api/resource";
import type { Instrument, Listing, Watchlist } from "../api/types";
import { moved } from "../lib/lists";
import { stored } from "../lib/stored";
import { nameOf, remember, selected } from "../state/instruments";
import { orToast } from "../ui/Toasts";

export const watchlists = new Resource(async () => {
  const lists = await api.get<Watchlist[]>("/watchlists");
  remember(lists.flatMap(({ items }) => items));
  return lists;
});

export const chosenId = stored("watchlist", 0);
export const showsDepth = stored("depth", true);

const all = () => watchlists.data.value ?? [];
export const current = computed(() => all().find(({ id }) => id === chosenId.value) ?? all()[0]);

export const indexIn = (list: Watchlist, listing?: Listing) =>
  list.items.findIndex((item) => item.instrument_token === listing?.instrument_token);

let saving: Promise<unknown> = Promise.resolve();

/** Shows a change at once. Changes are saved one after another, and one that fails is undone by a reload. */
function change(lists: Watchlist[], save: () => Promise<unknown>) {
  watchlists.set(lists);
  saving = saving.then(() =>
    orToast(
      save().catch((error) => {
        watchlists.reload();
        throw error;
      }),
    ),
  );
}

const withItems = (list: Watchlist, items: Instrument[]) =>
  all().map((each) => (each.id === list.id ? { ...list, items } : each));

export function add(list: Watchlist, instrument: Instrument) {
  if (indexIn(list, instrument) >= 0) return;
  change(withItems(list, [...list.items, instrument]), () =>
    api.post(`/watchlists/${list.id}/items`, { i: nameOf(instrument) }),
  );
}

export function remove(list: Watchlist, index: number) {
  const i = list.items.slice(index, index + 1).map(nameOf);
  const items = list.items.toSpliced(index, 1);
  selected.value = items[index] ?? items.at(-1);
  change(withItems(list, items), () => api.delete(`/watchlists/${list.id}/items`, { i }));
}

export function reorder(list: Watchlist, items: Instrument[]) {
  change(withItems(list, items), () => api.put(`/watchlists/${list.id}`, { i: items.map(nameOf) }));
}

export function moveList(from: number, to: number) {
  const lists = moved(all(), from, to);
  change(lists, () => api.put("/watchlists", { id: lists.map(({ id }) => id) }));
}

export function stepList(step: number) {
  const index = all().findIndex(({ id }) => id === current.value?.id);
  chosenId.value = all().at((index + step) % all().length)?.id ?? 0;
}

/** Moves the selection along the list or, with `carries`, the selected instrument itself. */
export function stepItem(step: number, carries: boolean) {
  const list = current.value;
  if (!list) return;
  const from = indexIn(list, selected.value);
  const to = from < 0 ? 0 : from + step;
  if (!list.items[to]) return;
  if (carries && from >= 0) reorder(list, moved(list.items, from, to));
  else selected.value = list.items[to];
}
