/** What can be done with any instrument, from a menu or from the keyboard. */

import { isIndex } from "../api/packets";
import type { Listing } from "../api/types";
import { go } from "../lib/router";
import { selected } from "../state/instruments";
import { isNarrow } from "../state/theme";
import { trade } from "../ticket/open";
import { createAlert } from "../triggers/AlertDialog";
import { editGtt } from "../triggers/GttDialog";
import type { MenuItem } from "../ui/Menu";
import { showsDepth } from "../watchlist/lists";

export function showChart(listing: Listing) {
  selected.value = listing;
  go(`chart?${new URLSearchParams({ i: `${listing.exchange}:${listing.tradingsymbol}` })}`);
}

function showDepth(listing: Listing) {
  selected.value = listing;
  showsDepth.value = true;
  if (isNarrow.value) go("watchlist");
}

export function instrumentMenu(listing: Listing): MenuItem[] {
  const isTradable = !isIndex(listing.instrument_token);
  return [
    isTradable && { label: "Buy", shortcut: "B", act: () => trade(listing, "BUY") },
    isTradable && { label: "Sell", shortcut: "S", act: () => trade(listing, "SELL") },
    { label: "Chart", shortcut: "C", act: () => showChart(listing) },
    { label: "Depth", shortcut: "D", act: () => showDepth(listing) },
    isTradable && { label: "Create a GTT", shortcut: "G", act: () => editGtt(listing) },
    { label: "Create an alert", shortcut: "A", act: () => createAlert(listing) },
  ];
}
