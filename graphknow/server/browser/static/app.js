// Shows the page that the address names, and follows links and forms without loading the shell again.

import { startEditor } from "./editor.js";
import "./entity.js";
import { Graph } from "./graph.js";
import * as parts from "./parts.js";
import { SignedOut, drawn, keepToken, onOtherTabsToken, request, signOut, takeTokenFromAddress, watchToken } from "./session.js";

const THEME = "graphknow-theme";
const root = document.documentElement;
const page = document.getElementById("page");
const trouble = document.getElementById("trouble");
const signInForm = document.getElementById("sign-in");
let visit = new AbortController();

const here = () => location.pathname + location.search;

function tell(error) {
  if (error instanceof SignedOut || error.name === "AbortError") return;
  trouble.firstElementChild.textContent = error.message;
  trouble.hidden = false;
}

async function show(focus, body) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  trouble.hidden = true;
  page.setAttribute("aria-busy", "true");
  try {
    page.innerHTML = await drawn(here(), signal, body);
    pinTimes();
    signInForm.hidden = true;
    document.title = `${page.querySelector("h1").textContent.trim()} · graphknow`;
    scrollTo(0, history.state?.scroll ?? 0);
    for (const element of page.querySelectorAll("[data-graph]")) new Graph(element, signal);
    page.querySelectorAll("[data-editor]").forEach(startEditor);
    parts.start(page, signal);
    focus?.();
  } catch (error) {
    tell(error);
  }
  if (!signal.aborted) page.removeAttribute("aria-busy");
}

// The server has written out each time such as "2h", so a reload shows the same moment.
function pinTimes() {
  const { pinned } = document.getElementById("main").dataset;
  if (!pinned) return;
  const address = new URL(location);
  for (const [name, time] of new URLSearchParams(pinned)) address.searchParams.set(name, time);
  history.replaceState(history.state, "", address);
}

const focusMain = () => document.getElementById("main").focus({ preventScroll: true });

function go(address, focus = focusMain) {
  history.replaceState({ ...history.state, scroll: scrollY }, "");
  if (address !== here()) history.pushState(null, "", address);
  show(focus);
}

// After a form is sent, typing goes on where it was.
function focusAgain(field) {
  const { name, selectionStart, selectionEnd } = field;
  const namesakes = () => [...page.querySelectorAll(`main [name="${CSS.escape(name)}"]:not([type=hidden])`)];
  const index = Math.max(namesakes().indexOf(field), 0);
  return () => {
    const same = page.querySelector(".menu [aria-invalid]") ?? namesakes()[index];
    if (!same) return focusMain();
    same.focus();
    if (same.name === name && typeof selectionStart === "number") same.setSelectionRange(selectionStart, selectionEnd);
  };
}

// The button stays off until the answer is there, so a double click sends the form once.
async function confirm(form, button) {
  if (button.disabled) return;
  button.disabled = true;
  history.replaceState(null, "");
  await show(() => (page.querySelector("[data-focus]") ?? document.getElementById("main")).focus(), new URLSearchParams(new FormData(form)));
  button.disabled = false;
}

async function download(button) {
  button.disabled = true;
  try {
    const file = await (await request(button.dataset.download)).blob();
    const link = Object.assign(document.createElement("a"), { download: button.dataset.name });
    link.href = URL.createObjectURL(file);
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } catch (error) {
    tell(error);
  }
  button.disabled = false;
}

const ACTIONS = {
  retry: () => show(focusMain),
  "sign-out": () => signOut(),
  async fill(button) {
    button.textContent = "Checking…";
    await parts.fill(button.previousElementSibling, button.dataset.fills, visit.signal);
    button.textContent = "Check again";
  },
  theme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    localStorage.setItem(THEME, root.dataset.theme === system ? "" : root.dataset.theme);
  },
};

document.addEventListener("click", (event) => {
  const menu = page.querySelector(".menu[open]");
  if (menu && !menu.contains(event.target)) menu.open = false;
  const target = event.target.closest("a, button");
  if (!target || event.defaultPrevented) return;
  // The second half of a double click must not confirm, or leave, what the first half has brought up.
  if (event.detail > 1 && page.querySelector("[data-acts]")) return event.preventDefault();
  if (target.dataset.action) return ACTIONS[target.dataset.action](target);
  if (target.dataset.download) return download(target);
  const address = target.getAttribute("href");
  if (!address || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (address === "#main" || address.startsWith("/")) event.preventDefault();
  if (address === "#main") focusMain();
  else if (address.startsWith("/")) go(address);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form === signInForm) {
    keepToken(form.elements.token.value);
    form.reset();
    return show(focusMain);
  }
  if (form.method === "post") return confirm(form, form.querySelector("button"));
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim())).toString();
  go(form.getAttribute("action") + (query && `?${query}`), focusAgain(document.activeElement));
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const hasModifier = event.ctrlKey || event.metaKey;
  const menu = page.querySelector(".menu[open]");
  if (key === "Enter" && hasModifier && page.querySelector("[data-editor]") && !target.closest("a")) {
    page.querySelector("[data-editor]").requestSubmit();
  } else if (key === "/" && !hasModifier && !target.closest("input, textarea, select")) {
    page.querySelector("[data-search]")?.select();
  } else if (key === "Escape" && menu) {
    menu.open = false;
    menu.firstElementChild.focus();
  } else return;
  event.preventDefault();
});

function arrive() {
  takeTokenFromAddress();
  show();
}

root.dataset.theme = localStorage.getItem(THEME) ?? "";
history.scrollRestoration = "manual";
addEventListener("popstate", arrive);
addEventListener("signed-out", () => (visit.abort(), page.removeAttribute("aria-busy")));
// Back may bring the whole document out of the browser's memory, after its token was revoked.
addEventListener("pagehide", () => (visit.abort(), page.replaceChildren()));
addEventListener("pageshow", (event) => event.persisted && show());
onOtherTabsToken(show);
watchToken();
arrive();
