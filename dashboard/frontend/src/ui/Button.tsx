import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { classes } from "../lib/lists";

export type Look = "plain" | "primary" | "quiet" | "danger" | "buy" | "sell";

interface ButtonProps {
  look?: Look;
  small?: boolean;
  submits?: boolean;
  /** Unlike `disabled`, it keeps the focus. */
  busy?: boolean;
  disabled?: boolean;
  label?: string;
  icon?: LucideIcon;
  onClick?: (event: MouseEvent) => unknown;
  children?: ComponentChildren;
}

/** With an icon and no children it needs a `label`, which is also its tooltip. */
export function Button({ look, small, submits, busy, disabled, label, icon: Icon, onClick, children }: ButtonProps) {
  return (
    <button
      type={submits ? "submit" : "button"}
      class={classes("button", look ?? (children ? "plain" : "quiet"), small && "small", !children && "icon")}
      aria-label={label}
      title={label}
      aria-busy={busy}
      disabled={disabled}
      onClick={busy ? undefined : onClick}
    >
      {Icon && <Icon size={children ? 14 : 16} aria-hidden />}
      {children}
    </button>
  );
}

/** A second click, or a held Enter, would repeat what the first did, or land on whatever the first uncovered. */
export function ignoreRepeats() {
  const ignore = (event: MouseEvent) => {
    if (event.detail < 2 || !(event.target as Element).closest("button:not([data-repeats])")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, { capture: true });
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
}
