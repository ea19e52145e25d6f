import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck, Clock, Info, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf, newKey } from "../api/client";
import { Button } from "./Button";

export type Tone = "plain" | "active" | "good" | "waiting" | "bad";
export const TONE_ICONS = { plain: Info, active: Info, good: CircleCheck, waiting: Clock, bad: CircleAlert };

const MOST_SHOWN = 4;
const LIFETIME_MS = 5000;

const shown = signal<{ id: string; content: ComponentChildren }[]>([]);

export function showToast(id: string, content: ComponentChildren) {
  if (!shown.value.some((each) => each.id === id)) shown.value = [...shown.value, { id, content }].slice(-MOST_SHOWN);
}

export function dismiss(id: string) {
  shown.value = shown.value.filter((each) => each.id !== id);
}

export function toast(title: string, { detail, tone = "good" }: { detail?: string; tone?: Tone } = {}) {
  const id = newKey();
  showToast(
    id,
    <Toast id={id} tone={tone} title={title}>
      {detail}
    </Toast>,
  );
}

/** For an action that has no form in which to show its failure. */
export const orToast = (action: Promise<unknown>) =>
  action.catch((error) => toast("That did not work", { detail: messageOf(error), tone: "bad" }));

interface ToastProps {
  id: string;
  tone: Tone;
  title: ComponentChildren;
  children?: ComponentChildren;
}

/** Bad news, and anything still undecided, stays until it is dismissed. */
export function Toast({ id, tone, title, children }: ToastProps) {
  const [isHeld, hold] = useState(false);
  useEffect(() => {
    if (isHeld || tone === "bad" || tone === "waiting") return;
    const timer = setTimeout(() => dismiss(id), LIFETIME_MS);
    return () => clearTimeout(timer);
  }, [id, tone, isHeld]);
  const Icon = TONE_ICONS[tone];
  return (
    <div class={`toast ${tone}`} onPointerEnter={() => hold(true)} onPointerLeave={() => hold(false)}>
      <Icon size={18} aria-hidden />
      <div>
        <strong>{title}</strong>
        {children && <div class="muted">{children}</div>}
      </div>
      <Button icon={X} small label="Dismiss" onClick={() => dismiss(id)} />
    </div>
  );
}

export function Toasts() {
  return (
    <section class="toasts" aria-label="Updates" aria-live="polite">
      {shown.value.map(({ id, content }) => (
        <div key={id}>{content}</div>
      ))}
    </section>
  );
}
