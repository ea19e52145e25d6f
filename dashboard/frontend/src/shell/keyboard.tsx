import { go } from "../lib/router";
import { stored } from "../lib/stored";
import { selected } from "../state/instruments";
import { isNarrow, toggleTheme } from "../state/theme";
import { ticket } from "../ticket/store";
import { Dialog, isDialogOpen, showDialog } from "../ui/Dialog";
import { Check } from "../ui/Fields";
import { Facts } from "../ui/Figures";
import { showsDepth, stepItem, stepList } from "../watchlist/lists";
import { SEARCH_ID } from "../watchlist/Sidebar";
import { instrumentMenu } from "./commands";
import { SECTIONS } from "./routes";

const areKeysOn = stored("shortcuts", true);

export const showHelp = () => showDialog(<Help />);

function focusSearch() {
  if (isNarrow.value) go("watchlist");
  document.getElementById(SEARCH_ID)?.focus();
}

function toggleDepth() {
  showsDepth.value = !showsDepth.value;
}

function commandFor({ key, altKey }: KeyboardEvent): (() => unknown) | undefined {
  if (key === "ArrowUp" || key === "ArrowDown") return () => stepItem(key === "ArrowUp" ? -1 : 1, altKey);
  if (altKey) return undefined;
  if (key === "ArrowLeft" || key === "ArrowRight") return () => stepList(key === "ArrowLeft" ? -1 : 1);
  const letter = key.toUpperCase();
  const general = { "/": focusSearch, "?": showHelp, T: toggleTheme, D: toggleDepth }[letter];
  const section = SECTIONS[Number(key) - 1];
  const [item] = selected.value
    ? instrumentMenu(selected.value).filter((each) => each && each.shortcut === letter)
    : [];
  return general ?? (section ? () => go(section.to) : item ? item.act : undefined);
}

export function onKeyDown(event: KeyboardEvent) {
  const target = event.target as HTMLElement;
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || isDialogOpen()) return;
  if (event.key === "Escape") {
    if (!ticket.value) target.blur();
    // An order whose fate is unknown is not put away by a stray key.
    else if (!ticket.value.isInDoubt) ticket.value = null;
    return;
  }
  const isArrow = event.key.startsWith("Arrow");
  const ownsKey = isArrow
    ? "input, select, .ticket, .overflows"
    : "input:not([type=radio], [type=checkbox]), select, .ticket";
  if (!areKeysOn.value || target.closest(ownsKey)) return;
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  if (isArrow || !event.repeat) command();
}

const HELP: [keys: string[], does: string][] = [
  [["/"], "Search for an instrument"],
  [["↑", "↓"], "Move through the watchlist, or a table"],
  [["←", "→"], "Change watchlist"],
  [["Alt", "↑", "↓"], "Reorder the watchlist"],
  [["B"], "Buy"],
  [["S"], "Sell"],
  [["D"], "Show or hide the depth"],
  [["C"], "Chart"],
  [["G"], "Create a GTT"],
  [["A"], "Create an alert"],
  [["Enter"], "Send the order, or open the row"],
  [["Esc"], "Close"],
  [["1", "8"], "Go to a page, from Overview to Reports"],
  [["T"], "Light or dark"],
  [["?"], "This help"],
];

function Help() {
  const turn = (isOn: boolean) => {
    areKeysOn.value = isOn;
  };
  return (
    <Dialog title="Keyboard">
      <div class="stack">
        <Facts of={HELP.map(([keys, does]) => [does, keys.map((key) => <kbd key={key}>{key}</kbd>)])} />
        <Check label="Use these shortcuts" value={areKeysOn.value} onChange={turn} />
      </div>
    </Dialog>
  );
}
