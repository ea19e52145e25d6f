import { type ApiError, api, credentials } from "../api/client";
import { Resource, resource } from "../api/resource";
import type { Broker, Me } from "../api/types";
import { restart } from "../lib/router";

const EXPIRED = "expired";

export const isDemo = document.getElementById("root")?.hasAttribute("data-demo") ?? false;
export const broker = resource<Broker>("/broker");
export const hasExpired = sessionStorage.getItem(EXPIRED) !== null;
sessionStorage.removeItem(EXPIRED);

/** Null when nobody is signed in. */
export const me: Resource<Me | null> = new Resource(() =>
  api.get<Me>("/auth/me").then(adopt, (error: ApiError) => {
    if (error.code === "INVALID_TOKEN") return null;
    throw error;
  }),
);

function adopt(client: Me): Me {
  const known = me.data.peek();
  if (known && known.user_id !== client.user_id) {
    location.reload();
    throw new Error("Another account has signed in on this browser.");
  }
  credentials.csrfToken = client.csrf_token;
  return client;
}

let isLeaving = false;

credentials.renew = async () => me.set(adopt(await api.get<Me>("/auth/me")));
// A reload leaves nothing of the account in memory, and the address brings the client back to the same page.
credentials.onExpired = () => {
  if (!me.data.peek() || isLeaving) return;
  isLeaving = true;
  sessionStorage.setItem(EXPIRED, "");
  location.reload();
};

export async function signIn(path: string, fields: object) {
  me.set(adopt(await api.post<Me>(path, fields)));
}

export async function signOut(where: "here" | "everywhere") {
  isLeaving = true;
  try {
    await (where === "here" ? api.post("/auth/logout") : api.delete("/auth/logins"));
  } catch (error) {
    isLeaving = false;
    throw error;
  }
  sessionStorage.clear();
  restart();
}
