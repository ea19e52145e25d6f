import type { Instrument } from "../api/types";
import { closeDialog, Dialog, showDialog } from "./Dialog";
import { Search } from "./Search";

/** Asks for an instrument, and hands it on. */
export function pickInstrument(title: string, then: (instrument: Instrument) => unknown) {
  const onPick = (instrument: Instrument) => {
    closeDialog();
    then(instrument);
  };
  showDialog(
    <Dialog title={title}>
      <div class="field picker">
        <Search label="Search for an instrument" onPick={onPick} />
      </div>
    </Dialog>,
  );
}
