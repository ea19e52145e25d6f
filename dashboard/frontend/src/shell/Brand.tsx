import { broker } from "../state/session";

export function Brand() {
  const { name, logo_url } = broker.data.value ?? {};
  return (
    <span class="brand">
      {logo_url ? (
        <img src={logo_url} alt="" />
      ) : (
        <svg viewBox="0 0 32 32" aria-hidden="true">
          <rect width="32" height="32" rx="8" />
          <path d="M9 12v13M16 7v15M23 10v9" />
        </svg>
      )}
      <span>{name}</span>
    </span>
  );
}
