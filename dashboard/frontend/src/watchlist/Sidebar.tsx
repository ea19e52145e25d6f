import { Eye, Plus } from "lucide-preact";
import { api } from "../api/client";
import type { Watchlist } from "../api/types";
import { selected } from "../state/instruments";
import { Button } from "../ui/Button";
import { confirm } from "../ui/Dialog";
import { MenuButton } from "../ui/Menu";
import { askName } from "../ui/NameDialog";
import { Search } from "../ui/Search";
import { Empty, Loaded } from "../ui/States";
import { Depth } from "./Depth";
import { add, chosenId, current, indexIn, moveList, reorder, showsDepth, watchlists } from "./lists";
import { Rows } from "./Rows";

export const SEARCH_ID = "watchlist-search";

async function create(name: string) {
  const { id } = await api.post<Watchlist>("/watchlists", { name });
  await watchlists.reload();
  chosenId.value = id;
}

function menuOf(list: Watchlist, lists: Watchlist[]) {
  const index = lists.indexOf(list);
  const inOrder = () => list.items.toSorted((a, b) => a.tradingsymbol.localeCompare(b.tradingsymbol));
  const rename = (name: string) => api.put(`/watchlists/${list.id}`, { name }).then(watchlists.reload);
  const askToDelete = () =>
    confirm({
      title: "Delete this watchlist?",
      detail: `“${list.name}” will be gone for good.`,
      action: "Delete",
      act: () => api.delete(`/watchlists/${list.id}`).then(watchlists.reload),
    });
  return [
    { label: "Rename", act: () => askName("Rename watchlist", rename, list.name) },
    list.items.length > 1 && { label: "Sort A to Z", act: () => reorder(list, inOrder()) },
    index > 0 && { label: "Move left", act: () => moveList(index, index - 1) },
    index < lists.length - 1 && { label: "Move right", act: () => moveList(index, index + 1) },
    lists.length > 1 && { label: "Delete", act: askToDelete },
  ];
}

function ListTabs({ lists }: { lists: Watchlist[] }) {
  const list = current.value;
  return (
    <div class="lists">
      <div class="tabs">
        {lists.map(({ id, name }) => (
          <button
            key={id}
            type="button"
            aria-current={id === list?.id}
            onClick={() => {
              chosenId.value = id;
            }}
          >
            {name}
          </button>
        ))}
      </div>
      <Button small icon={Plus} label="New watchlist" onClick={() => askName("New watchlist", create)} />
      {list && <MenuButton label="Watchlist options" items={() => menuOf(list, lists)} />}
    </div>
  );
}

const SelectedDepth = () =>
  showsDepth.value && selected.value ? <Depth key={selected.value.instrument_token} listing={selected.value} /> : null;

export function Sidebar() {
  const list = current.value;
  return (
    <div class="sidebar">
      <Search
        id={SEARCH_ID}
        label="Search: infy, nifty fut, gold"
        shortcut="/"
        onPick={(instrument) => {
          selected.value = instrument;
          if (list) add(list, instrument);
          // Leaving the box hands the keyboard back to B, S, D and C.
          document.getElementById(SEARCH_ID)?.blur();
        }}
        note={(instrument) => list && indexIn(list, instrument) >= 0 && "In this list"}
      />
      <Loaded from={watchlists}>
        {(lists) => (
          <>
            <ListTabs lists={lists} />
            {list?.items.length ? (
              <Rows key={list.id} list={list} />
            ) : (
              <Empty icon={Eye} title="Nothing here yet">
                Search above for a share, a future or an option.
              </Empty>
            )}
          </>
        )}
      </Loaded>
      <SelectedDepth />
    </div>
  );
}
