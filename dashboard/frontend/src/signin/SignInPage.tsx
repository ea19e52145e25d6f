import { useState } from "preact/hooks";
import { api } from "../api/client";
import { DemoSignIn } from "../demo/DemoSignIn";
import * as check from "../lib/checks";
import { hasExpired, isDemo, signIn } from "../state/session";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Fields";
import { useForm } from "../ui/form";
import { Notice } from "../ui/States";
import { CodeField, Door, DoorForm } from "./parts";

export function SignInPage() {
  const [hasForgotten, setForgotten] = useState(false);
  const form = useForm({
    initial: { user_id: "", password: "", totp: "" },
    check: ({ user_id, password, totp }) => ({
      user_id: check.required(user_id, "your client ID"),
      password: check.required(password, "your password"),
      totp: check.required(totp, "the code"),
    }),
    submit: (fields) => signIn("/auth/login", fields),
  });
  if (hasForgotten) return <Forgotten onBack={() => setForgotten(false)} />;
  return (
    <Door title="Sign in">
      {hasExpired && <Notice>Your login has ended. Sign in to carry on where you were.</Notice>}
      {isDemo && <DemoSignIn />}
      <DoorForm form={form} action="Sign in">
        <TextField label="Client ID" autocomplete="username" {...form.bind("user_id")} />
        <TextField label="Password" type="password" autocomplete="current-password" {...form.bind("password")} />
        <CodeField {...form.bind("totp")} />
      </DoorForm>
      <Button look="quiet" onClick={() => setForgotten(true)}>
        Forgot your password?
      </Button>
    </Door>
  );
}

function Forgotten({ onBack }: { onBack: () => void }) {
  const [isSent, setSent] = useState(false);
  const form = useForm({
    initial: { user_id: "", email: "" },
    check: ({ user_id, email }) => ({
      user_id: check.required(user_id, "your client ID"),
      email: /^\S+@\S+$/.test(email.trim()) ? undefined : "Enter the e-mail address of your account.",
    }),
    submit: (fields) => api.post("/auth/password/reset", fields).then(() => setSent(true)),
  });
  return (
    <Door title="Reset your password">
      {isSent ? (
        <Notice tone="good">If those match an account, a link is on its way to that address.</Notice>
      ) : (
        <DoorForm form={form} action="E-mail me a link">
          <TextField label="Client ID" autocomplete="username" {...form.bind("user_id")} />
          <TextField label="E-mail" type="email" autocomplete="email" {...form.bind("email")} />
        </DoorForm>
      )}
      <Button look="quiet" onClick={onBack}>
        Back to sign in
      </Button>
    </Door>
  );
}
