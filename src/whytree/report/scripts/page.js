// Starts the page: the form's answer, hints that something scrolls, and what is opened for printing.

const MOST_RULES_PRINTED = 300; // some fifty pages; more are printed only if the reader has shown them
const PAUSE = 120; // milliseconds without typing, after which a forest's reasons are worked out

// Show an answer. Any part may be missing: the `answer` itself, its `evidence` and `cautions`, its `reasons` as pairs of
// a heading and a list, the `path` to light in the tree, and the places of the fields that were `asked` about.
function showAnswer({ answer = "–", evidence, cautions = [], reasons = [], path = [], asked = [] }) {
  byId("answer").textContent = answer;
  byId("brief-answer").textContent = answer;
  byId("evidence").textContent = evidence;
  byId("cautions").replaceChildren();
  cautions.forEach((caution) => add(byId("cautions"), "li", caution));
  fields.forEach((field, place) => field.label.classList.toggle("asked", asked.includes(place)));
  showReasons(reasons);
  if (!data.forest) lightPath(path);
}

function showReasons(reasons) {
  byId("reasons").replaceChildren();
  byId("reasons").setAttribute("aria-busy", false);
  for (const [heading, lines] of reasons) {
    add(byId("reasons"), "h4", heading);
    const list = add(byId("reasons"), "ul");
    lines.forEach((line) => add(list, "li", line));
  }
}

function startForm(answerFor) {
  let timer;
  function update() {
    clearTimeout(timer);
    const cells = readForm();
    const unread = cells.findIndex((cell) => cell.problem);
    const found = unread < 0 ? answerFor(cells) : { evidence: `${fields[unread].name}: ${cells[unread].problem}` };
    showAnswer(found);
    if (found.findReasons) {
      byId("reasons").setAttribute("aria-busy", true);
      timer = setTimeout(() => showReasons(found.findReasons()), PAUSE);
    }
  }
  byId("fields").addEventListener("input", update);
  byId("fields").addEventListener("submit", (event) => event.preventDefault());
  byId("other-fields").parentNode.hidden = fields.every((field) => field.isInSight);
  update();
}

function hintAtScrolling(region) {
  const hint = Object.assign(document.createElement("p"), { className: "hint", textContent: "← Scroll sideways to see all of it →" });
  region.before(hint);
  new ResizeObserver(() => { hint.hidden = region.scrollWidth <= region.clientWidth + 1; }).observe(region);
}

// A picture that is wider than the screen starts with its root in the middle.
function centreOnRoot(picture) {
  const root = picture.querySelector("g").getBoundingClientRect();
  picture.scrollLeft = root.left + root.width / 2 - picture.getBoundingClientRect().left - picture.clientWidth / 2;
}

function openForPrinting() {
  const closed = [...document.querySelectorAll("details:not([open])")];
  const showedAllRules = showsAllRules;
  closed.forEach((details) => { details.open = true; });
  showRules(showedAllRules || leaves.length <= MOST_RULES_PRINTED);
  addEventListener("afterprint", () => {
    closed.forEach((details) => { details.open = false; });
    showRules(showedAllRules);
  }, { once: true });
}

document.querySelectorAll(".scripted").forEach((part) => { part.hidden = false; });
startTree();
if (data.thresholds) startThresholds(data.thresholds);
document.querySelectorAll(".wide").forEach(hintAtScrolling);
document.querySelectorAll(".picture").forEach(centreOnRoot);
document.querySelectorAll("#over-time .wide").forEach((chart) => { chart.scrollLeft = chart.scrollWidth; }); // the latest rows
addEventListener("beforeprint", openForPrinting);
if (data.forest) {
  unpackedForest(data.forest).then((forest) => startForm((cells) => forestAnswer(forest, cells)));
} else {
  startForm(treeAnswer);
}
