// The tree that folds, and the form that lights up a path. explorer.py makes the data. Text is only ever set as text.
"use strict";
const data = JSON.parse(document.getElementById("tree-data").textContent);
const nodes = data.nodes.map(([words, counts, bar, answer, feature, test, children]) => (
  { words, counts, bar, answer, feature, test, children }
));
const features = data.features.map(([field, part, word]) => ({ field, part, word }));
const byId = (id) => document.getElementById(id);
const unfolded = new Set(nodes.length <= 31 ? nodes : nodes.slice(0, 1));
let path = [];

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addField(column) {
  const label = add(byId("fields"), "label", column.name);
  const field = add(label, column.choices ? "select" : column.kind === "text" ? "textarea" : "input");
  if (column.choices) {
    field.add(new Option("(blank, or new)", ""));
    column.choices.forEach(([code, choice]) => field.add(new Option(choice, code)));
  } else if (column.kind === "text") {
    Object.assign(field, { rows: 4, placeholder: "Type or paste any text" });
  } else {
    field.type = { date: "date", datetime: "datetime-local", time: "time" }[column.kind] ?? "number";
    field.step = column.kind === "date" ? "1" : "any";
  }
  field.value = column.start;
  if (field.selectedIndex < 0) field.selectedIndex = 0;
  return field;
}

// As in features/dates.py. A field holds the time on the column's own clocks, which is read here as if it were UTC.
const parts = {
  weekday: (date) => (date.getUTCDay() + 6) % 7, // from Monday
  time: (date) => 3600 * date.getUTCHours() + 60 * date.getUTCMinutes() + 30, // the middle of its minute
  month: (date) => date.getUTCMonth(),
  "day of month": (date) => date.getUTCDate(),
  "day of year": (date) => 100 * (date.getUTCMonth() + 1) + date.getUTCDate(),
};

function isBlankText(text) {
  const trimmed = text.replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "");
  return data.text.blanks.includes(trimmed.replace(/[A-Z]/g, (letter) => letter.toLowerCase()));
}

function wordsIn(text) {
  const letters = Array.from(text, (letter) => {
    const code = letter.codePointAt(0);
    const isSeparator = data.text.separators.some(([first, last]) => first <= code && code <= last);
    return isSeparator ? " " : data.text.lowerCases[letter] ?? letter;
  });
  return new Set(isBlankText(text) ? [] : letters.join("").split(" "));
}

function valueOf(feature, wordsByField) {
  const field = fields[feature.field];
  if (feature.word !== null) return wordsByField[feature.field].has(feature.word) ? -1 : 0; // as in features/feature.py
  if (field.type === "textarea") return isBlankText(field.value) ? NaN : 0;
  if (field.value === "") return NaN;
  if (feature.part !== null) return parts[feature.part](new Date(field.valueAsNumber));
  if (field.type === "time") return field.valueAsNumber / 1000; // in seconds
  return field.type.startsWith("date") ? field.valueAsNumber * 1000 : Number(field.value); // dates are microseconds
}

function passes([blank, kind, limit], value) {
  if (Number.isNaN(value)) return blank;
  return kind === "upto" ? value <= limit : limit.includes(value) === (kind === "in");
}

function follow() {
  const wordsByField = fields.map((field) => field.type === "textarea" && wordsIn(field.value));
  let node = nodes[0];
  for (path = [node]; node.children.length; path.push(node)) {
    const value = valueOf(features[node.feature], wordsByField);
    unfolded.add(node);
    node = node.children.map((child) => nodes[child]).find((child) => !child.test || passes(child.test, value));
  }
  const asked = path.slice(0, -1).map((step) => features[step.feature].field);
  fields.forEach((field, place) => field.parentNode.classList.toggle("asked", asked.includes(place)));
  const unread = data.columns[asked.find((place) => fields[place].validity.badInput)];
  const cut = "This page holds only the larger branches of so large a tree. The command “whytree why” can answer.";
  byId("answer").textContent = unread ? "–" : node.answer ?? "–";
  byId("evidence").textContent = unread
    ? `Finish the value of ${unread.name}, or clear it.`
    : node.answer === null ? cut : `from ${node.counts}`;
  draw();
}

function addNode(list, node, depth, lit) {
  const item = add(list, "li", "", lit ? "lit" : "");
  const row = add(item, node.children.length ? "button" : "div", "", "node");
  const words = add(row, "span", node.words);
  item.style.setProperty("--depth", depth);
  if (lit) item.setAttribute("aria-current", "step");
  if (!node.children.length) add(words, "b", node.answer === null ? " … goes on" : ` → ${node.answer}`);
  add(words, "small", node.counts);
  const track = add(row, "span", "", "track");
  for (let i = 0; i < node.bar.length; i += 2) {
    Object.assign(add(track, "i").style, { background: data.colours[node.bar[i]], width: `${node.bar[i + 1]}%` });
  }
  if (node.children.length) {
    row.setAttribute("aria-expanded", unfolded.has(node));
    row.addEventListener("click", () => {
      if (!unfolded.delete(node)) unfolded.add(node);
      draw(node);
    });
  }
  return row;
}

function draw(focused) {
  const list = byId("nodes"), waiting = [[nodes[0], 0]];
  let again;
  list.replaceChildren();
  while (waiting.length) {
    const [node, depth] = waiting.pop();
    const row = addNode(list, node, depth, path[depth] === node);
    if (node === focused) again = row;
    if (unfolded.has(node)) [...node.children].reverse().forEach((child) => waiting.push([nodes[child], depth + 1]));
  }
  again?.focus({ preventScroll: true });
}

const fields = data.columns.map(addField);
byId("fields").addEventListener("input", () => {
  if (nodes.length > 31) unfolded.clear();
  follow();
});
byId("fields").addEventListener("submit", (event) => event.preventDefault());
byId("unfold").addEventListener("click", () => draw(nodes.forEach((node) => unfolded.add(node))));
byId("fold").addEventListener("click", () => draw(unfolded.clear()));
document.querySelector(".explorer").hidden = false;
follow();
const picture = document.querySelector(".picture"); // on a narrow screen, start at its root
picture.scrollLeft = picture.querySelector("g").getBoundingClientRect().left - picture.getBoundingClientRect().left - picture.clientWidth / 2 + 74;
