import { useRef, useState } from "preact/hooks";
import { ApiError, messageOf } from "../api/client";
import type { Problem } from "../lib/checks";

export type Problems<V> = Partial<Record<keyof V, Problem>>;

export interface Binding<T> {
  name: string;
  value: T;
  problem?: Problem;
  onChange: (value: T) => void;
  onLeave?: () => void;
}

export interface Submission {
  isBusy: boolean;
  failure?: string;
  onSubmit: (event: Event) => void;
}

export interface Form<V> extends Submission {
  values: V;
  isValid: boolean;
  change: (changes: Partial<V>) => void;
  bind: <Name extends keyof V & string>(name: Name) => Binding<V[Name]>;
}

interface Options<V> {
  initial: V;
  check?: (values: V) => Problems<V>;
  submit: (values: V) => Promise<unknown>;
}

/** A field's problem shows once it has been changed and left, or on submitting. Nothing is sent while there is one. */
export function useForm<V extends object>({ initial, check, submit }: Options<V>): Form<V> {
  const [values, setValues] = useState(initial);
  const [left, setLeft] = useState<(keyof V)[] | "all">([]);
  const [refusal, setRefusal] = useState<{ field?: string; message: string }>();
  const [isBusy, setBusy] = useState(false);
  // Events can come faster than redraws, and must not act on the values or the state before the last one.
  const now = useRef({ values, isBusy });

  const problemsOf = (given: V): Problems<V> => check?.(given) ?? {};
  const problems = problemsOf(values);

  function change(changes: Partial<V>) {
    now.current.values = { ...now.current.values, ...changes };
    setValues(now.current.values);
    setRefusal(undefined);
  }

  async function onSubmit(event: Event) {
    event.preventDefault();
    if (now.current.isBusy) return;
    const [wrong] = Object.entries(problemsOf(now.current.values)).find(([, problem]) => problem) ?? [];
    if (wrong) {
      setLeft("all");
      (event.target as Element).querySelector<HTMLElement>(`[name="${wrong}"]`)?.focus();
      return;
    }
    now.current.isBusy = true;
    setBusy(true);
    setRefusal(undefined);
    try {
      await submit(now.current.values);
    } catch (error) {
      const [, field, reason] = (error instanceof ApiError && /^`(\w+)`: (.+)/.exec(error.message)) || [];
      const isOnShow = field && (event.target as Element).querySelector(`.field [name="${field}"]`);
      setRefusal(isOnShow && reason ? { field, message: reason } : { message: messageOf(error) });
    }
    now.current.isBusy = false;
    setBusy(false);
  }

  return {
    values,
    isBusy,
    isValid: !Object.values(problems).some(Boolean),
    failure: refusal?.field ? undefined : refusal?.message,
    change,
    onSubmit,
    bind: (name) => ({
      name,
      value: values[name],
      problem:
        refusal?.field === name ? refusal.message : left === "all" || left.includes(name) ? problems[name] : undefined,
      onChange: (value) => change({ [name]: value } as unknown as Partial<V>),
      onLeave: () => values[name] !== initial[name] && setLeft((old) => (old === "all" ? old : [...old, name])),
    }),
  };
}
