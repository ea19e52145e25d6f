import { Check, Copy } from "lucide-preact";
import { useState } from "preact/hooks";
import { Button } from "./Button";

/** Text to be copied exactly. Browsers offer the clipboard only over HTTPS and on loopback. */
export function Secret({ label, text }: { label: string; text: string }) {
  const [isCopied, setCopied] = useState(false);
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <figure class="secret" aria-label={label}>
      <figcaption>{label}</figcaption>
      <code>{text}</code>
      {isSecureContext && (
        <Button small icon={isCopied ? Check : Copy} label={isCopied ? "Copied" : `Copy ${label}`} onClick={copy} />
      )}
    </figure>
  );
}
