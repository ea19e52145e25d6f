/** What stands in for content that is loading, missing or broken. */

import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Resource } from "../api/resource";
import { Button } from "./Button";
import { TONE_ICONS, type Tone } from "./Toasts";

export function Notice({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  const Icon = TONE_ICONS[tone];
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon size={16} aria-hidden />
      <div>{children}</div>
    </div>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <props.icon size={22} aria-hidden />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
    </div>
  );
}

export const Loading = () => (
  <div class="loading" role="status" aria-label="Loading">
    <i />
    <i />
    <i />
  </div>
);

export function Loaded<T>({ from, children }: { from: Resource<T>; children: (data: T) => ComponentChildren }) {
  const [data, error] = [from.data.value, from.error.value];
  return (
    <>
      {error && (
        <Notice tone="bad">
          {data !== undefined && "This may be out of date. "}
          {error}{" "}
          <Button small onClick={from.reload}>
            Try again
          </Button>
        </Notice>
      )}
      {data !== undefined ? children(data) : !error && <Loading />}
    </>
  );
}
