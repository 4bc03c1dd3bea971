// A whole forest's answer and reasons for the form's row. report/forest.py makes the data, and describes it.

// As in explain/votes.py.
const MOST_REASONS = 3; // each way
const MOST_WORDS = 4; // named in one reason
const MOST_PARTS = 2;
const LEAST_SHARE_OF_LEADER = 0.25;

async function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function wholeNumbers(text) {
  const planes = await inflated(text);
  const count = planes.length / 4;
  const numbers = new Int32Array(count);
  for (let plane = 0; plane < 4; plane++) {
    for (let i = 0; i < count; i++) numbers[i] |= planes[plane * count + i] << (8 * plane);
  }
  return numbers;
}

// The forest, with these by node: its test, or -1; its first child, or a leaf's place among the votes; and its weight.
async function unpackedForest(packed) {
  const { tests, votes, weights } = JSON.parse(new TextDecoder().decode(await inflated(packed.tables)));
  const nodeTests = (await wholeNumbers(packed.nodeTests)).map((test) => test - 1);
  const leafVotes = await wholeNumbers(packed.leafVotes);
  const leafWeights = await wholeNumbers(packed.leafWeights);
  const links = new Int32Array(nodeTests.length);
  const nodeWeights = new Float64Array(nodeTests.length);
  let leaf = leafVotes.length;
  let child = nodeTests.length;
  for (let node = nodeTests.length - 1; node >= 0; node--) { // children before their parents
    if (nodeTests[node] < 0) {
      leaf -= 1;
      links[node] = leafVotes[leaf];
      nodeWeights[node] = weights[leafWeights[leaf]];
    } else {
      child -= 2;
      links[node] = child;
      nodeWeights[node] = nodeWeights[child] + nodeWeights[child + 1];
    }
  }
  const testFields = Int32Array.from(tests, ([feature]) => fieldOf(feature));
  return { ...packed, tests, testFields, votes, nodeTests, links, nodeWeights };
}

// The vote of each tree. `branches` has the branch that the row takes at each test.
function votesFor(forest, branches) {
  return Array.from({ length: forest.treeCount }, (_, root) => {
    let node = root;
    while (forest.nodeTests[node] >= 0) node = forest.links[node] + branches[forest.nodeTests[node]];
    return forest.votes[forest.links[node]];
  });
}

const meanOf = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

// As in model/calibration.py.
function calibrated(meanVotes, calibration) {
  if (!calibration) return meanVotes;
  const odds = meanVotes.map((vote, label) => (vote + calibration.floor) ** calibration.power * calibration.scales[label]);
  const total = odds.reduce((sum, each) => sum + each, 0);
  return odds.map((each) => each / total);
}

// As in model/decision.py.
function labelFor(chances, rule) {
  if (rule.costs) return argmax(chances.map((chance, label) => chance * rule.costs[label]));
  if (rule.threshold === undefined) return argmax(chances);
  return chances[rule.label] >= rule.threshold ? rule.label : argmax(chances.with(rule.label, -1));
}

// Each field's SHAP value for one class, or for the number. kernels/explain/shapley.py describes the method.
function shapValues(forest, branches, label) {
  const { nodeTests, links, nodeWeights, testFields } = forest;
  const [points, pointWeights] = forest.quadrature.map((numbers) => Float64Array.from(numbers));
  const leafValues = Float64Array.from(forest.votes, (vote) => vote[label]);
  const values = new Float64Array(fields.length);
  const passing = new Float64Array(fields.length).fill(1); // by field: the share of weight that passes the path
  const hasFailed = new Uint8Array(fields.length); // by field: whether the row does not
  const products = [points.map(() => 1)]; // by level and point, as are the sums
  const sums = [points.map(() => 0)];

  function visit(node, level) {
    const product = products[level];
    const sum = sums[level];
    const test = nodeTests[node];
    const leafValue = test < 0 ? leafValues[links[node]] : 0;
    for (let point = 0; point < points.length; point++) sum[point] = leafValue * product[point];
    if (test < 0) return;

    const productBelow = (products[level + 1] ??= points.slice());
    const sumBelow = (sums[level + 1] ??= points.slice());
    const field = testFields[test];
    const oldZ = passing[field];
    const hadFailed = hasFailed[field];
    for (let branch = 0; branch < 2; branch++) {
      const child = links[node] + branch;
      const share = nodeWeights[child] / nodeWeights[node];
      const newZ = oldZ * share;
      const o = branches[test] === branch ? 1 : 0;
      for (let point = 0; point < points.length; point++) {
        const t = points[point];
        productBelow[point] = product[point] * (hadFailed ? share : (newZ + t * (o - newZ)) / (oldZ + t * (1 - oldZ)));
      }
      passing[field] = newZ;
      hasFailed[field] = hadFailed || !o ? 1 : 0;
      visit(child, level + 1);
      for (let point = 0; point < points.length; point++) {
        sum[point] += sumBelow[point];
        if (hadFailed) continue;
        const t = points[point];
        const slope = o ? (1 - newZ) / (newZ + t * (1 - newZ)) : -1 / (1 - t);
        values[field] += pointWeights[point] * sumBelow[point] * (slope - (1 - oldZ) / (oldZ + t * (1 - oldZ)));
      }
    }
    passing[field] = oldZ;
    hasFailed[field] = hadFailed;
  }

  for (let root = 0; root < forest.treeCount; root++) visit(root, 0);
  return Array.from(values, (value) => value / forest.treeCount);
}

// By feature, how far its splits moved the row's prediction on its way down the trees. See explain/pushes.py.
function featurePushes(forest, branches, label) {
  const { nodeTests, links, nodeWeights } = forest;
  const means = new Float64Array(nodeTests.length);
  for (let node = nodeTests.length - 1; node >= 0; node--) {
    const link = links[node];
    means[node] = nodeTests[node] < 0
      ? forest.votes[link][label]
      : (means[link] * nodeWeights[link] + means[link + 1] * nodeWeights[link + 1]) / nodeWeights[node];
  }
  const pushes = new Map();
  for (let root = 0; root < forest.treeCount; root++) {
    for (let node = root; nodeTests[node] >= 0;) {
      const [feature] = forest.tests[nodeTests[node]];
      const child = links[node] + branches[nodeTests[node]];
      pushes.set(feature, (pushes.get(feature) ?? 0) + means[child] - means[node]);
      node = child;
    }
  }
  return pushes;
}

// The part and the word of each of a field's features that push most in one direction, which is 1 or -1.
function leadersOf(field, direction, pushes) {
  const ofField = [...pushes].filter(([feature, push]) => fieldOf(feature) === field && push * direction > 0);
  ofField.sort(([, one], [, other]) => (other - one) * direction);
  const strong = ofField.filter(([, push]) => push / ofField[0][1] > LEAST_SHARE_OF_LEADER);
  return strong.map(([feature]) => ({ part: data.form.features[feature][1], word: data.form.features[feature][2] }));
}

// One field's SHAP value, beside its value or else the words of it that mattered.
function reasonText(field, cell, size, leaders) {
  const listed = (items, joiner) => (items.length < 2 ? items.join("") : `${items.slice(0, -1).join(", ")} ${joiner} ${items.at(-1)}`);
  const words = leaders.slice(0, MOST_WORDS).map(({ word }) => word).filter(Boolean);
  const parts = leaders.slice(0, MOST_PARTS).map(({ part }) => part);
  if (cell.words && words.length) {
    const quoted = (isHeld) => words.filter((word) => cell.words.has(word) === isHeld).map((word) => `"${word}"`);
    const has = listed(quoted(true), "and");
    const lacks = listed(quoted(false), "or");
    const contents = has ? `contains ${has}${lacks && `, but not ${lacks}`}` : `does not contain ${lacks}`;
    return `${field.name} ${contents} (${size})`;
  }
  const isFromParts = !Number.isNaN(cell.value) && parts.some(Boolean);
  const source = isFromParts ? `, mainly from ${listed(parts.map((part) => (part ? `its ${part}` : "the date itself")), "and")}` : "";
  return `${field.name} is ${cell.shown} (${size}${source})`;
}

// The fields that push the answer most, each way, under their headings.
function forestReasons(forest, cells, branches, label) {
  const least = 1e-12 * Math.abs(forest.expected[label]); // less is only rounding
  const pushes = shapValues(forest, branches, label).map((push, field) => ({ push, field }));
  pushes.sort((one, other) => Math.abs(other.push) - Math.abs(one.push));
  const hasDerived = Object.values(data.form.features).some(([, part, word]) => part || word);
  const byFeature = hasDerived ? featurePushes(forest, branches, label) : new Map();
  const inWords = ({ push, field }) => {
    const points = formatted(100 * push, { minimumFractionDigits: 1, maximumFractionDigits: 1, signDisplay: "always" });
    const size = forest.classes ? `${points} points` : toDigits(push, 3, { signDisplay: "always" });
    return reasonText(fields[field], cells[field], size, leadersOf(field, Math.sign(push), byFeature));
  };
  const headings = forest.classes ? ["Most for it, in percentage points:", "Most against it:"] : ["Raised most by:", "Lowered most by:"];
  const ways = [pushes.filter(({ push }) => push > least), pushes.filter(({ push }) => push < -least)];
  return ways.map((way, place) => [headings[place], way.slice(0, MOST_REASONS).map(inWords)]).filter(([, way]) => way.length);
}

function classAnswer(forest, votes) {
  const meanVotes = forest.classes.map((_, label) => meanOf(votes.map((vote) => vote[label])));
  const chances = calibrated(meanVotes, forest.calibration);
  const label = labelFor(chances, forest.rule);
  const name = forest.classes[label];
  const agreeing = votes.filter((vote) => labelFor(vote, forest.isHard ? {} : forest.rule) === label).length;
  const sentences = [
    `${grouped(agreeing)} of the ${counted(votes.length, "tree")} ${agreeing === 1 ? "votes" : "vote"} for ${name}.`,
    `The mean of their chances is ${percent(meanVotes[label])}, against ${percent(forest.expected[label])} for an average row.`,
  ];
  if (percent(meanVotes[label]) !== percent(chances[label])) {
    sentences.push(`Checked against rows that the trees had not seen, that comes to ${percent(chances[label])}.`);
  }
  const answer = `${name} (${forest.isWeighted ? "weighted " : ""}${percent(chances[label])})`;
  return { label, answer, sentences };
}

// The range is as in model/intervals.py. A vote is a leaf's mean and its deviation.
function numberAnswer(forest, votes) {
  const text = (value) => rounded(value, forest.spread);
  const mean = meanOf(votes.map(([value]) => value));
  const sentences = [`That is the mean of ${counted(votes.length, "tree")}; for an average row it is ${text(forest.expected[0])}.`];
  if (forest.interval) {
    const { ratios, floor, lowest } = forest.interval;
    const spread = Math.hypot(...votes.flatMap(([value, deviation]) => [value - mean, deviation])) / Math.sqrt(votes.length);
    const [low, high] = ratios.map((ratio) => text(Math.max(mean + (spread + floor) * ratio, lowest ?? -Infinity)));
    sentences.push(`The true value is likely to be from ${low} to ${high}: such ranges hold it 90% of the time.`);
  }
  return { label: 0, answer: text(mean), sentences };
}

// What the forest says of the form's row. Its reasons visit every node, so they are left to be asked for.
function forestAnswer(forest, cells) {
  const branches = Uint8Array.from(forest.tests, (test) => (passes(test, cells) ? 0 : 1));
  const { label, answer, sentences } = (forest.classes ? classAnswer : numberAnswer)(forest, votesFor(forest, branches));
  return {
    answer,
    evidence: [...sentences, ...forest.notes].join(" "),
    cautions: [...forest.cautions[label], ...cells.map((cell) => cell.caution).filter(Boolean)],
    findReasons: () => forestReasons(forest, cells, branches, label),
  };
}
