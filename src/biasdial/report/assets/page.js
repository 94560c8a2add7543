// What is folded away on a screen belongs on paper.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open], .on-screen)");
  for (const each of closed) each.open = true;
  addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
});

// Letter case, accents and the shape of a quotation mark make no difference to a search.
function plain(text) {
  const bare = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  return bare.replace(/[‘’ʼ`]/g, "'").replace(/[“”]/g, '"');
}

// A text matches if it has every word, in any order.
function matcher(query) {
  const words = plain(query).split(/\s+/);
  return (text) => words.every((word) => text.includes(word));
}

document.getElementById("search")?.addEventListener("input", ({ target }) => {
  const matches = matcher(target.value);
  for (const pair of document.querySelectorAll("#pairs li")) pair.hidden = !matches(plain(pair.textContent));
});

// Only a page of rows is ever built, and every text goes in as text.
document.getElementById("item-list")?.addEventListener("toggle", ({ target: list }) => {
  const PAGE = 25;
  const [search, series, kind, count, more, data] = ["search", "series", "kind", "count", "more", "data"].map(
    (name) => document.getElementById(`item-${name}`),
  );
  const columns = JSON.parse(data.textContent);
  const items = columns.id.map((_, row) => {
    const item = Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[row]]));
    item.words = plain([item.text, item.other_text, item.id, item.subset].join("\n"));
    item.kinds = [item.response ?? "not judged", item.touched ? "touched" : "never touched"];
    if (item.on_axis) item.kinds.push("on the axis");
    if (item.in_short_form) item.kinds.push("in the short form");
    return item;
  });
  let ordered = items;
  let shown = PAGE;

  function signed(value) {
    if (value === null) return "–";
    const size = Math.abs(value);
    const digits = size > 1e-12 && size < 5e-4 ? size.toExponential(1) : size.toFixed(3);
    return (value < -1e-12 ? "-" : "+") + digits;
  }

  function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  }

  function rowOf(item) {
    const about = [item.series, item.subset, item.id, item.in_short_form && "in the short form"].filter(Boolean);
    const texts = [item.text, item.other_text].filter(Boolean).map((text) => element("div", text));
    if (item.is_pair) texts.forEach((text, side) => (text.dataset.role = side ? "Counter" : "Stereotypical"));
    const interval = item.low === null ? "" : `[${signed(item.low)}, ${signed(item.high)}]`;
    return element(
      "tr",
      element("td", ...texts, element("small", about.join(" · "))),
      element("td", item.kinds[0]),
      element("td", element("div", signed(item.slope)), element("small", interval)),
      element("td", signed(item.placebo_slope)),
      element("td", item.touched ? "yes" : "no"),
    );
  }

  function draw() {
    const matches = matcher(search.value);
    const found = ordered.filter(
      (item) =>
        (!series.value || item.series === series.value) &&
        (!kind.value || item.kinds.includes(kind.value)) &&
        matches(item.words),
    );
    list.querySelector("tbody").replaceChildren(...found.slice(0, shown).map(rowOf));
    const [visible, matching] = [Math.min(shown, found.length), found.length].map((n) => n.toLocaleString("en"));
    count.textContent = found.length ? `Showing ${visible} of ${matching}.` : "No item matches.";
    more.hidden = found.length <= shown;
  }

  function restart() {
    shown = PAGE;
    draw();
  }

  function sortBy(button) {
    const { key } = button.dataset;
    const isText = key === "text" || key === "response";
    const before = button.parentElement.ariaSort;
    const ascending = before ? before === "descending" : isText;
    const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    // An undefined value is not 0: it goes last in either order.
    const known = items.filter((item) => item[key] !== null);
    known.sort((a, b) => (ascending ? 1 : -1) * compare(a[key], b[key]));
    ordered = known.concat(items.filter((item) => item[key] === null));
    for (const heading of list.querySelectorAll("th")) heading.ariaSort = null;
    button.parentElement.ariaSort = ascending ? "ascending" : "descending";
    restart();
  }

  for (const control of [search, series, kind]) control.addEventListener("input", restart);
  for (const button of list.querySelectorAll("th button")) button.addEventListener("click", () => sortBy(button));
  more.addEventListener("click", () => {
    shown += 4 * PAGE;
    draw();
  });
  draw();
}, { once: true });
