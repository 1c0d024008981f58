"use strict";
// Pages work without this script. It only adds comforts.

// A chart is one stop for Tab, and the arrow keys move through its periods.
function limitTabStops() {
  for (const period of document.querySelectorAll(".columns > a:not(:last-child)")) period.tabIndex = -1;
}
document.addEventListener("keydown", (event) => {
  const period = event.target;
  if (!period.matches(".columns > a") || event.altKey || event.metaKey) return;
  const next = {
    ArrowLeft: period.previousElementSibling,
    ArrowRight: period.nextElementSibling,
    Home: period.parentElement.firstElementChild,
    End: period.parentElement.lastElementChild,
  }[event.key];
  if (!next) return;
  event.preventDefault();
  period.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
});
limitTabStops();

// A finger cannot hover: its first tap on a period shows the values, and its second follows the link.
let tapped;
document.addEventListener("click", (event) => {
  const period = event.target.closest(".columns > a");
  if (period && period !== tapped && event.pointerType === "touch") event.preventDefault();
  tapped = period;
});

async function fetchPage(address) {
  const response = await fetch(address).catch(() => null);
  return response?.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
}

// A slow panel is a link to a page of its own, and is fetched once the rest shows.
async function fetchDeferred(link) {
  link.textContent = "Working it out…";
  const panel = (await fetchPage(link.href))?.querySelector("section.panel");
  link.textContent = "This chart could not be loaded. Open it to see why.";
  if (!panel) return;
  panel.classList.add("fetched");
  link.closest(".panel").replaceWith(panel);
  limitTabStops();
}
document.querySelectorAll("a.deferred").forEach(fetchDeferred);

// A live page is fetched anew each minute, unless it is out of sight or in use.
async function refresh() {
  const content = document.querySelector("main[data-live]");
  if (!content || document.hidden || content.querySelector(":focus, details[open]")) return;
  const fresh = (await fetchPage(location.href))?.querySelector("main");
  if (!fresh) {
    content.querySelector(".lead").textContent = "Could not refresh: these figures may be out of date.";
    return;
  }
  const fetched = content.querySelector(".fetched"); // too slow, and too steady, to fetch each minute
  if (fetched) fresh.querySelector(".panel:has(.deferred)")?.replaceWith(fetched);
  content.replaceWith(fresh);
  limitTabStops();
}
setInterval(refresh, 60_000);
document.addEventListener("visibilitychange", refresh);
