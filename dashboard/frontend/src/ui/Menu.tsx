import { signal } from "@preact/signals";
import { Ellipsis, type LucideIcon } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "./Button";

export type MenuItem = { label: string; shortcut?: string; act: () => unknown } | false;

const GAP_PX = 4;

const current = signal<{ anchor: HTMLElement; items: MenuItem[] } | undefined>(undefined);

export function MenuButton(props: { label: string; icon?: LucideIcon; items: () => MenuItem[] }) {
  const onClick = (event: MouseEvent) => {
    current.value = { anchor: event.currentTarget as HTMLElement, items: props.items() };
  };
  return <Button icon={props.icon ?? Ellipsis} small={!props.icon} label={props.label} onClick={onClick} />;
}

/** The one open menu. It lives outside the rows, which may scroll away or be redrawn. */
export function MenuHost() {
  const menu = useRef<HTMLDivElement>(null);
  const open = current.value;
  useLayoutEffect(() => {
    if (!open || !menu.current) return;
    const { style, offsetWidth, offsetHeight } = menu.current;
    const { top, right, bottom } = open.anchor.getBoundingClientRect();
    style.left = `${Math.max(GAP_PX, right - offsetWidth)}px`;
    style.top = `${bottom + offsetHeight < innerHeight ? bottom + GAP_PX : Math.max(0, top - offsetHeight - GAP_PX)}px`;
    menu.current.querySelector("button")?.focus();
  }, [open]);
  if (!open) return null;

  const close = () => {
    current.value = undefined;
    open.anchor.focus();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    event.stopPropagation();
    const buttons = [...(menu.current?.querySelectorAll("button") ?? [])];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) buttons.at((buttons.indexOf(event.target as HTMLButtonElement) + step) % buttons.length)?.focus();
    else if (event.key === "Escape" || event.key === "Tab") close();
    else return;
    event.preventDefault();
  };
  return (
    <div class="menu-backdrop" onPointerDown={(event) => event.target === event.currentTarget && close()}>
      <div ref={menu} class="menu" role="menu" tabIndex={-1} onKeyDown={onKeyDown}>
        {open.items.map(
          (item) =>
            item && (
              <button
                key={item.label}
                type="button"
                role="menuitem"
                onClick={() => {
                  close();
                  item.act();
                }}
              >
                {item.label}
                {item.shortcut && <kbd aria-hidden>{item.shortcut}</kbd>}
              </button>
            ),
        )}
      </div>
    </div>
  );
}
