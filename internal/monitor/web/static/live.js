// Keeps a page current without reloading it, so that scroll, focus and typing stay as they are.
/* global document, location, history, DOMParser */
"use strict";

const period = Number(document.body.dataset.refresh);
const offline = document.getElementById("offline");
let shownAt = new Date();
let latestRequest = 0;

// morph makes an element like a fresh one, touching only what differs.
function morph(old, fresh) {
  if (old.nodeType !== old.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-scripted") && fresh.hasAttribute("data-scripted")) return; // a script keeps it current
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const byId = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  const unnamed = [...old.childNodes].filter((child) => !child.id);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = child.id ? byId.get(child.id) : unnamed.shift();
    if (match?.nodeName !== child.nodeName) return child;
    morph(match, child);
    return match;
  });
  const kept = new Set(wanted);
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, i) => {
    if (old.childNodes[i] !== child) old.insertBefore(child, old.childNodes[i] ?? null);
  });
}

async function refresh() {
  const request = ++latestRequest;
  let page;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // Shown below, like an answer that is not one of our pages.
  }
  if (request !== latestRequest) return;
  offline.hidden = Boolean(page?.getElementById("pulse"));
  document.body.classList.toggle("offline", !offline.hidden);
  if (!offline.hidden) {
    offline.querySelector("span").textContent = shownAt.toLocaleTimeString();
    return;
  }
  const focused = document.activeElement;
  for (const id of ["pulse", "main", "signs"]) morph(document.getElementById(id), page.getElementById(id));
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // its row moved
  shownAt = new Date();
  document.dispatchEvent(new Event("refreshed"));
}

async function keepCurrent() {
  if (!document.hidden) await refresh();
  setTimeout(keepCurrent, period);
}

// The server writes times in the zone that this cookie names. Without cookies they stay in UTC, and say so.
const zone = `tidemark_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
const zoneIsSet = () => document.cookie.split("; ").includes(zone);
if (!zoneIsSet()) {
  document.cookie = `${zone}; path=/; max-age=31536000; samesite=lax`;
  if (zoneIsSet()) refresh();
}

if (period > 0) {
  setTimeout(keepCurrent, period);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

document.addEventListener("input", ({ target }) => {
  if (target.id !== "q") return;
  history.replaceState(null, "", "?" + new URLSearchParams(new FormData(target.form)));
  refresh();
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("q");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const command = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 2000);
  } catch {
    document.getSelection().selectAllChildren(command); // the clipboard needs HTTPS or loopback
  }
});
