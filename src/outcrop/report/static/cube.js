// A pivot table of a cube. A place has a [depth, member] for each dimension, where depth 0 means all of it.

const MOST_DOWN = 120;
const MOST_ACROSS = 100;

/** The cells that the page holds, and the ways between them. */
class CubeCells {
  constructor({ dimensions, tables, time }) {
    Object.assign(this, { dimensions, tables, time });
    this.top = dimensions.map(() => [0, 0]);
  }

  level(d, depth) {
    return this.dimensions[d][depth - 1];
  }

  name(d, [depth, member]) {
    return this.level(d, depth).members[member][0];
  }

  /** The place one step up along a dimension. */
  parent(place, d) {
    const [depth, member] = place[d];
    return place.with(d, [depth - 1, depth > 1 ? this.level(d, depth).members[member][1] : 0]);
  }

  /** The group-by one step down from a place along each of `splits`, if it was searched. */
  table(place, splits) {
    return this.tables[place.map(([depth], d) => depth + splits.includes(d))];
  }

  /** The cells of that group-by which lie within the place. */
  within(place, splits) {
    const table = this.table(place, splits);
    const depths = place.map(([depth], d) => depth + splits.includes(d));
    const lies = (i) =>
      place.every(([depth, member], d) => {
        if (depth === 0) return true;
        const own = table.members[d][i];
        return member === (splits.includes(d) ? this.level(d, depth + 1).members[own][1] : own);
      });
    return [...table.value.keys()].filter(lies).map((i) => {
      const paths = table.paths.map((marks) => marks[i] ?? 0);
      return {
        place: depths.map((depth, d) => [depth, table.members[d]?.[i] ?? 0]),
        value: table.value[i],
        expected: table.expected[i],
        self: table.self[i] ?? 0,
        inside: Math.max(...paths),
        paths,
      };
    });
  }

  /** Up to two dimensions to split a place by: those that lead to the most, and then to the most at once. */
  bestSplits(place) {
    const paths = this.within(place, [])[0]?.paths ?? [];
    const merits = this.dimensions
      .map((_, d) => d)
      .filter((d) => this.table(place, [d]))
      .map((d) => [d, paths[d] ?? 0, this.within(place, [d]).reduce((most, { self }) => Math.max(most, Math.abs(self)), 0)]);
    const [first, ...others] = merits.sort((a, b) => b[1] - a[1] || b[2] - a[2]).map(([d]) => d);
    const second = others.find((d) => this.table(place, [first, d]));
    return this.oriented([first, second].filter((d) => d !== undefined));
  }

  /** Time reads best across. */
  oriented(splits) {
    return splits[0] === this.time ? splits.toReversed() : splits;
  }
}

const strength = (indicator) => 1 + (indicator > 1) + (indicator > 4);
const tenths = (indicator) => (indicator > 0 && indicator < 0.1 ? "under 0.1" : grouped(Number(indicator.toFixed(1))));

function button(onClick, ...children) {
  return element("button", { type: "button", onclick: onClick }, ...children);
}

const interestOf = ({ self, inside, isSought }) => (isSought ? Number.MAX_VALUE : Math.max(Math.abs(self), inside));

/** The members along a dimension, in order. Where not all fit, marked ones are kept, and those near `focus`. */
function axisMembers(cells, focus, d, most) {
  const interest = new Map();
  for (const cell of cells) {
    const [, member] = cell.place[d];
    interest.set(member, Math.max(interest.get(member) ?? 0, interestOf(cell)));
  }
  const distance = (member) => Math.abs(member - focus.place[d][1]);
  const ranked = [...interest.keys()].sort((a, b) => interest.get(b) - interest.get(a) || distance(a) - distance(b));
  return { members: ranked.slice(0, most).sort((a, b) => a - b), hidden: Math.max(ranked.length - most, 0) };
}

sections.cube = (section, data) => {
  const cube = new CubeCells(data);
  const part = (name) => section.querySelector(`.${name}`);
  let view;

  /** Show `place` split by one or two dimensions, with the cell at `sought` pointed out. */
  function show(place, splits, sought = null) {
    const hadFocus = part("explorer").contains(document.activeElement);
    view = { place, splits, sought };
    part("readout").value = "";
    showTrail();
    showSplits();
    showPivot();
    if (hadFocus) part("frame").focus({ preventScroll: true });
  }

  function open(place) {
    const splits = cube.bestSplits(place);
    if (splits.length) show(place, splits);
  }

  function showException(index) {
    const sought = data.exceptions[index];
    const split = sought.map((_, d) => d).filter((d) => sought[d][0] > 0);
    const splits = cube.oriented(split.sort((a, b) => (b === cube.time) - (a === cube.time)).slice(0, 2));
    show(splits.reduce((place, d) => cube.parent(place, d), sought), splits, sought);
    part("explorer").scrollIntoView({ block: "nearest" });
  }

  function showTrail() {
    const steps = view.place.flatMap(([depth], d) => {
      if (depth === 0) return [];
      const text = `${cube.level(d, depth).name}: ${cube.name(d, view.place[d])}`;
      const step = button(() => rollUp(d), `${text} ×`);
      step.ariaLabel = step.title = `Roll up from ${text}`;
      return [step];
    });
    const all = Object.assign(button(() => open(cube.top), steps.length ? "Back to the top" : "The whole cube"), {
      disabled: !steps.length,
    });
    part("trail").replaceChildren(element("span", {}, "Within"), ...steps, all);
  }

  function rollUp(d) {
    const place = cube.parent(view.place, d);
    const other = view.splits.find((each) => each !== d && cube.table(place, [d, each]));
    show(place, cube.oriented(other === undefined ? [d] : [d, other]));
  }

  function showSplits() {
    const { place, splits } = view;
    const paths = cube.within(place, [])[0]?.paths ?? [];
    const choice = (d, side) => {
      const other = splits[1 - side] === d ? splits[side] : splits[1 - side];
      const pair = (side === 0 ? [d, other] : [other, d]).filter((each) => each !== undefined);
      const made = button(() => show(place, cube.table(place, pair) ? pair : [d]), cube.level(d, place[d][0] + 1).name);
      made.ariaPressed = String(splits[side] === d);
      if (paths[d]) {
        made.dataset.path = paths[d];
        made.style.setProperty("--strength", strength(paths[d]));
        made.append(element("small", {}, ` ↓${tenths(paths[d])}`));
      }
      return made;
    };
    const possible = place.map((_, d) => d).filter((d) => cube.table(place, [d]));
    const across = possible.filter((d) => (d === splits[0] ? splits[1] !== undefined : cube.table(place, [splits[0], d])));
    const none = Object.assign(button(() => show(place, [splits[0]]), "none"), { ariaPressed: String(splits.length < 2) });
    part("down").replaceChildren(element("span", {}, "Rows"), ...possible.map((d) => choice(d, 0)));
    part("across").replaceChildren(element("span", {}, "Columns"), ...across.map((d) => choice(d, 1)), none);
    part("across").hidden = !across.length;
  }

  function inWords({ place, value, expected, self, inside, paths }) {
    const names = place.flatMap((step, d) => (step[0] ? [cube.name(d, step)] : []));
    const parts = [`${names.join(", ") || "All"}: ${value}${names.length ? `, expected ${expected}` : ""}.`];
    if (self) parts.push(`SelfExp ${tenths(Math.abs(self))}.`);
    if (inside) {
      const ways = paths.flatMap((path, d) => (path ? [`${tenths(path)} by ${cube.level(d, place[d][0] + 1).name}`] : []));
      parts.push(`InExp ${tenths(inside)}. PathExp ${ways.join(", ")}.`);
    }
    return parts.join(" ");
  }

  function cellElement(cell, isTotal) {
    if (!cell) return element("td");
    const signs = (cell.self > 0 ? "▲ " : cell.self < 0 ? "▼ " : "") + (cell.inside ? "• " : "");
    const made = button(() => open(cell.place), signs + cell.value);
    made.onpointermove = made.onfocus = () => (part("readout").value = inWords(cell));
    made.classList.toggle("total", isTotal);
    for (const [name, indicator] of [["self", Math.abs(cell.self)], ["in", cell.inside]]) {
      if (!indicator) continue;
      made.dataset[name] = indicator;
      made.style.setProperty(`--${name}`, strength(indicator));
    }
    if (cell.isSought) {
      made.ariaCurrent = "true";
      made.onfocus();
    }
    cell.element = made;
    return element("td", {}, made);
  }

  function showPivot() {
    const { place, splits, sought } = view;
    const [down, across] = splits;
    const subsets = across === undefined ? [[down], []] : [splits, [down], [across], []];
    const [inner, ...totals] = subsets.map((subset) => cube.within(place, subset));
    for (const cell of inner) cell.isSought = String(cell.place) === String(sought);
    const cells = new Map([inner, ...totals].flat().map((cell) => [String(cell.place), cell]));
    const focus = inner.reduce((best, cell) => (interestOf(cell) > interestOf(best) ? cell : best), inner[0]);
    const lines = axisMembers(inner, focus, down, MOST_DOWN);
    const columns = across === undefined ? { members: [], hidden: 0 } : axisMembers(inner, focus, across, MOST_ACROSS);

    const into = (from, d, member) => (member === null ? from : from.with(d, [from[d][0] + 1, member]));
    const head = (scope, d, member) => {
      const at = into(place, d, member);
      return element("th", { scope }, button(() => open(at), member === null ? "All" : cube.name(d, at[d])));
    };
    const corner = element("th", {}, splits.map((d) => cube.level(d, place[d][0] + 1).name).join(" × "));
    const slots = [...columns.members, null];
    const body = [...lines.members, null].map((line) => {
      const at = (column) => String(into(into(place, down, line), across, column));
      const figures = slots.map((column) => cellElement(cells.get(at(column)), line === null || (column === null && slots.length > 1)));
      return element("tr", {}, head("row", down, line), ...figures);
    });
    const top = element("tr", {}, corner, ...slots.map((column) => head("col", across, column)));
    part("pivot").replaceChildren(element("thead", {}, top), element("tbody", {}, ...body));

    const omissions = [
      lines.hidden && `${grouped(lines.hidden)} more rows have less to see.`,
      columns.hidden && `${grouped(columns.hidden)} more columns have less to see.`,
      cube.table(place, splits).leftOut && "This report holds only the most telling cells at this depth, so a gap may not be empty.",
    ];
    part("omissions").textContent = omissions.filter(Boolean).join(" ");
    scrollWithin(part("frame"), focus?.element);
  }

  if (data.exceptions.length) new Listing(section, { onSelect: showException, pageSize: 5 });
  part("explorer").hidden = false;
  open(cube.top);
};

/** Scroll a frame, and not the page, to its start, or else to where `target` shows. */
function scrollWithin(frame, target) {
  frame.scrollTo(0, 0);
  if (!target) return;
  const [outer, inner] = [frame.getBoundingClientRect(), target.getBoundingClientRect()];
  const left = inner.right > outer.right ? inner.right - outer.left - 0.8 * outer.width : 0;
  frame.scrollTo(left, inner.bottom > outer.bottom ? inner.bottom - outer.top - outer.height / 2 : 0);
}
