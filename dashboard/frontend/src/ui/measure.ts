import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

const SPARE_ROWS = 4;

/** The range of a long list that is in or near the window. Only those rows are drawn. */
export function useVisibleRows(list: RefObject<HTMLElement | null>, count: number, rowPx: number) {
  const [first, setFirst] = useState(0);
  const [room, setRoom] = useState(innerHeight);
  useLayoutEffect(() => {
    const measure = () => {
      const hidden = Math.floor(-(list.current?.getBoundingClientRect().top ?? 0) / rowPx);
      setFirst(Math.max(0, hidden - SPARE_ROWS));
      setRoom(innerHeight);
    };
    addEventListener("scroll", measure, { capture: true, passive: true });
    addEventListener("resize", measure);
    return () => {
      removeEventListener("scroll", measure, { capture: true });
      removeEventListener("resize", measure);
    };
  }, [rowPx]);
  const length = Math.ceil(room / rowPx) + 2 * SPARE_ROWS;
  const start = Math.max(0, Math.min(first, count - length));
  return { start, end: Math.min(count, start + length) };
}

/** 0 until the element has been laid out, which is still before it is painted. */
export function useWidth(element: RefObject<HTMLElement | null>) {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return width;
}
