import { ArrowDown, ArrowUp } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { Listing } from "../api/types";
import { classes } from "../lib/lists";
import { selected } from "../state/instruments";
import { useVisibleRows, useWidth } from "./measure";

const ROW_PX = 40;

export interface Column<Row> {
  title: string;
  /** The least that it needs, in pixels. */
  width: number;
  cell: (row: Row) => ComponentChildren;
  kind?: "number" | "actions";
  /** Takes a share of any spare width, and wraps onto a second line. */
  grows?: boolean;
  /** Where there is no room for every column, the highest of these goes first. */
  spare?: number;
  sortBy?: (row: Row) => number | string;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  keyOf?: (row: Row) => string | number;
  /** The instrument that the keyboard trades while a row has the focus. */
  listingOf?: (row: Row) => Listing;
  onOpen?: (row: Row) => void;
  isFaded?: (row: Row) => boolean;
  empty?: ComponentChildren;
}

const widthOf = (columns: { width: number }[]) => columns.reduce((total, { width }) => total + width, 0);

function fitting<Row>(columns: Column<Row>[], width: number): Column<Row>[] {
  const sparest = Math.max(...columns.map(({ spare = 0 }) => spare));
  if (!sparest || widthOf(columns) <= width) return columns;
  const others = columns.filter(({ spare }) => spare !== sparest);
  return fitting(others, width);
}

function sorted<Row>(rows: readonly Row[], by: Column<Row>["sortBy"], direction: number): readonly Row[] {
  if (!by) return rows;
  return rows
    .map((row) => ({ row, value: by(row) }))
    .sort((a, b) => (a.value === b.value ? 0 : a.value > b.value ? direction : -direction))
    .map(({ row }) => row);
}

export const Table = <Row,>(props: TableProps<Row>) => (props.rows.length ? <Rows {...props} /> : props.empty);

function Rows<Row>({ label, columns, rows, keyOf, listingOf, onOpen, isFaded }: TableProps<Row>) {
  const frame = useRef<HTMLElement>(null);
  const width = useWidth(frame);
  const { start, end } = useVisibleRows(frame, rows.length, ROW_PX);
  const [order, setOrder] = useState({ title: "", direction: 1 });
  const sortBy = columns.find(({ title }) => title === order.title)?.sortBy;
  const inOrder = useMemo(() => sorted(rows, sortBy, order.direction), [rows, order]);

  const shown = fitting(columns, width);
  const overflows = width > 0 && widthOf(shown) > width;
  const isInteractive = Boolean(listingOf ?? onOpen);
  const spacer = (count: number) => count > 0 && <tr aria-hidden style={{ height: `${count * ROW_PX}px` }} />;

  function onKeyDown(event: KeyboardEvent, row: Row) {
    const element = event.currentTarget as HTMLElement;
    const neighbours = { ArrowDown: element.nextElementSibling, ArrowUp: element.previousElementSibling };
    if (event.key in neighbours) (neighbours[event.key as "ArrowUp"] as HTMLElement | null)?.focus();
    else if (event.key === "Enter" && event.target === element) onOpen?.(row);
    else return;
    event.preventDefault();
  }

  const heading = (column: Column<Row>) => {
    const direction = column.title === order.title ? order.direction : 0;
    const Arrow = direction > 0 ? ArrowUp : ArrowDown;
    return (
      <th
        key={column.title}
        scope="col"
        class={column.kind}
        style={column.grows ? undefined : { width: `${column.width}px` }}
        aria-sort={direction ? (direction > 0 ? "ascending" : "descending") : undefined}
      >
        {column.sortBy ? (
          <button
            type="button"
            data-repeats
            onClick={() => setOrder({ title: column.title, direction: -direction || 1 })}
          >
            {column.title}
            {direction !== 0 && <Arrow size={12} aria-hidden />}
          </button>
        ) : (
          <span class={classes(column.kind === "actions" && "unseen")}>{column.title}</span>
        )}
      </th>
    );
  };

  return (
    <section
      ref={frame}
      class={classes("table", overflows && "overflows")}
      aria-label={label}
      tabIndex={overflows ? 0 : undefined}
    >
      {width > 0 && (
        <table aria-rowcount={rows.length + 1} style={{ minWidth: `${widthOf(shown)}px` }}>
          <thead>
            <tr>{shown.map(heading)}</tr>
          </thead>
          <tbody>
            {spacer(start)}
            {inOrder.slice(start, end).map((row, index) => (
              <tr
                key={keyOf?.(row) ?? start + index}
                aria-rowindex={start + index + 2}
                class={classes(onOpen && "opens", isFaded?.(row) && "faded")}
                tabIndex={isInteractive ? (index ? -1 : 0) : undefined}
                onFocusIn={() => {
                  if (listingOf) selected.value = listingOf(row);
                }}
                onKeyDown={(event) => onKeyDown(event, row)}
                onClick={(event) => (event.target as Element).closest("button, a") || onOpen?.(row)}
              >
                {shown.map((column) => (
                  <td key={column.title} class={column.kind}>
                    {column.grows ? <div class="wraps">{column.cell(row)}</div> : column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
            {spacer(rows.length - end)}
          </tbody>
        </table>
      )}
    </section>
  );
}
