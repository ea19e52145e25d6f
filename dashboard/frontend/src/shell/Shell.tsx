import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { classes } from "../lib/lists";
import { path } from "../lib/router";
import { goLive } from "../state/live";
import { arePricesStale } from "../state/market";
import { isNarrow } from "../state/theme";
import { TicketHost } from "../ticket/TicketWindow";
import { DialogHost } from "../ui/Dialog";
import { MenuHost } from "../ui/Menu";
import { Notice } from "../ui/States";
import { Toasts } from "../ui/Toasts";
import { Sidebar } from "../watchlist/Sidebar";
import { Banners } from "./Banners";
import { Header, Navigation } from "./Header";
import { onKeyDown } from "./keyboard";
import { pageAt } from "./routes";

/** A page that breaks leaves the watchlist, the order window and the other pages working. */
function Main({ at }: { at: string }) {
  const [error] = useErrorBoundary(reportError);
  const Content = pageAt(at);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must be able to reach it
    <main tabIndex={0}>
      {error ? <Notice tone="bad">This page broke. Your orders are not affected.</Notice> : <Content />}
    </main>
  );
}

export function Shell() {
  useLayoutEffect(() => {
    goLive();
    addEventListener("keydown", onKeyDown);
  }, []);
  return (
    <div class={classes("shell", arePricesStale.value && "stale")}>
      <Header />
      <Banners />
      <div class="workspace">
        {!isNarrow.value && (
          <aside aria-label="Watchlist">
            <Sidebar />
          </aside>
        )}
        <Main key={path.value} at={path.value} />
      </div>
      {isNarrow.value && <Navigation />}
      <div class="dock">
        <Toasts />
        <TicketHost />
      </div>
      <DialogHost />
      <MenuHost />
    </div>
  );
}
