// The parts of a page that are fetched after it: slow ones once, and the overview for as long as it is in view.

import { SignedOut, drawn } from "./session.js";

const PAUSE = 1500;
// Health reads every fact, so without a sign of change it is checked only this often.
const QUIET_CHECKS = 30_000;

export async function fill(part, address, signal) {
  part.setAttribute("aria-busy", "true");
  try {
    part.innerHTML = await drawn(address, signal);
  } catch (error) {
    if (signal.aborted || error instanceof SignedOut) return;
    const notice = Object.assign(document.createElement("p"), { className: "notice bad" });
    notice.textContent = `${error.message} Then reload the page.`;
    part.replaceChildren(notice);
  }
  part.removeAttribute("aria-busy");
  part.dispatchEvent(new Event("filled", { bubbles: true }));
}

// Tells whether the part has changed. What was unfolded stays so, and so does the focus.
async function refresh(part, address, signal) {
  const fresh = document.createElement("template");
  fresh.innerHTML = await drawn(address, signal);
  const folds = fresh.content.querySelectorAll("details");
  part.querySelectorAll("details").forEach((old, index) => folds[index]?.toggleAttribute("open", old.open));
  if (fresh.innerHTML.trim() === part.innerHTML.trim()) return false;
  const focused = part.contains(document.activeElement) && document.activeElement.href;
  part.replaceChildren(fresh.content);
  [...part.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
  return true;
}

// However large the store, a step takes a small share of the server's time.
async function repeat(step, signal) {
  for (let took = 0; ; ) {
    await new Promise((resume) => setTimeout(resume, Math.max(PAUSE, took * 10)));
    if (signal.aborted) return;
    const began = performance.now();
    if (!document.hidden) await step();
    took = Math.min(performance.now() - began, 3000);
  }
}

// The counts also change with no event in the feed, as when a fact expires.
function follow(feed, signal) {
  const state = document.querySelector("[data-feed-state]");
  const counts = document.querySelector("[data-counts]");
  const checks = document.querySelector("[data-checks] [data-part]");
  let checksDue = performance.now() + QUIET_CHECKS;
  repeat(async () => {
    let isLive = true;
    try {
      if (await refresh(feed, feed.dataset.feed, signal)) checksDue = 0;
      if (await refresh(counts, counts.dataset.counts, signal)) checksDue = 0;
    } catch {
      isLive = false;
    }
    const word = isLive ? "live" : "reconnecting";
    if (state.textContent !== word) state.textContent = word;
    state.className = `badge ${isLive ? "confirmed" : "failing"}`;
  }, signal);
  repeat(async () => {
    if (!checks || checks.hasAttribute("aria-busy") || performance.now() < checksDue) return;
    checksDue = performance.now() + QUIET_CHECKS;
    await refresh(checks, checks.dataset.part, signal).catch(() => (checksDue = 0));
  }, signal);
}

export function start(page, signal) {
  for (const part of page.querySelectorAll("[data-part]")) fill(part, part.dataset.part, signal);
  for (const feed of page.querySelectorAll("[data-feed]")) follow(feed, signal);
  for (const details of page.querySelectorAll("[data-opens]")) {
    const open = () => fill(details.lastElementChild, details.dataset.opens, signal);
    details.addEventListener("toggle", open, { once: true });
  }
  for (const form of page.querySelectorAll("[data-suggests]")) {
    let filling;
    form.addEventListener("focusin", ({ target }) => {
      if (target.hasAttribute("list")) filling ??= fill(form.lastElementChild, form.dataset.suggests, signal);
    });
  }
}
