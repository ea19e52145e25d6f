import { useComputed } from "@preact/signals";
import { ChartCandlestick } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { isIndex } from "../api/packets";
import type { Instrument, Watchlist } from "../api/types";
import { classes, moved } from "../lib/lists";
import { instrumentMenu, showChart } from "../shell/commands";
import { describe, selected } from "../state/instruments";
import { silences } from "../state/market";
import { useTicks } from "../state/quotes";
import { trade } from "../ticket/open";
import { Button } from "../ui/Button";
import { DayChange, LastPrice, Scrip } from "../ui/Figures";
import { MenuButton } from "../ui/Menu";
import { useVisibleRows } from "../ui/measure";
import { indexIn, remove, reorder } from "./lists";

const ROW_PX = 46;

export function Rows({ list }: { list: Watchlist }) {
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useRef<HTMLUListElement>(null);
  const dragged = useRef<number | undefined>(undefined);
  const { start, end } = useVisibleRows(rows, list.items.length, ROW_PX);
  useTicks(list.items);

  useEffect(() => {
    selected.value ??= list.items.find((item) => !isIndex(item.instrument_token));
    return selected.subscribe((listing) => {
      const [box, top] = [scroller.current, indexIn(list, listing) * ROW_PX];
      if (box && top >= 0) box.scrollTop = Math.max(Math.min(box.scrollTop, top), top + ROW_PX - box.clientHeight);
    });
  }, [list]);

  return (
    <div ref={scroller} class="watchlist">
      <ul
        ref={rows}
        aria-label={list.name}
        style={{ paddingTop: `${start * ROW_PX}px`, height: `${list.items.length * ROW_PX}px` }}
      >
        {list.items.slice(start, end).map((item, offset) => (
          <Row key={item.instrument_token} list={list} item={item} index={start + offset} dragged={dragged} />
        ))}
      </ul>
    </div>
  );
}

interface RowProps {
  list: Watchlist;
  item: Instrument;
  index: number;
  dragged: { current: number | undefined };
}

function Row({ list, item, index, dragged }: RowProps) {
  const token = item.instrument_token;
  const isSelected = useComputed(() => selected.value?.instrument_token === token).value;
  const isSilent = useComputed(() => silences.value.has(token)).value;
  const [isHovered, hover] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (isSelected && document.activeElement?.closest(".watchlist")) button.current?.focus();
  }, [isSelected]);
  const move = (from: number, to: number) => reorder(list, moved(list.items, from, to));
  const menu = () => [
    ...instrumentMenu(item),
    index > 0 && { label: "Move up", shortcut: "Alt ↑", act: () => move(index, index - 1) },
    index < list.items.length - 1 && { label: "Move down", shortcut: "Alt ↓", act: () => move(index, index + 1) },
    { label: "Remove", act: () => remove(list, index) },
  ];
  return (
    <li
      class={classes(isSelected && "selected", isSilent && "stale")}
      draggable
      onPointerEnter={(event) => hover(event.pointerType === "mouse")}
      onPointerLeave={() => hover(false)}
      onDragStart={() => {
        dragged.current = index;
      }}
      onDragEnd={() => {
        dragged.current = undefined;
      }}
      onDragOver={(event) => dragged.current !== undefined && event.preventDefault()}
      onDrop={() => dragged.current !== undefined && move(dragged.current, index)}
    >
      <button
        type="button"
        ref={button}
        class="quote"
        aria-current={isSelected}
        tabIndex={isSelected || !index ? 0 : -1}
        onClick={() => {
          selected.value = item;
        }}
      >
        <Scrip of={item} />
        <LastPrice of={item} />
        <small class="muted">{isSilent ? "Price delayed" : describe(item)}</small>
        <DayChange token={token} />
      </button>
      {(isHovered || isSelected) && (
        <div class="row-actions">
          {!isIndex(token) && (
            <>
              <Button small look="buy" label={`Buy ${item.tradingsymbol}`} onClick={() => trade(item, "BUY")}>
                B
              </Button>
              <Button small look="sell" label={`Sell ${item.tradingsymbol}`} onClick={() => trade(item, "SELL")}>
                S
              </Button>
            </>
          )}
          <Button
            small
            icon={ChartCandlestick}
            label={`Chart of ${item.tradingsymbol}`}
            onClick={() => showChart(item)}
          />
          <MenuButton label={`More for ${item.tradingsymbol}`} items={menu} />
        </div>
      )}
    </li>
  );
}
