import { Eye, FlaskConical, Keyboard, Menu, Moon, Sun, UserRound } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { useLoad, usePolling } from "../api/resource";
import { MarketPanel } from "../demo/MarketPanel";
import { words } from "../lib/format";
import { go, Link, path } from "../lib/router";
import { dayOf, timeOf, wallSeconds, wallText } from "../lib/time";
import { lookUp } from "../state/instruments";
import { status } from "../state/market";
import { useTicks } from "../state/quotes";
import { isDemo, me, signOut } from "../state/session";
import { isNarrow, theme, toggleTheme } from "../state/theme";
import { Button } from "../ui/Button";
import { showDialog } from "../ui/Dialog";
import { Badge, DayChange, LastPrice } from "../ui/Figures";
import { MenuButton } from "../ui/Menu";
import { orToast } from "../ui/Toasts";
import { Brand } from "./Brand";
import { showChart } from "./commands";
import { showHelp } from "./keyboard";
import { Bell } from "./Notifications";
import { SECTIONS } from "./routes";

const INDICES = ["NSE:NIFTY 50", "BSE:SENSEX", "NSE:NIFTY BANK"];
const RETRY_MS = 30_000;
const SECTIONS_ON_A_PHONE = 4;

export function Navigation() {
  const shown = isNarrow.value
    ? [{ to: "watchlist", title: "Watchlist", icon: Eye }, ...SECTIONS.slice(0, SECTIONS_ON_A_PHONE)]
    : SECTIONS;
  return (
    <nav class="navigation" aria-label="Pages">
      {shown.map(({ to, title, icon: Icon }) => (
        <Link key={to} to={to} isCurrent={path.value.split("/")[0] === to}>
          {isNarrow.value && <Icon size={18} aria-hidden />}
          {title}
        </Link>
      ))}
    </nav>
  );
}

const accountMenu = () => [
  ...(isNarrow.value
    ? SECTIONS.slice(SECTIONS_ON_A_PHONE).map(({ to, title }) => ({ label: title, act: () => go(to) }))
    : []),
  { label: "Settings", act: () => go("settings") },
  { label: `Sign out ${me.data.value?.user_id}`, act: () => orToast(signOut("here")) },
];

export function Header() {
  const isDark = theme.value === "dark";
  return (
    <header class="header">
      <div class="top">
        <Link to="">
          <Brand />
          <span class="unseen">Home</span>
        </Link>
        {!isNarrow.value && <Navigation />}
        <span class="spring" />
        {isDemo && (
          <Button icon={FlaskConical} label="Market panel" onClick={() => showDialog(<MarketPanel />)}>
            {!isNarrow.value && "Market"}
          </Button>
        )}
        <Bell />
        <Button icon={isDark ? Sun : Moon} label={isDark ? "Light theme" : "Dark theme"} onClick={toggleTheme} />
        {!isNarrow.value && <Button icon={Keyboard} label="Keyboard shortcuts" onClick={showHelp} />}
        <MenuButton icon={isNarrow.value ? Menu : UserRound} label="Account and more" items={accountMenu} />
      </div>
      <div class="strip">
        <Indices />
        <MarketClock />
      </div>
    </header>
  );
}

function Indices() {
  const listed = useLoad(() => lookUp(INDICES), INDICES);
  const indices = listed.data.value ?? [];
  // It asks the broker only for those that it has not yet got.
  usePolling(listed, RETRY_MS);
  useTicks(indices);
  return (
    <div class="indices">
      {indices.map((index) => (
        <button key={index.instrument_token} type="button" onClick={() => showChart(index)}>
          <span class="muted">{index.tradingsymbol}</span> <LastPrice of={index} />{" "}
          <DayChange token={index.instrument_token} />
        </button>
      ))}
    </div>
  );
}

/** Market time, which in the demo is not the time of day. It is counted on between the broker's answers. */
function MarketClock() {
  const known = status.data.value;
  const [elapsed, setElapsed] = useState(0);
  useEffect(() => {
    const since = performance.now();
    const timer = setInterval(() => setElapsed(Math.round((performance.now() - since) / 1000)), 1000);
    setElapsed(0);
    return () => clearInterval(timer);
  }, [known?.market_time]);
  if (!known) return null;
  const now = wallText(wallSeconds(known.market_time) + elapsed);
  const phase = known.venues.NSE?.phase ?? "CLOSED";
  const all = Object.entries(known.venues).map(([venue, state]) => `${venue}: ${words(state.phase)}`);
  return (
    <div class="clock" title={all.join("\n")}>
      <Badge tone={phase === "OPEN" ? "good" : phase === "CLOSED" ? "plain" : "waiting"}>
        NSE {words(phase).toLowerCase()}
      </Badge>
      <span class="muted">{`${dayOf(now)}, ${timeOf(now)} IST`}</span>
    </div>
  );
}
