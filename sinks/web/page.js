"use strict";
// Pages work without this script. It only adds comforts.

// Requests are relative to this address, which has the session's private path. session.js hides that path afterwards.
const loadedFrom = location.href;
const request = (address) => fetch(new URL(address, loadedFrom));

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

// The slash key goes to the search box.
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  document.querySelector(".search input")?.select();
});

// A filter's field fetches its choices when the visitor turns to it.
async function offerChoices({ target: field }) {
  if (!field.list || field.dataset.asked) return;
  field.dataset.asked = true;
  const choices = field.name === "timezone" ? ["UTC", ...Intl.supportedValuesOf("timeZone")] :
    await request("./choices?of=" + field.name).then((response) => response.ok ? response.json() : [], () => []);
  field.list.replaceChildren(...choices.map((choice) => new Option(choice)));
}
document.addEventListener("focusin", offerChoices);
document.addEventListener("pointerover", offerChoices);

async function fetchPage(address) {
  const response = await request(address).catch(() => null);
  return response?.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
}

// A slow panel is a link to a page of its own, and is fetched once the rest shows.
function sourceOf(link) {
  const address = new URL(link.getAttribute("href"), loadedFrom);
  return address.searchParams.get("panel") ?? address.pathname.split("/").pop();
}
function fetchDeferred() {
  return Promise.all([...document.querySelectorAll("a.deferred")].map(async (link) => {
    link.textContent = "Working it out…";
    const page = await fetchPage(link.getAttribute("href"));
    const panel = page?.querySelector("section.panel");
    if (!page) link.textContent = "This could not be loaded. Open it to see why.";
    else if (!panel) link.closest(".panel").remove();
    else {
      Object.assign(panel.dataset, { source: sourceOf(link), fetched: Date.now() });
      link.closest(".panel").replaceWith(panel);
      limitTabStops();
    }
  }));
}
fetchDeferred();

// A live page is fetched anew each minute, unless it is out of sight or in use.
async function refresh() {
  const content = document.querySelector("main[data-live]");
  if (!content || document.hidden || content.querySelector(":focus, .controls details[open]")) return;
  const fresh = (await fetchPage(loadedFrom))?.querySelector("main");
  if (!fresh) {
    content.querySelector(".lead").textContent = "Could not refresh: these figures may be out of date.";
    return;
  }
  for (const link of fresh.querySelectorAll("a.deferred")) {
    // Slow panels change slowly too, so they are kept for a quarter of an hour.
    const kept = content.querySelector(`[data-source="${sourceOf(link)}"]`);
    if (Date.now() - kept?.dataset.fetched < 900_000) link.closest(".panel").replaceWith(kept);
  }
  content.replaceWith(fresh);
  limitTabStops();
  fetchDeferred();
}
setInterval(refresh, 60_000);
document.addEventListener("visibilitychange", refresh);
