import { count, signedRupees } from "../lib/format";
import { positions } from "../state/account";
import { Button } from "../ui/Button";
import { Change, Live, Stat, Stats } from "../ui/Figures";
import { Card, Page } from "../ui/Page";
import { Loaded } from "../ui/States";
import { exitAll } from "./actions";
import { dayProfit, profit } from "./live";
import { Payoffs } from "./Payoffs";
import { PositionTable } from "./PositionTable";
import { canExit, total } from "./sums";

export function LiveTotal<T>({ rows, of: figure }: { rows?: T[]; of: (row: T) => number | undefined }) {
  return <Live figure={() => <Change value={rows && total(rows, figure)} as={signedRupees} />} />;
}

export function PositionsPage() {
  const open = positions.data.value?.filter(canExit).length ?? 0;
  const actions = (
    <Button disabled={!open} onClick={() => exitAll(open)}>
      Exit all
    </Button>
  );
  return (
    <Page title="Positions" actions={actions}>
      <Loaded from={positions}>
        {(rows) => (
          <>
            <Stats>
              <Stat label="P&L" note="Before charges">
                <LiveTotal rows={rows} of={profit} />
              </Stat>
              <Stat label="Today" note="Since the last close">
                <LiveTotal rows={rows} of={dayProfit} />
              </Stat>
              <Stat label="Realised" note="On what is closed">
                <LiveTotal rows={rows} of={(row) => row.realised} />
              </Stat>
              <Stat label="Open positions">{count(open)}</Stat>
            </Stats>
            <Card>
              <PositionTable rows={rows} />
            </Card>
            <Payoffs positions={rows} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
