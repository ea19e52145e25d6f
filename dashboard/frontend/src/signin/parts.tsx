import type { ComponentChildren } from "preact";
import type { Enrolment } from "../api/types";
import * as check from "../lib/checks";
import { Brand } from "../shell/Brand";
import { broker } from "../state/session";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Fields";
import type { Binding, Submission } from "../ui/form";
import { useTitle } from "../ui/Page";
import { Secret } from "../ui/Secret";
import { Notice } from "../ui/States";

/** The frame of every page that is seen before signing in. */
export function Door({ title, children }: { title: string; children: ComponentChildren }) {
  useTitle(title);
  const registration = broker.data.value?.sebi_registration;
  return (
    <main class="door">
      <Brand />
      <div class="card stack">
        <h1>{title}</h1>
        {children}
      </div>
      {registration && <small class="muted">SEBI registration: {registration}</small>}
    </main>
  );
}

export const DoorForm = ({
  form,
  action,
  children,
}: {
  form: Submission;
  action: string;
  children: ComponentChildren;
}) => (
  <form class="stack" noValidate onSubmit={form.onSubmit}>
    {children}
    {form.failure && <Notice tone="bad">{form.failure}</Notice>}
    <Button submits look="primary" busy={form.isBusy}>
      {action}
    </Button>
  </form>
);

export const CodeField = ({ isNew, ...binding }: Binding<string> & { isNew?: boolean }) => (
  <TextField
    label="Authenticator code"
    hint={isNew ? "The six digits that the app now shows" : "Six digits, or one of your recovery codes"}
    autocomplete="one-time-code"
    {...binding}
  />
);

export const NewPasswordFields = ({ first, again }: Record<"first" | "again", Binding<string>>) => (
  <>
    <TextField label="New password" type="password" autocomplete="new-password" {...first} />
    <TextField label="New password again" type="password" autocomplete="new-password" {...again} />
  </>
);

export const newPasswordProblems = ({ new_password, again }: Record<"new_password" | "again", string>) => ({
  new_password: check.required(new_password, "a new password"),
  again: again === new_password ? undefined : "The two passwords differ.",
});

export const EnrolmentCode = ({ enrolment }: { enrolment: Enrolment }) => (
  <>
    <p class="muted">Scan this with an authenticator app, or type the key into it.</p>
    <img class="qr" src={enrolment.qr} alt="QR code for your authenticator app" />
    <Secret label="Key" text={enrolment.secret} />
  </>
);

export const RecoveryCodes = ({ codes }: { codes: string[] }) => (
  <>
    <Notice tone="waiting">
      Keep these somewhere safe. Each signs you in once without your authenticator, and they are not shown again.
    </Notice>
    <Secret label="Recovery codes" text={codes.join("\n")} />
  </>
);
