// Moves a crosshair over a group's charts, by pointer, touch or keyboard, and offers to put the group back there.
// @ts-check
/* global document */
"use strict";

/** @typedef {{x: number, at: number, text: string, asOf: string, event?: boolean}} Stop */

/** The stop under the crosshair. It keeps its time while the charts move on. @type {Stop | undefined} */
let chosen;
// A click or a key pins it, so that it holds while the pointer travels to the button.
let pinned = false;
const eventReachPixels = 6;

/** @returns {Stop[]} */
const readStops = () => JSON.parse(document.getElementById("charts")?.dataset.stops ?? "[]");

/** @param {Stop[]} stops @param {(stop: Stop) => number} distance @returns {Stop | undefined} */
const nearest = (stops, distance) => stops.toSorted((a, b) => distance(a) - distance(b))[0];

/** @param {Stop[]} stops */
const nearestToChosen = (stops) => nearest(stops, (stop) => Math.abs(stop.at - (chosen?.at ?? 0)));

/** @param {Stop | undefined} stop */
function choose(stop) {
  const charts = document.getElementById("charts");
  const pointed = document.getElementById("pointed");
  if (!stop || !charts || !pointed) return;
  chosen = stop;
  const stops = readStops();
  const x = nearestToChosen(stops)?.x ?? 0;
  for (const line of charts.querySelectorAll(".crosshair")) {
    line.setAttribute("x1", `${x}%`);
    line.setAttribute("x2", `${x}%`);
    line.setAttribute("visibility", stop.at < stops[0].at ? "hidden" : "visible");
  }
  charts.setAttribute("aria-valuenow", x.toFixed());
  charts.setAttribute("aria-valuetext", stop.text);
  pointed.querySelector("#readout")?.replaceChildren(stop.text);
  pointed.querySelector("input[data-as-of]")?.setAttribute("value", stop.asOf);
  const inCommand = pointed.querySelector("span[data-as-of]");
  if (inCommand && inCommand.textContent !== stop.asOf) inCommand.textContent = stop.asOf;
  pointed.querySelector("#put-back")?.removeAttribute("disabled");
  if (pinned) pointed.querySelector(".command")?.removeAttribute("hidden");
}

/** @param {PointerEvent} event */
function point(event) {
  const box = /** @type {Element} */ (event.target).closest(".chart")?.querySelector(".frame")?.getBoundingClientRect();
  if (!box || (pinned && event.type === "pointermove" && !event.buttons)) return;
  pinned ||= event.type === "pointerdown";
  /** @param {Stop} stop */
  const pixels = (stop) => Math.abs(box.left + (stop.x * box.width) / 100 - event.clientX);
  const stops = readStops();
  const events = stops.filter((stop) => stop.event && pixels(stop) <= eventReachPixels);
  choose(nearest(events.length > 0 ? events : stops, pixels));
}

document.addEventListener("pointerdown", point);
document.addEventListener("pointermove", point);
document.addEventListener("refreshed", () => choose(chosen));

document.addEventListener("keydown", (event) => {
  if (event.target !== document.getElementById("charts") || event.altKey || event.ctrlKey || event.metaKey) return;
  const stops = readStops();
  const at = chosen?.at ?? Infinity;
  /** @type {Record<string, Stop | undefined>} */
  const moves = {
    ArrowLeft: stops.findLast((stop) => stop.at < at),
    ArrowRight: stops.find((stop) => stop.at > at) ?? stops.at(-1),
    PageUp: stops.findLast((stop) => stop.event && stop.at < at),
    PageDown: stops.find((stop) => stop.event && stop.at > at),
    Home: stops[0],
    End: stops.at(-1),
  };
  if (event.key === "Escape") pinned = false;
  if (!(event.key in moves)) return;
  event.preventDefault();
  pinned = true;
  choose(moves[event.key]);
});
