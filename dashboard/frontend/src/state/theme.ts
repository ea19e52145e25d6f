import { computed, effect, signal } from "@preact/signals";
import { stored } from "../lib/stored";

function matches(media: string) {
  const list = matchMedia(media);
  const isMatched = signal(list.matches);
  list.addEventListener("change", () => {
    isMatched.value = list.matches;
  });
  return isMatched;
}

const prefersDark = matches("(prefers-color-scheme: dark)");

/** Narrow enough that the watchlist is a page of its own. The style sheets use the same width. */
export const isNarrow = matches("(max-width: 899px)");
export const chosenTheme = stored<"system" | "light" | "dark">("theme", "system");
export const theme = computed(() =>
  chosenTheme.value === "system" ? (prefersDark.value ? "dark" : "light") : chosenTheme.value,
);

export function toggleTheme() {
  chosenTheme.value = theme.value === "dark" ? "light" : "dark";
}

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});
