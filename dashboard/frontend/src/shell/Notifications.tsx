import { Bell as BellIcon, BellOff } from "lucide-preact";
import { momentOf } from "../lib/time";
import { markRead, notifications, unreadCount } from "../state/notifications";
import { Button } from "../ui/Button";
import { Dialog, showDialog } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/States";
import { orToast } from "../ui/Toasts";

export function Bell() {
  const unread = unreadCount.value;
  return (
    <span class="bell">
      <Button
        icon={BellIcon}
        label={unread ? `Notifications, ${unread} unread` : "Notifications"}
        onClick={() => showDialog(<List />)}
      />
      {unread > 0 && <small aria-hidden>{unread > 9 ? "9+" : unread}</small>}
    </span>
  );
}

const List = () => (
  <Dialog title="Notifications" shape="drawer">
    <Loaded from={notifications}>
      {([latest, ...earlier]) =>
        latest ? (
          <div class="stack">
            <div class="toolbar">
              <Button disabled={!unreadCount.value} onClick={() => orToast(markRead(latest.id))}>
                Mark all as read
              </Button>
            </div>
            <ol class="timeline">
              {[latest, ...earlier].map(({ id, title, body, created_at, read }) => (
                <li key={id} class={read ? "plain" : "active"}>
                  <b>{title}</b> <small class="muted">{momentOf(created_at)}</small>{" "}
                  {!read && <span class="tag">New</span>}
                  <p class="muted">{body}</p>
                </li>
              ))}
            </ol>
          </div>
        ) : (
          <Empty icon={BellOff} title="Nothing yet">
            Alerts, GTTs, margin calls and payments show here.
          </Empty>
        )
      }
    </Loaded>
  </Dialog>
);
