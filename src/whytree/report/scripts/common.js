// What all of the page's scripts use. Text is only ever set as text, never as HTML.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("page-data").textContent);

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

const grouped = (number) => Math.round(number).toLocaleString("en-US");
const counted = (number, noun) => `${grouped(number)} ${noun}${Math.round(number) === 1 ? "" : "s"}`;

// A number's exact digits, rounded as Python rounds them: a tie goes to the even one.
function formatted(value, options) {
  const format = new Intl.NumberFormat("en-US", { useGrouping: false, roundingMode: "halfEven", ...options });
  return format.format(value.toPrecision(100)).toLowerCase();
}

// As `percent` in export/text.py.
function percent(share, decimals = 0) {
  const text = formatted(100 * share, { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  const looksCertain = share < 1 - 1e-12 && text.startsWith("100");
  return looksCertain ? `>${(100 - 10 ** -decimals).toFixed(decimals)}%` : `${text}%`;
}

const magnitudeOf = (value) => Math.floor(Math.log10(Math.abs(value)));

function toDigits(value, digits, options = {}) {
  const isPlain = value === 0 || (magnitudeOf(value) >= -4 && magnitudeOf(value) < 15);
  return formatted(value, { maximumSignificantDigits: digits, notation: isPlain ? "standard" : "scientific", ...options });
}

// As `rounded` in export/text.py: four digits, or enough to show differences of the size of the spread.
function rounded(value, spread) {
  const magnitude = magnitudeOf(value || 1);
  const forWholePart = magnitude < 15 ? magnitude + 1 : 0;
  const forSpread = spread > 0 ? magnitude - magnitudeOf(spread) + 3 : 0;
  return toDigits(value, Math.min(15, Math.max(4, forWholePart, forSpread)));
}

// The place of the first of the largest values.
function argmax(values) {
  return values.reduce((best, value, place) => (value > values[best] ? place : best), 0);
}
