import type { ComponentType } from "preact";
import { useEffect } from "preact/hooks";
import { Resource } from "../api/resource";
import { Loaded } from "../ui/States";

/** A component whose code is fetched when it is first shown. */
export function lazy(load: () => Promise<ComponentType>): ComponentType {
  const code = new Resource(() =>
    load().catch(() => {
      throw new Error("This page could not be loaded. Check your connection, and reload the terminal.");
    }),
  );
  return function Lazy() {
    useEffect(() => void (code.data.peek() ?? code.reload()), []);
    return <Loaded from={code}>{(Component) => <Component />}</Loaded>;
  };
}
