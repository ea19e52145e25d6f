"use strict";

// A late answer is still shown, because the pages matter most when the server is under strain.
const LATE_MS = 4000;
const PATIENCE_MS = 30000;

// Calls `show` with each answer from `url`. While there is none, the page says so, and since when.
function follow(url, everyMs, show) {
  const stale = document.getElementById("stale");
  let freshAt = new Date();
  function warn(trouble) {
    stale.hidden = !trouble;
    stale.textContent = `${trouble} This page shows things as they were at ${clockText(freshAt / 1000)}.`;
  }
  async function look() {
    let trouble = "";
    const lateness = setTimeout(warn, LATE_MS, "The web server, or Postgres behind it, is slow to answer.");
    try {
      const reply = await fetch(url(), { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(PATIENCE_MS) });
      const text = await reply.text();
      if (reply.ok) {
        show(text);
        freshAt = new Date();
      } else {
        const isPlain = reply.headers.get("Content-Type")?.startsWith("text/plain");
        trouble = isPlain ? text : `The server answered with error ${reply.status}.`;
      }
    } catch {
      trouble = "The web server, or Postgres behind it, is not answering.";
    }
    clearTimeout(lateness);
    warn(trouble);
    setTimeout(look, everyMs);
  }
  return look;
}

const IST = new Intl.DateTimeFormat("en-GB", { timeZone: "Asia/Kolkata", timeStyle: "medium" });

function clockText(seconds) {
  return IST.format(seconds * 1000);
}

// Leaves the page alone while someone selects text in it.
function replace(element, html) {
  const selection = getSelection();
  if (selection.isCollapsed || !element.contains(selection.anchorNode)) element.innerHTML = html;
}

addEventListener("DOMContentLoaded", () => {
  const blocks = document.getElementById("blocks");
  const everyMs = blocks?.dataset.refreshS * 1000;
  if (everyMs) setTimeout(follow(() => location.href, everyMs, (html) => replace(blocks, html)), everyMs);

  const token = document.querySelector("[data-from-address]");
  if (token) token.value = location.hash.slice(1);
});
