import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { classes } from "../lib/lists";
import { digitsFor, readNumber, toNearest } from "../lib/numbers";
import type { Binding } from "./form";

interface Labelled {
  label: string;
  hint?: ComponentChildren;
  disabled?: boolean;
}

export type Options<T> = readonly (readonly [value: T, label: string])[];

interface Wiring {
  id: string;
  "aria-invalid": boolean;
  "aria-describedby": string;
}

function Field(props: Labelled & { problem?: string; control: (wiring: Wiring) => ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      {props.control({ id, "aria-invalid": Boolean(props.problem), "aria-describedby": `${id}-note` })}
      <small id={`${id}-note`} class={props.problem ? "problem" : "muted"} aria-live="polite">
        {props.problem ?? props.hint}
      </small>
    </div>
  );
}

interface TextProps extends Labelled, Binding<string> {
  type?: "text" | "password" | "email" | "url" | "date";
  autocomplete?: string;
  inputMode?: "numeric" | "decimal";
  placeholder?: string;
  maxLength?: number;
  onKeyDown?: (event: KeyboardEvent) => void;
}

export function TextField({ label, hint, problem, onChange, onLeave, type = "text", ...input }: TextProps) {
  const control = (wiring: Wiring) => (
    <input
      type={type as "text"}
      autocomplete="off"
      spellcheck={false}
      onInput={(event) => onChange(event.currentTarget.value)}
      onBlur={onLeave}
      {...wiring}
      {...input}
    />
  );
  return <Field {...{ label, hint, problem, control }} />;
}

/** Text, so that "1,00,000" can be typed and a scroll cannot change it. The up and down arrows move it by `step`. */
export function NumberField({ step = 1, ...props }: TextProps & { step?: number }) {
  const digits = Number.isInteger(step) ? 0 : digitsFor(step);
  const onKeyDown = (event: KeyboardEvent) => {
    const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    const next = toNearest((readNumber(props.value) || 0) + direction * step * (event.shiftKey ? 10 : 1), step);
    props.onChange(Math.max(step, next).toFixed(digits));
  };
  return <TextField inputMode="decimal" maxLength={20} onKeyDown={onKeyDown} {...props} />;
}

export function SelectField<T extends string>(props: Labelled & Binding<T> & { options: Options<T> }) {
  const { name, value, disabled, options, onChange } = props;
  const control = (wiring: Wiring) => (
    <select {...{ name, value, disabled }} {...wiring} onChange={(event) => onChange(event.currentTarget.value as T)}>
      {options.map(([option, label]) => (
        <option key={option} value={option}>
          {label}
        </option>
      ))}
    </select>
  );
  return <Field {...props} control={control} />;
}

interface ChoiceProps<T> extends Labelled, Pick<Binding<T>, "value" | "onChange"> {
  options: Options<T>;
  showsLabel?: boolean;
}

/** Radio buttons, drawn as one bar. */
export function Choice<T extends string>({ label, showsLabel, options, value, onChange, disabled }: ChoiceProps<T>) {
  const group = useId();
  return (
    <fieldset class="choice" disabled={disabled}>
      <legend class={classes(!showsLabel && "unseen")}>{label}</legend>
      <div>
        {options.map(([option, text]) => (
          <label key={option}>
            <input type="radio" name={group} checked={option === value} onChange={() => onChange(option)} />
            <span>{text}</span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}

type CheckProps = Labelled & Pick<Binding<boolean>, "value" | "onChange">;

export function Check({ label, hint, value, disabled, onChange }: CheckProps) {
  return (
    <label class="check">
      <input type="checkbox" checked={value} disabled={disabled} onChange={() => onChange(!value)} />
      <span>
        {label} {hint && <small class="muted">{hint}</small>}
      </span>
    </label>
  );
}
