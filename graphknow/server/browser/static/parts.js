// The parts of a page that are fetched after it: slow ones once, and the feed for as long as it is in view.

import { SignedOut, drawn } from "./session.js";

const FEED_PAUSE = 1500;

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

async function follow(feed, signal) {
  const state = document.querySelector("[data-feed-state]");
  const follower = document.querySelector("[data-follows]");
  let took = 0;
  let isBehind = false;
  for (;;) {
    // However large the store, the feed takes a small share of the server's time.
    await new Promise((resume) => setTimeout(resume, Math.max(FEED_PAUSE, took * 10)));
    if (signal.aborted) return;
    if (document.hidden) continue;
    const began = performance.now();
    let isLive = true;
    try {
      isBehind = (await refresh(feed, feed.dataset.feed, signal)) || isBehind;
      if (isBehind) await refresh(follower, follower.dataset.follows, signal);
      isBehind = false;
    } catch (error) {
      if (error instanceof SignedOut) return;
      isLive = false;
    }
    took = Math.min(performance.now() - began, 3000);
    const word = isLive ? "live" : "reconnecting";
    if (state.textContent !== word) state.textContent = word;
    state.className = `badge ${isLive ? "confirmed" : "failing"}`;
  }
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
