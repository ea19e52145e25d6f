import { api } from "../api/client";
import { resource } from "../api/resource";
import type { Basket, OrderTerms } from "../api/types";

export const baskets = resource<Basket[]>("/baskets");

/** Starts from the saved basket, which another tab may have changed. */
export async function changeItems(id: number, change: (items: OrderTerms[]) => OrderTerms[]) {
  const { items } = await api.get<Basket>(`/baskets/${id}`);
  await api.put(`/baskets/${id}`, { items: JSON.stringify(change(items)) });
  await baskets.reload();
}

export const saveItem = (id: number, terms: OrderTerms, index?: number) =>
  changeItems(id, (items) => (index === undefined ? [...items, terms] : items.with(index, terms)));
