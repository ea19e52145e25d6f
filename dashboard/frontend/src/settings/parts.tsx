import type { ComponentChildren } from "preact";
import type { Tabs } from "../ui/Page";

export const SETTINGS_TABS: Tabs = [
  ["settings", "Account"],
  ["settings/security", "Security"],
  ["settings/apps", "API apps"],
];

export function Setting({
  title,
  detail,
  children,
}: {
  title: string;
  detail?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <div class="setting">
      <div>
        <b>{title}</b>
        <p class="muted">{detail}</p>
      </div>
      <div class="toolbar">{children}</div>
    </div>
  );
}
