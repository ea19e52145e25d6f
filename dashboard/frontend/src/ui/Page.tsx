import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Link, path } from "../lib/router";
import { broker } from "../state/session";

export type Tabs = readonly (readonly [to: string, title: string])[];

interface Titled {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function useTitle(title: string) {
  const name = broker.data.value?.name;
  useEffect(() => {
    document.title = name ? `${title} · ${name}` : title;
  }, [title, name]);
}

export function Page({ title, tabs, actions, children }: Titled & { tabs?: Tabs }) {
  useTitle(title);
  return (
    <div class="page">
      <header>
        <h1 class={tabs && "unseen"}>{title}</h1>
        {tabs && (
          <nav class="tabs" aria-label="Sections">
            {tabs.map(([to, name]) => (
              <Link key={to} to={to} isCurrent={path.value === to}>
                {name}
              </Link>
            ))}
          </nav>
        )}
        {actions && <div class="toolbar">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function Card({ title, actions, children }: Partial<Titled>) {
  return (
    <section class="card">
      {title && (
        <header>
          <h2>{title}</h2>
          {actions && <div class="toolbar">{actions}</div>}
        </header>
      )}
      {children}
    </section>
  );
}
