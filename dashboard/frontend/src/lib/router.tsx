import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";

const ROOT = "/app/";
const here = () => location.pathname.slice(ROOT.length);

/** The part of the address after /app/, such as "orders/gtt". */
export const path = signal(here());
export const query = signal(new URLSearchParams(location.search));

function follow() {
  query.value = new URLSearchParams(location.search);
  path.value = here();
}
addEventListener("popstate", follow);

export function go(to: string, how: "pushState" | "replaceState" = "pushState") {
  history[how](null, "", ROOT + to);
  follow();
}

/** Loads the terminal afresh, forgetting all that is in memory. */
export const restart = () => location.assign(ROOT);

interface LinkProps {
  to: string;
  isCurrent?: boolean;
  children: ComponentChildren;
}

export function Link({ to, isCurrent, ...rest }: LinkProps) {
  const onClick = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(to);
  };
  return <a href={ROOT + to} onClick={onClick} aria-current={isCurrent && "page"} {...rest} />;
}
