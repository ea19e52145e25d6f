import { Layers } from "lucide-preact";
import type { Position } from "../api/types";
import { count } from "../lib/format";
import { instrumentMenu } from "../shell/commands";
import { instrumentNamed, nameOf } from "../state/instruments";
import { useTicks } from "../state/quotes";
import { isNarrow } from "../state/theme";
import { Button } from "../ui/Button";
import { showDialog } from "../ui/Dialog";
import { Change, LastPrice, Live, priceText, Scrip } from "../ui/Figures";
import { MenuButton } from "../ui/Menu";
import { Empty } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { orToast } from "../ui/Toasts";
import { addTo, ConvertDialog, exit } from "./actions";
import { dayProfit, profit } from "./live";
import { canExit } from "./sums";

async function convert(position: Position) {
  const { lot_size } = await instrumentNamed(nameOf(position));
  showDialog(<ConvertDialog position={position} lot={lot_size} />);
}

const menuOf = (position: Position) => [
  canExit(position) && { label: "Exit", act: () => exit(position) },
  canExit(position) && { label: "Add to it", act: () => addTo(position) },
  canExit(position) && { label: "Convert", act: () => orToast(convert(position)) },
  ...instrumentMenu(position),
];

const columns = (isCramped: boolean): Column<Position>[] => [
  {
    title: "Instrument",
    width: 130,
    grows: true,
    cell: (row) => <Scrip of={row} />,
    sortBy: (row) => row.tradingsymbol,
  },
  { title: "Product", width: 76, spare: 3, cell: (row) => row.product },
  { title: "Quantity", width: 76, kind: "number", cell: (row) => count(row.quantity), sortBy: (row) => row.quantity },
  {
    title: "Average",
    width: 104,
    kind: "number",
    spare: 2,
    cell: (row) => priceText(row.average_price, row.instrument_token),
  },
  { title: "Last", width: 104, kind: "number", spare: 1, cell: (row) => <LastPrice of={row} /> },
  {
    title: "Today",
    width: 116,
    kind: "number",
    spare: 4,
    cell: (row) => <Live figure={() => <Change value={dayProfit(row)} />} />,
  },
  {
    title: "P&L",
    width: isCramped ? 100 : 116,
    kind: "number",
    cell: (row) => <Live figure={() => <Change value={profit(row)} />} />,
    sortBy: (row) => profit(row) ?? 0,
  },
  {
    title: "Actions",
    width: isCramped ? 40 : 104,
    kind: "actions",
    cell: (row) => (
      <>
        {!isCramped && canExit(row) && (
          <Button small label={`Exit ${row.tradingsymbol}`} onClick={() => exit(row)}>
            Exit
          </Button>
        )}
        <MenuButton label={`More for ${row.tradingsymbol}`} items={() => menuOf(row)} />
      </>
    ),
  },
];

export function PositionTable({ rows }: { rows: Position[] }) {
  useTicks(rows);
  return (
    <Table
      label="Positions"
      columns={columns(isNarrow.value)}
      rows={rows.toSorted((a, b) => Number(!a.quantity) - Number(!b.quantity))}
      keyOf={(row) => `${row.instrument_token} ${row.product}`}
      listingOf={(row) => row}
      isFaded={(row) => !row.quantity}
      empty={
        <Empty icon={Layers} title="No positions">
          What you trade today, and the futures and options that you carry, show here.
        </Empty>
      }
    />
  );
}
