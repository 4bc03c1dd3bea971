// The threshold that the reader moves, and what it would catch and cost. report/catching.py makes the data.

function startThresholds({ rows, classes }) {
  const slider = byId("threshold");
  const costFields = [byId("miss-cost"), byId("alarm-cost")];
  const asTyped = (threshold) => `${toDigits(100 * threshold, 3)}%`;
  let chosen;
  let stops;

  function choose(place) {
    chosen = classes[place];
    stops = chosen.stops.map(([threshold, flagged, caught, isInUse, mark]) => {
      const found = caught * chosen.rate * rows;
      const missed = Math.max(0, chosen.rate * rows - found);
      return { threshold, flagged, caught, isInUse, mark, found, missed, alarms: Math.max(0, flagged * rows - found) };
    });
    const inUse = stops.findIndex((stop) => stop.isInUse);
    slider.max = stops.length - 1;
    slider.value = inUse >= 0 ? inUse : stops.findIndex((stop) => stop.threshold === 0.5);
    costFields[0].value = chosen.missCost;
    costFields[1].value = chosen.alarmCost;
    document.querySelectorAll("#thresholds .class-name").forEach((name) => { name.textContent = chosen.name; });
    document.querySelector("#gains .line polyline").setAttribute("points", chosen.curve.join(" "));
    byId("caught-in-tenth").textContent = chosen.caughtInTenth;
    byId("caught-in-half").textContent = chosen.caughtInHalf;
    draw();
  }

  // The cost at each stop, or a string that asks for better prices.
  function costs() {
    const prices = costFields.map((field) => readNumber(field.value.trim()));
    if (!prices.every((price) => typeof price === "number" && price >= 0)) return "Give each cost as a plain number, such as 5.";
    return stops.map((stop) => prices[0] * stop.missed + prices[1] * stop.alarms);
  }

  // As in model/thresholds.py: the one in use if none is cheaper, and otherwise the middle of those that tie.
  function cheapestOf(totals) {
    const least = Math.min(...totals) + 1e-9 * Math.max(...totals); // with room for rounding
    const tying = [...totals.keys()].filter((place) => totals[place] <= least);
    return tying.find((place) => stops[place].isInUse) ?? tying[Math.floor(tying.length / 2)];
  }

  function draw() {
    const stop = stops[slider.value];
    const isAnyFlagged = stop.flagged > 0;
    byId("threshold-text").textContent = asTyped(stop.threshold) + (stop.isInUse ? ", as the model does now" : "");
    slider.setAttribute("aria-valuetext", asTyped(stop.threshold));
    const figures = {
      flagged: [stop.flagged * rows, `${percent(stop.flagged)} of all rows`],
      found: [stop.found, `${percent(stop.caught)} of the ${grouped(chosen.rate * rows)}`],
      missed: [stop.missed, `${percent(stop.missed / (chosen.rate * rows))} of the ${grouped(chosen.rate * rows)}`],
      alarms: [stop.alarms, isAnyFlagged ? `${percent(stop.alarms / (stop.flagged * rows))} of those flagged` : ""],
    };
    for (const [id, [count, share]] of Object.entries(figures)) {
      byId(id).querySelector("b").textContent = grouped(count);
      byId(id).querySelector("small").textContent = share;
    }
    const marker = document.querySelector("#gains .dots");
    marker.replaceChildren(document.createElementNS(marker.namespaceURI, "circle"));
    Object.entries({ cx: stop.mark[0], cy: stop.mark[1], r: 5 }).forEach((pair) => marker.firstChild.setAttribute(...pair));

    const totals = costs();
    const isPriced = typeof totals !== "string";
    const amount = (place) => totals[place].toLocaleString("en-US", { maximumFractionDigits: 2 });
    const cheapest = isPriced ? cheapestOf(totals) : null;
    byId("cheapest").disabled = !isPriced;
    byId("cost").textContent = isPriced
      ? `The mistakes cost ${amount(slider.value)} in all. They cost least, ${amount(cheapest)}, at a threshold of ${asTyped(stops[cheapest].threshold)}.`
      : totals;
  }

  const list = byId("caught-class");
  classes.forEach((each, place) => list.add(new Option(each.name, place)));
  list.parentNode.hidden = classes.length < 2;
  list.addEventListener("change", () => choose(list.value));
  [slider, ...costFields].forEach((control) => control.addEventListener("input", draw));
  byId("cheapest").addEventListener("click", () => {
    slider.value = cheapestOf(costs());
    draw();
  });
  choose(0);
}
