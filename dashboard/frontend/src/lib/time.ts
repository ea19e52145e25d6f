/** The API writes times as "YYYY-MM-DD HH:MM:SS" in IST, and they are shown in IST wherever the browser is. */

export const DAY_S = 86_400;
export const IST_OFFSET_S = 19_800;
export const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/** Seconds since 1970 on a wall clock in India. */
export const wallSeconds = (text: string) =>
  Date.parse(`${text.slice(0, 10)}T${text.slice(11, 19) || "00:00:00"}Z`) / 1000;
export const wallText = (seconds: number) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");

export const timeOf = (text: string) => text.slice(11, 19);
export const dayOf = (text: string) => `${Number(text.slice(8, 10))} ${MONTHS[Number(text.slice(5, 7)) - 1]}`;
export const dateOf = (text: string) => `${dayOf(text)} ${text.slice(0, 4)}`;
export const momentOf = (text: string) => `${dayOf(text)}, ${text.slice(11, 16)}`;
export const addDays = (date: string, days: number) => wallText(wallSeconds(date) + days * DAY_S).slice(0, 10);
