// The token, and the requests that carry it. It is no cookie, as that would go to every port of this host.

const KEY = "graphknow-token";
const TOKEN_PAUSE = 2000;
const signInForm = document.getElementById("sign-in");

export class SignedOut extends Error {}

export function keepToken(linkOrToken) {
  localStorage.setItem(KEY, linkOrToken.trim().split("#token=").pop().replace(/[^!-~]/g, ""));
}

export function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  keepToken(location.hash);
  history.replaceState(null, "", location.pathname + location.search);
}

export function signOut(cause = "") {
  localStorage.removeItem(KEY);
  sessionStorage.clear();
  dispatchEvent(new Event("signed-out"));
  document.getElementById("page").replaceChildren();
  document.title = "Sign in · graphknow";
  const notice = signInForm.querySelector(".notice");
  notice.textContent = cause;
  notice.hidden = !cause;
  signInForm.hidden = false;
  signInForm.elements.token.focus();
}

export function onOtherTabsToken(changed) {
  addEventListener("storage", (event) => event.key === KEY && (sessionStorage.clear(), changed()));
}

// What a token has read leaves the screen once the server refuses that token, also on a page that asks for nothing.
export async function watchToken() {
  const check = () => !document.hidden && localStorage.getItem(KEY) && request("/api/whoami").catch(() => {});
  document.addEventListener("visibilitychange", check);
  for (;;) {
    await new Promise((resume) => setTimeout(resume, TOKEN_PAUSE));
    await check();
  }
}

// The response if it succeeded or is a drawn page. Any other is thrown, with a message for people.
export async function request(address, signal, body) {
  const token = localStorage.getItem(KEY);
  if (!token) {
    signOut();
    throw new SignedOut();
  }
  const options = { method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${token}` }, body, signal };
  const response = await fetch(address, options).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Check that graphknow serve is running.");
  });
  if (response.ok || response.headers.get("Content-Type")?.startsWith("text/html")) return response;
  const { message } = await response.json().catch(() => ({ message: "the server refused the address. Shorten it." }));
  const sentence = message[0].toUpperCase() + message.slice(1);
  if (response.status !== 401) throw new Error(sentence);
  if (localStorage.getItem(KEY) === token) signOut(sentence);
  throw new SignedOut();
}

export async function drawn(address, signal, body) {
  return (await request(`/view${address}`, signal, body)).text();
}
