// The form: its fields, what is typed in them, and each feature's value. report/form.py makes the data.
// A reader turns a field's text into a number, or gives a string that asks for something better.

const OTHER_CATEGORY = "other";
const RARE_CATEGORY = "rare";

function readNumber(text) {
  const typed = text.replace(/[\s'’]/g, "").replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(typed)) {
    return `Is that ${typed.replace(",", "")} or ${typed.replace(",", ".")}? Type one of those.`;
  }
  let plain = typed.replace(",", "."); // a decimal comma, unless the marks group thousands
  if (/^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(typed)) plain = typed.replaceAll(",", "");
  if (/^[+-]?[1-9]\d{0,2}(\.\d{3})+,\d*$/.test(typed)) plain = typed.replaceAll(".", "").replace(",", ".");
  const hasGap = /\d\s+(?!\d{3}(?!\d))\d/.test(text); // "1 000" is one number, but "5 5" is not
  const isNumber = !hasGap && /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) && Number.isFinite(Number(plain));
  return isNumber ? Number(plain) : "Type a number, such as 5.5, or leave it empty.";
}

// Seconds since midnight.
function readTime(text) {
  const match = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/.exec(text);
  if (!match) return "Type a time, such as 17:30, or leave it empty.";
  return 3600 * match[1] + 60 * match[2] + Number(match[3] ?? 0);
}

// Microseconds since 1970. The time is on the column's own clocks, and is read here as if it were UTC.
function readDate(text) {
  const [, year, month, day, time = "00:00"] = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T\s]+(\S+))?$/.exec(text) ?? [];
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  const seconds = readTime(time);
  if (year === undefined) return "Type the year first, as in 2024-12-31, or leave it empty.";
  if (date.getUTCMonth() !== month - 1) return "There is no such day.";
  return typeof seconds === "number" ? 1000 * date.getTime() + 1e6 * seconds : "Type the time after it as in 17:30.";
}

function isBlankText(text) {
  const trimmed = text.replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "");
  return data.form.text.blanks.includes(trimmed.replace(/[A-Z]/g, (letter) => letter.toLowerCase()));
}

function wordsIn(text) {
  const letters = Array.from(text, (letter) => {
    const code = letter.codePointAt(0);
    const isSeparator = data.form.text.separators.some(([first, last]) => first <= code && code <= last);
    return isSeparator ? " " : data.form.text.lowerCases[letter] ?? letter;
  });
  return new Set(letters.join("").split(" "));
}

const READERS = { number: readNumber, time: readTime, date: readDate, datetime: readDate };
const PLACEHOLDERS = { time: "HH:MM", date: "YYYY-MM-DD", datetime: "YYYY-MM-DD HH:MM", text: "Type or paste any text" };

// What a field holds: its value, which is NaN for a blank; how a sentence says it; and any words, caution or problem.
function cellOf(field) {
  const text = field.control.value.trim();
  const blank = { value: NaN, shown: "blank", caution: field.cautions.blank };
  if (field.kind === "text") {
    return isBlankText(field.control.value) ? blank : { value: 0, shown: "the text given", words: wordsIn(text) };
  }
  if (text === "") return blank;
  if (field.choices) {
    if (text === RARE_CATEGORY) {
      return { problem: "This page leaves out rare values, which could point to a person. “whytree why” can answer." };
    }
    if (text === OTHER_CATEGORY) return { value: NaN, shown: "a new value", caution: field.cautions.unseen };
    return { value: Number(text), shown: field.control.selectedOptions[0].text };
  }
  const value = READERS[field.kind](text);
  if (typeof value === "string") return { problem: value };
  const cell = { value, shown: field.kind === "number" ? String(value) : text };
  if (field.range && value < field.range[0]) cell.caution = field.cautions.below;
  if (field.range && value > field.range[1]) cell.caution = field.cautions.above;
  return cell;
}

// As in features/dates.py.
const PARTS = {
  weekday: (date) => (date.getUTCDay() + 6) % 7, // from Monday
  time: (date) => 3600 * date.getUTCHours() + 60 * date.getUTCMinutes() + 30, // the middle of its minute
  month: (date) => date.getUTCMonth(),
  "day of month": (date) => date.getUTCDate(),
  "day of year": (date) => 100 * (date.getUTCMonth() + 1) + date.getUTCDate(),
};

const fieldOf = (feature) => data.form.features[feature][0];

function valueOf(feature, cells) {
  const [field, part, word] = data.form.features[feature];
  const cell = cells[field];
  if (word !== null) return cell.words?.has(word) ? -1 : 0; // as in features/feature.py
  if (part === null || Number.isNaN(cell.value)) return cell.value;
  return PARTS[part](new Date(Math.floor(cell.value / 1000)));
}

function passes([feature, blank, kind, limit], cells) {
  const value = valueOf(feature, cells);
  if (Number.isNaN(value)) return blank;
  return kind === "upto" ? value <= limit : limit.includes(value) === (kind === "in");
}

// Numbers and dates are typed as text, since browsers' own fields for them drop commas and hide what is half typed.
function addField(field, place) {
  const label = add(byId(field.isInSight ? "main-fields" : "other-fields"), "label", field.name);
  const control = add(label, field.choices ? "select" : field.kind === "text" ? "textarea" : "input");
  if (field.choices) {
    control.add(new Option("(blank)", ""));
    field.choices.forEach(([code, choice]) => control.add(new Option(choice, code)));
    if (field.hasRareValues) control.add(new Option("(a rare value, not listed)", RARE_CATEGORY));
    if (field.cautions.unseen) control.add(new Option("(a new value)", OTHER_CATEGORY));
  } else {
    control.placeholder = PLACEHOLDERS[field.kind] ?? "";
  }
  control.value = field.start;
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  const remark = add(label, "span", "", "remark");
  remark.id = `remark-${place}`;
  control.setAttribute("aria-describedby", remark.id);
  return { ...field, label, control, remark };
}

const fields = data.form.fields.map(addField);

// Read every field, and mark those that cannot be read.
function readForm() {
  return fields.map((field) => {
    const cell = cellOf(field);
    field.remark.textContent = cell.problem ?? "";
    field.control.setAttribute("aria-invalid", "problem" in cell);
    return cell;
  });
}
