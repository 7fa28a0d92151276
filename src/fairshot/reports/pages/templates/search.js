// Only one page of rows is ever drawn, so a table stays quick however long it is. Users' text is set as text alone.
const LONGEST_SHOWN = 120;
const collator = new Intl.Collator("en", { numeric: true });

// So that "dont", "don't" and "Don’t" all find one another, with or without accents.
const unmarked = text => text.normalize("NFKD").replace(/[\p{M}'‘’ʼ`"“”]+/gu, "").replace(/[‐-―−]/g, "-");
const folded = text => (/['`"\x80-\uffff]/.test(text) ? unmarked(text) : text).toLowerCase();
const quoted = text => `"${text.replaceAll('"', '""')}"`;
const shortened = text => (text.length > LONGEST_SHOWN ? text.slice(0, LONGEST_SHOWN).toWellFormed() + "…" : text);
const count = number => number.toLocaleString("en");

function unpacked(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

class Column {
  constructor(described) {
    Object.assign(this, described);
    this.numbers = this.format && new Intl.NumberFormat("en", this.format);
    this.formulas = new Set(this.formulas);
  }

  text(row) {
    const value = this.values[row];
    return value === null ? "" : this.numbers?.format(value) ?? this.names?.[value] ?? value;
  }

  csv(row) {
    if (this.numbers) return this.values[row] ?? "";
    return quoted((this.formulas.has(row) ? "'" : "") + this.text(row));
  }

  // Empty cells come last in both directions.
  comparison(sign) {
    const values = this.values;
    const compare = this.numbers || this.names ? (a, b) => a - b : collator.compare;
    return (a, b) =>
      values[a] === null || values[b] === null
        ? (values[a] === null) - (values[b] === null)
        : sign * compare(values[a], values[b]);
  }
}

class SearchTable extends HTMLElement {
  async connectedCallback() {
    this.columns = (await unpacked(this.querySelector("script").textContent)).map(column => new Column(column));
    this.shown = this.columns.filter(column => !column.beneath);
    this.order = [...this.columns[0].values.keys()];
    this.querySelectorAll("thead th").forEach((heading, at) => {
      heading.classList.toggle("text", !this.shown[at].numbers);
      heading.addEventListener("click", () => this.sort(heading, this.shown[at]));
    });
    this.control("search").addEventListener("input", () => this.find({ exactFirst: true }));
    this.addEventListener("change", event => event.target.matches("select") && this.find({ exactFirst: true }));
    this.control("previous").addEventListener("click", () => this.draw(this.page - 1));
    this.control("next").addEventListener("click", () => this.draw(this.page + 1));
    this.control("download").addEventListener("click", () => this.download());
    this.find({ exactFirst: true });
    // After the first paint, and before the reader has reached the search box.
    requestAnimationFrame(() => setTimeout(() => this.keys));
  }

  control(name) {
    return this.querySelector(`[name=${name}]`);
  }

  // Each row's text, with a line feed on both sides of each cell.
  get keys() {
    const searched = this.columns.filter(column => !column.numbers && !column.names);
    const key = (_, row) => folded(["", ...searched.map(column => column.values[row]), ""].join("\n"));
    return (this.madeKeys ??= Array.from(this.order, key));
  }

  find({ exactFirst = false } = {}) {
    let rows = this.order;
    for (const select of this.querySelectorAll("[data-column]")) {
      const column = this.columns.find(column => column.name === select.dataset.column);
      const wanted = column.names.indexOf(select.value);
      if (select.value) rows = rows.filter(row => column.values[row] === wanted);
    }
    const query = folded(this.control("search").value).trim();
    if (query) {
      const keys = this.keys;
      for (const word of query.split(/\s+/)) rows = rows.filter(row => keys[row].includes(word));
      if (exactFirst) {
        // Else the id 7 would be lost among all the rows with a 7 in them.
        const cell = `\n${query}\n`;
        const { exact = [], rest = [] } = Object.groupBy(rows, row => (keys[row].includes(cell) ? "exact" : "rest"));
        rows = exact.concat(rest);
      }
    }
    this.found = rows;
    this.drawTotals();
    this.draw(0);
  }

  sort(heading, column) {
    const first = column.numbers ? "descending" : "ascending";
    const second = column.numbers ? "ascending" : "descending";
    const direction = heading.getAttribute("aria-sort") === first ? second : first;
    this.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction);
    this.order.sort(column.comparison(direction === "ascending" ? 1 : -1));
    this.find();
  }

  draw(page) {
    const size = Number(this.control("size").value);
    const total = this.found.length;
    const last = Math.max(0, Math.ceil(total / size) - 1);
    this.page = Math.max(0, Math.min(page, last));
    const start = this.page * size;
    const rows = this.found.slice(start, start + size);
    this.querySelector("tbody").replaceChildren(...rows.map(row => this.rowOf(row)));
    // A button that was truly disabled would drop the keyboard's focus.
    this.control("previous").setAttribute("aria-disabled", this.page === 0);
    this.control("next").setAttribute("aria-disabled", this.page === last);
    const among = total < this.order.length ? ` found among ${count(this.order.length)}` : "";
    this.querySelector("[role=status]").textContent = total
      ? `Showing ${count(start + 1)} to ${count(start + rows.length)} of ${count(total)}${among}.`
      : "Nothing matches.";
  }

  drawTotals() {
    if (!this.shown.some(column => column.summed)) return;
    const sum = column => column.numbers.format(this.found.reduce((total, row) => total + column.values[row], 0));
    const cells = this.shown.slice(1).map(column => (column.summed ? sum(column) : ""));
    this.querySelector("tfoot").replaceChildren(this.line([`Total of ${count(this.found.length)}`, ...cells]));
  }

  rowOf(row) {
    const line = this.line(this.shown.map(column => column.text(row)));
    const small = line.firstChild.appendChild(document.createElement("small"));
    small.textContent = this.columns
      .filter(column => column.beneath && column.text(row))
      .map(column => `${column.name}: ${shortened(column.text(row))}`)
      .join(" · ");
    return line;
  }

  line(texts) {
    const line = document.createElement("tr");
    texts.forEach((text, at) => {
      const cell = line.appendChild(document.createElement(at ? "td" : "th"));
      cell.textContent = shortened(text);
      cell.classList.toggle("text", !this.shown[at].numbers);
      if (at) cell.dataset.label = this.shown[at].name;
      else cell.scope = "row";
    });
    return line;
  }

  download() {
    const lines = this.found.map(row => this.columns.map(column => column.csv(row)));
    const text = [this.columns.map(column => quoted(column.header)), ...lines].join("\r\n");
    const link = document.createElement("a");
    // The byte-order mark tells Excel that it is UTF-8.
    link.href = URL.createObjectURL(new Blob(["\ufeff", text, "\r\n"], { type: "text/csv" }));
    link.download = `${this.getAttribute("aria-label").toLowerCase()}.csv`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
}

customElements.define("search-table", SearchTable);
