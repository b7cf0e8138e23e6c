// A list that can be searched, sorted and paged, with one line selected.

const collator = new Intl.Collator("en", { numeric: true });

class Listing {
  /**
   * Lines are known by their first positions. `onSelect` gets one, or null; with `isEager`, every change of
   * page selects its first line. `wordsOf` gives more text to find a line by.
   */
  constructor(section, { onSelect = () => {}, isEager = false, pageSize = 10, wordsOf = () => "" }) {
    const root = section.querySelector(".listing");
    this.body = root.querySelector("tbody");
    this.lines = [...this.body.rows];
    this.words = this.lines.map((line, i) => `${line.textContent} ${wordsOf(i)}`.toLowerCase());
    this.heads = [...root.querySelectorAll("thead th")];
    this.turners = [...root.querySelectorAll("[data-turn]")];
    this.search = root.querySelector("input");
    this.status = root.querySelector("output");
    this.order = this.matches = this.lines.map((_, i) => i);
    Object.assign(this, { onSelect, isEager, pageSize });

    this.search.addEventListener("input", () => this.filter());
    this.heads.forEach((head, column) => head.addEventListener("click", () => this.sort(column)));
    for (const button of this.turners) {
      button.addEventListener("click", () => this.turnTo(this.start + pageSize * button.dataset.turn));
    }
    this.lines.forEach((line, i) => line.addEventListener("click", () => this.select(i)));
    this.body.addEventListener("keydown", (event) => {
      const by = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
      const index = this.lines.indexOf(event.target);
      if (by === undefined || index < 0) return;
      event.preventDefault();
      this.step(by, index);
    });
    root.classList.add("live");
    root.classList.toggle("single", this.lines.length === 1);
    this.show(0, null);
  }

  filter() {
    const terms = this.search.value.toLowerCase().split(/\s+/);
    this.matches = this.order.filter((i) => terms.every((term) => this.words[i].includes(term)));
    this.turnTo(0);
  }

  turnTo(position) {
    if (this.isEager) this.select(this.matches[position] ?? null);
    else this.show(position, this.selected);
  }

  sort(column) {
    const head = this.heads[column];
    const isNumeric = "sort" in this.lines[0].cells[column].dataset;
    const isDescending = head.ariaSort === "ascending";
    const keys = this.lines.map(({ cells }) => cells[column].dataset.sort ?? cells[column].textContent);
    const compare = isNumeric ? (a, b) => a - b : collator.compare;
    this.order = keys.map((_, i) => i).sort((a, b) => (isDescending ? -1 : 1) * compare(keys[a], keys[b]));
    for (const each of this.heads) each.ariaSort = null;
    head.ariaSort = isDescending ? "descending" : "ascending";
    this.filter();
  }

  /** Select a line and turn to its page. A search that hides it is dropped. */
  select(index) {
    if (index !== null && !this.matches.includes(index)) {
      this.search.value = "";
      this.matches = this.order;
    }
    this.show(Math.max(this.matches.indexOf(index), 0), index);
    this.onSelect(index);
  }

  show(position, selected) {
    this.selected = selected;
    this.start = position - (position % this.pageSize);
    const shown = this.matches.slice(this.start, this.start + this.pageSize).map((i) => this.lines[i]);
    const current = this.body.querySelectorAll(":scope > [tabindex]");
    if (current.length !== shown.length || shown.some((line, i) => line !== current[i])) {
      this.body.replaceChildren(...shown);
    }
    const tabStop = shown.find((line) => line === this.lines[selected]) ?? shown[0];
    for (const line of shown) {
      line.ariaCurrent = line === this.lines[selected] ? "true" : null;
      line.tabIndex = line === tabStop ? 0 : -1;
    }
    const [end, count] = [this.start + shown.length, this.matches.length];
    this.status.value = count ? `${grouped(this.start + 1)}–${grouped(end)} of ${grouped(count)}` : "No match";
    this.turners[0].disabled = this.start === 0;
    this.turners[1].disabled = end === count;
  }

  step(by, from = this.selected) {
    const next = this.matches[this.matches.indexOf(from) + by];
    if (next !== undefined) this.reveal(next);
  }

  reveal(index) {
    this.select(index);
    this.lines[index].focus();
  }
}
