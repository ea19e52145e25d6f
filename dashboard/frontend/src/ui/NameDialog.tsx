import * as check from "../lib/checks";
import { closeDialog, FormDialog, showDialog } from "./Dialog";
import { TextField } from "./Fields";
import { useForm } from "./form";

type Save = (name: string) => Promise<unknown>;

export const askName = (title: string, save: Save, name = "") => showDialog(<NameDialog {...{ title, save, name }} />);

function NameDialog({ title, save, name }: { title: string; save: Save; name: string }) {
  const form = useForm({
    initial: { name },
    check: (values) => ({ name: check.required(values.name, "a name") }),
    submit: (values) => save(values.name).then(closeDialog),
  });
  return (
    <FormDialog title={title} form={form} action="Save">
      <TextField label="Name" {...form.bind("name")} />
    </FormDialog>
  );
}
