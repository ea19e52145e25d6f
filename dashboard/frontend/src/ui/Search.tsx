import { Search as SearchIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { api, messageOf } from "../api/client";
import type { Instrument } from "../api/types";
import { describe, remember } from "../state/instruments";
import { Scrip } from "./Figures";

const TYPING_PAUSE_MS = 80;

interface SearchProps {
  label: string;
  id?: string;
  shortcut?: string;
  onPick: (instrument: Instrument) => void;
  note?: (instrument: Instrument) => ComponentChildren;
}

async function find(text: string) {
  const found = await api.get<Instrument[]>("/instruments/search", { q: text, limit: 12 });
  remember(found);
  return found;
}

export function Search({ label, id, shortcut, onPick, note }: SearchProps) {
  const [text, setText] = useState("");
  const [result, setResult] = useState<{ text: string; found: Instrument[]; failure?: string }>();
  const [active, setActive] = useState(0);
  const isPickAwaited = useRef(false);
  const listId = useId();
  const wanted = text.trim();
  const found = result?.found ?? [];

  useEffect(() => {
    if (!wanted) return setResult(undefined);
    let isCurrent = true;
    const timer = setTimeout(async () => {
      const answer = await find(wanted).then(
        (found) => ({ found }),
        (error) => ({ found: [], failure: messageOf(error) }),
      );
      if (!isCurrent) return;
      setResult({ text: wanted, ...answer });
      setActive(0);
      if (isPickAwaited.current) pick(answer.found[0]);
    }, TYPING_PAUSE_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [wanted]);

  function pick(instrument?: Instrument) {
    isPickAwaited.current = false;
    if (!instrument) return;
    setText("");
    onPick(instrument);
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    isPickAwaited.current = false;
    if (step && found.length) setActive((active + step + found.length) % found.length);
    // A quick typist's Enter means the best match for all that was typed, not for the part that has been answered.
    else if (event.key === "Enter" && result?.text !== wanted) isPickAwaited.current = true;
    else if (event.key === "Enter") pick(found[active]);
    else if (event.key === "Escape" && text) setText("");
    else return;
    event.preventDefault();
  }

  const isOpen = Boolean(wanted && found.length);
  return (
    <div class="search">
      <SearchIcon size={15} aria-hidden />
      <input
        id={id}
        type="text"
        role="combobox"
        aria-label={label}
        placeholder={label}
        aria-expanded={isOpen}
        aria-controls={listId}
        aria-activedescendant={isOpen ? `${listId}-${active}` : undefined}
        autocomplete="off"
        spellcheck={false}
        maxLength={60}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={onKeyDown}
        onBlur={() => setText("")}
      />
      {shortcut && !text && <kbd aria-hidden>{shortcut}</kbd>}
      <div id={listId} class="results" role="listbox" aria-label="Matches" hidden={!isOpen}>
        {found.map((instrument, index) => (
          <div
            key={instrument.instrument_token}
            id={`${listId}-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            onPointerMove={() => setActive(index)}
            onMouseDown={(event) => {
              event.preventDefault();
              pick(instrument);
            }}
          >
            <Scrip of={instrument} />
            <small class="muted">{note?.(instrument) || describe(instrument)}</small>
          </div>
        ))}
      </div>
      {wanted && result && !found.length && (
        <p class="results muted" role="status">
          {result.failure ?? `Nothing matches “${result.text}”.`}
        </p>
      )}
    </div>
  );
}
