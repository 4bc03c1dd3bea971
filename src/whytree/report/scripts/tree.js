// The tree: its outline that folds, its rules, and a row's path through it. report/explorer.py makes the data.

const FEW_NODES = 31; // so small a tree starts unfolded
const FIRST_RULES = 20;

const nodes = data.tree.nodes.map(([number, words, rows, counts, bar, test, clause, leaf, children]) => ({
  number, words, rows, counts, bar, test, children,
  clause: clause && { subject: clause[0], text: clause[1], takesBlankUnsaid: clause[2] },
  leaf: leaf && { answer: leaf[0], evidence: leaf[1], cautions: leaf[2] },
}));
for (const node of nodes) {
  node.children = node.children.map((place) => Object.assign(nodes[place], { parent: node }));
}
const leaves = nodes.filter((node) => node.leaf).sort((one, other) => other.rows - one.rows);
leaves.forEach((node, place) => { node.ruleNumber = place + 1; });

const unfolded = new Set(nodes.length <= FEW_NODES ? nodes : nodes.slice(0, 1));
let litPath = [];

function pathTo(node) {
  const path = [];
  for (let step = node; step; step = step.parent) path.push(step);
  return path.reverse();
}

// The clauses of the rule that leads to a node. Each later one takes the place of any on the same subject.
function clausesOf(node) {
  const clauses = pathTo(node).slice(1).map((step) => step.clause);
  return [...new Map(clauses.map((clause) => [clause.subject, clause])).values()];
}

// What the tree says of the form's row. `showAnswer` in page.js has the meaning of each part.
function treeAnswer(cells) {
  let node = nodes[0];
  while (node.children.length) node = node.children.find((child) => !child.test || passes(child.test, cells));
  const path = pathTo(node);
  const features = path.slice(0, -1).map((step) => step.children[0].test[0]);
  const asked = [...new Set(features.map(fieldOf))];
  if (!node.leaf) {
    const evidence = "This page holds only the larger branches of so large a tree. The command “whytree why” can answer.";
    return { evidence, path, asked };
  }
  // A part of a date has no range, and so can only be unusual by being blank.
  const mayBeUnusual = features.filter((feature) => !data.form.features[feature][1] || isBlank(feature, cells));
  const cautions = [...new Set(mayBeUnusual.map((feature) => cells[fieldOf(feature)].caution))].filter(Boolean);
  const reasons = clausesOf(node).map(({ subject, text, takesBlankUnsaid }) => (
    takesBlankUnsaid && isBlank(subject, cells) ? `${text} (or blank)` : text
  ));
  return {
    answer: node.leaf.answer,
    evidence: node.leaf.evidence,
    cautions: [...node.leaf.cautions, ...cautions],
    reasons: reasons.length ? [[`Because of rule ${grouped(node.ruleNumber)}:`, reasons]] : [],
    path,
    asked,
  };
}

const isBlank = (feature, cells) => Number.isNaN(cells[fieldOf(feature)].value);

function addNode(list, node, depth) {
  const isLit = litPath[depth] === node;
  const item = add(list, "li", "", isLit ? "lit" : "");
  const row = add(item, node.children.length ? "button" : "div", "", "node");
  const words = add(row, "span", node.words);
  item.style.setProperty("--depth", depth);
  if (isLit) item.setAttribute("aria-current", "step");
  if (!node.children.length) add(words, "b", node.leaf ? ` → ${node.leaf.answer}` : " … goes on");
  add(words, "small", node.leaf ? `${node.counts} · rule ${grouped(node.ruleNumber)}` : node.counts);
  const track = add(row, "span", "", "track");
  for (let i = 0; i < node.bar.length; i += 2) {
    Object.assign(add(track, "i").style, { background: data.tree.colours[node.bar[i]], width: `${node.bar[i + 1]}%` });
  }
  if (node.children.length) {
    row.setAttribute("aria-expanded", unfolded.has(node));
    row.addEventListener("click", () => {
      if (!unfolded.delete(node)) unfolded.add(node);
      drawOutline(node).focus({ preventScroll: true });
    });
  }
  return row;
}

// Draw the nodes that are not folded away, and return the row of the one that is wanted.
function drawOutline(wanted) {
  const list = byId("nodes");
  const waiting = [[nodes[0], 0]];
  let deepest = 1;
  let wantedRow;
  list.replaceChildren();
  while (waiting.length) {
    const [node, depth] = waiting.pop();
    const row = addNode(list, node, depth);
    deepest = Math.max(deepest, depth);
    if (node === wanted) wantedRow = row;
    if (unfolded.has(node)) node.children.toReversed().forEach((child) => waiting.push([child, depth + 1]));
  }
  list.style.setProperty("--deepest", deepest); // the indents shrink, so that no path runs off the page
  return wantedRow;
}

function lightPath(path) {
  litPath = path;
  if (nodes.length > FEW_NODES) unfolded.clear();
  [nodes[0], ...path].forEach((node) => unfolded.add(node));
  drawOutline();
  markRule();
}

let showsAllRules = false;

function drawRules() {
  const body = byId("rule-rows");
  body.replaceChildren();
  for (const node of showsAllRules ? leaves : leaves.slice(0, FIRST_RULES)) {
    const row = add(body, "tr");
    add(row, "td", grouped(node.ruleNumber));
    const conditions = add(row, "td", node.parent ? "" : "always");
    clausesOf(node).forEach((clause, place) => {
      const line = add(conditions, "div");
      if (place) add(line, "small", "and ");
      line.append(clause.text);
    });
    const conclusion = add(row, "td");
    add(conclusion, "b", node.leaf.answer);
    add(conclusion, "small", [node.leaf.evidence, ...node.leaf.cautions].join(" "));
    add(add(row, "td", percent(node.rows / nodes[0].rows, 1)), "small", counted(node.rows, "row"));
  }
  const shown = body.rows.length;
  const all = data.tree.leafCount;
  byId("rule-count").textContent = shown < all ? `These are the ${grouped(shown)} largest, of ${grouped(all)}.` : "";
  const rest = leaves.length < all ? `the ${grouped(leaves.length)} that this page holds` : `all ${grouped(all)} rules`;
  byId("all-rules").textContent = showsAllRules ? `Show only the first ${FIRST_RULES}` : `Show ${rest}`;
  byId("all-rules").hidden = leaves.length <= FIRST_RULES;
  markRule();
}

function showRules(all) {
  showsAllRules = all;
  drawRules();
}

function markRule() {
  byId("rule-rows").querySelector(".lit")?.classList.remove("lit");
  byId("rule-rows").rows[litPath.at(-1)?.ruleNumber - 1]?.classList.add("lit");
}

// Make each box that stands for several leaves a way into that branch of the outline.
function linkPictures() {
  const byNumber = new Map(nodes.map((node) => [node.number, node]));
  for (const frame of document.querySelectorAll(".picture g > rect[stroke-dasharray]")) {
    const box = frame.parentNode;
    const node = byNumber.get(Number(box.dataset.node));
    if (!node?.children.length) continue;
    const open = () => {
      [...pathTo(node), ...node.children].forEach((step) => unfolded.add(step));
      const row = drawOutline(node);
      row.focus({ preventScroll: true });
      row.scrollIntoView({ block: "center" });
    };
    box.setAttribute("tabindex", 0);
    box.setAttribute("role", "link");
    box.ownerSVGElement.setAttribute("role", "group"); // an image's parts cannot be reached
    box.addEventListener("click", open);
    box.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or the key would go on to fold the branch again
      open();
    });
  }
}

function startTree() {
  byId("unfold").addEventListener("click", () => {
    nodes.forEach((node) => unfolded.add(node));
    drawOutline();
  });
  byId("fold").addEventListener("click", () => {
    unfolded.clear();
    drawOutline();
  });
  byId("all-rules").addEventListener("click", () => {
    showRules(!showsAllRules);
    byId("all-rules").scrollIntoView({ block: "nearest" });
  });
  drawOutline();
  drawRules();
  linkPictures();
}
