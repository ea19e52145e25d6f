import { computed, signal } from "@preact/signals";
import { api } from "../api/client";
import { resource } from "../api/resource";
import type { Notification } from "../api/types";
import { toast } from "../ui/Toasts";

export const notifications = resource<Notification[]>("/notifications");
export const unreadCount = computed(() => notifications.data.value?.filter((each) => !each.read).length ?? 0);

/** Pages whose lists change with a notification, such as the GTTs, reload when this does. */
export const latestNotification = signal(0);

export function takeNotification(notification: Notification) {
  const known = notifications.data.peek() ?? [];
  if (known.some(({ id }) => id === notification.id)) return;
  notifications.set([notification, ...known].slice(0, 100));
  latestNotification.value = notification.id;
  // A fill has a toast of its own, which follows the order.
  if (notification.category === "fills") return;
  toast(notification.title, { detail: notification.body, tone: notification.category === "risk" ? "bad" : "plain" });
}

export async function markRead(upTo: number) {
  await api.post("/notifications/read", { up_to: upTo });
  notifications.reload();
}
