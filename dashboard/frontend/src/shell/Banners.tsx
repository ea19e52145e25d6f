import { TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { plural } from "../lib/format";
import { Link } from "../lib/router";
import { risk } from "../state/account";
import { ticker } from "../state/live";
import { connection, feedDelay, silences, status } from "../state/market";
import { orders } from "../state/orders";
import { Button } from "../ui/Button";
import { marketWarnings } from "./warnings";

const Banner = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="banner">
    <TriangleAlert size={15} aria-hidden />
    <p>
      <b>{title}</b> {children}
    </p>
  </div>
);

export function Banners() {
  const isLost = connection.value === "lost";
  const known = status.error.value ? undefined : status.data.value;
  const closeOnly = risk.data.value?.close_only;
  const [silence] = silences.value.values();
  return (
    <section aria-label="Warnings" aria-live="assertive">
      {isLost && (
        <Banner title="Connection lost.">
          Prices have stopped, and orders may be out of date. Reconnecting…{" "}
          <Button small onClick={() => ticker.connect()}>
            Try now
          </Button>
        </Banner>
      )}
      {!isLost && feedDelay.value && <Banner title={feedDelay.value}>The prices shown are not live.</Banner>}
      {!isLost && !feedDelay.value && silence && (
        <Banner title={`${plural(silences.value.size, "instrument")} stopped ticking.`}>{silence}</Banner>
      )}
      {!isLost && status.error.value && (
        <Banner title="The order system is not answering.">{status.error.value}</Banner>
      )}
      {known &&
        marketWarnings(known, orders.value).map(([title, detail]) => (
          <Banner key={title} title={title}>
            {detail}
          </Banner>
        ))}
      {closeOnly && <Banner title="New positions and withdrawals are paused.">{closeOnly.message}</Banner>}
      {risk.data.value?.kill_switch && (
        <Banner title="Your kill switch is on.">
          Only exits are accepted. <Link to="settings">Settings</Link>
        </Banner>
      )}
    </section>
  );
}
