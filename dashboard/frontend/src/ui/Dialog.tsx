import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import { type ComponentChildren, Fragment } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { newKey } from "../api/client";
import { classes } from "../lib/lists";
import { Button, type Look } from "./Button";
import { type Submission, useForm } from "./form";
import { Notice } from "./States";

const current = signal<{ key: string; content: ComponentChildren } | undefined>(undefined);

/** Shows a `Dialog`, in place of any other. */
export function showDialog(content: ComponentChildren) {
  current.value = { key: newKey(), content };
}

export function closeDialog() {
  current.value = undefined;
}

export const isDialogOpen = () => current.peek() !== undefined;
export const DialogHost = () => <Fragment key={current.value?.key}>{current.value?.content}</Fragment>;

interface DialogProps {
  title: ComponentChildren;
  /** A drawer slides over the side of the page, and a click outside closes it. */
  shape?: "drawer";
  children: ComponentChildren;
}

export function Dialog({ title, shape, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    const first = dialog.current?.querySelector<HTMLInputElement>(".field input:enabled");
    if (shape !== "drawer")
      (first ?? dialog.current?.querySelector<HTMLElement>("[type=submit]:not(.danger)"))?.focus();
    return () => queueMicrotask(() => current.peek() || document.activeElement !== document.body || opener?.focus());
  }, []);
  const onPointerDown = (event: Event) => shape === "drawer" && event.target === dialog.current && closeDialog();
  return (
    <dialog
      ref={dialog}
      class={classes("dialog", shape)}
      aria-labelledby={id}
      onClose={closeDialog}
      onPointerDown={onPointerDown}
    >
      <div>
        <header>
          <h2 id={id}>{title}</h2>
          <Button icon={X} label="Close" onClick={closeDialog} />
        </header>
        {children}
      </div>
    </dialog>
  );
}

interface FormDialogProps extends DialogProps {
  form: Submission;
  action: string;
  look?: Look;
}

export function FormDialog({ form, action, look = "primary", children, ...dialog }: FormDialogProps) {
  return (
    <Dialog {...dialog}>
      <form class="stack" noValidate onSubmit={form.onSubmit}>
        {children}
        {form.failure && <Notice tone="bad">{form.failure}</Notice>}
        <footer>
          <Button onClick={closeDialog}>Back</Button>
          <Button submits look={look} busy={form.isBusy}>
            {action}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

interface Question {
  title: string;
  detail: ComponentChildren;
  action: string;
  look?: Look;
  /** Gets one idempotency key, however often it is tried. It may show a dialog of its own. */
  act: (key: string) => Promise<unknown>;
}

export const confirm = (question: Question) => showDialog(<Confirmation {...question} requestKey={newKey()} />);

function Confirmation({ title, detail, action, look = "danger", act, requestKey }: Question & { requestKey: string }) {
  async function submit() {
    const asking = current.peek();
    await act(requestKey);
    if (current.peek() === asking) closeDialog();
  }
  return (
    <FormDialog form={useForm({ initial: {}, submit })} {...{ title, action, look }}>
      <div>{detail}</div>
    </FormDialog>
  );
}
